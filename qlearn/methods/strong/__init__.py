"""Identification with a strong oracle.

The handle has K + 1 arms: the K single ones, and a last one that takes a `Search` of them all.
"""
