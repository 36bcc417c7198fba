"""Where release 0.1.0 defined these names. New code imports from `shiftline`."""

from shiftline.reports.status import Status

__all__ = ["Status"]
