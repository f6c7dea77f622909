"""Plots. Each takes an optional `ax` and returns it."""
