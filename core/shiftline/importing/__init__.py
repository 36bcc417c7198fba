"""Bringing a Backlog.md board, decision records and skills into a vault."""
