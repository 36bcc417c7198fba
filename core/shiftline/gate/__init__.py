"""Kept for programs that were written against release 0.1.0."""
