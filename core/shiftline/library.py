"""Where release 0.1.0 defined these names. New code imports from `shiftline`."""

from shiftline.api.memory import Branch, Found, Reliance
from shiftline.api.memory import MemoryApi as Library

__all__ = ["Branch", "Found", "Library", "Reliance"]
