"""Figures and summaries that are worked out from the journal and the board."""
