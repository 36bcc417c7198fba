"""Where release 0.1.0 defined these names. New code imports from `shiftline`."""

from shiftline.reports.run_context import Ledger

__all__ = ["Ledger"]
