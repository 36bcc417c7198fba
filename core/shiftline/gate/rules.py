"""Where release 0.1.0 defined these names. New code imports from `shiftline`."""

from shiftline.policy.rules import Replay

__all__ = ["Replay"]
