"""Shiftline, a production line for software. Front ends use `shiftline.line.Line`."""
