"""Circuits with a notion of success."""
