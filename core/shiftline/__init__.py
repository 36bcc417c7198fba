"""Shiftline, a production line for software. `__init__.pyi` lists the public API; `Line` is the place to start."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
