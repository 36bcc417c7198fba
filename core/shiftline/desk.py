"""Where release 0.1.0 defined these names. New code imports from `shiftline`."""

from shiftline.api.merges import MergesApi as Desk
from shiftline.api.merges import Reading

__all__ = ["Desk", "Reading"]
