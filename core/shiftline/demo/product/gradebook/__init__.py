"""Marks and report cards for a small school."""
