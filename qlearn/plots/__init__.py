"""Plots. Each takes an optional `ax` and returns it. Most are also a result's `plot` method."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
