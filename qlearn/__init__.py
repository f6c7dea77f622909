"""Quantum bandits for PennyLane. The public names are listed in __init__.pyi."""

import lazy_loader

# Names load on first use, so that `qlearn --help` does not wait for PennyLane.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.3.0"
