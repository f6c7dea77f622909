"""Studies: grids of instances, methods and devices, run in parallel and stored as they finish."""

import lazy_loader

# Names load on first use, so that a worker holds only the code of its own kind of study.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
