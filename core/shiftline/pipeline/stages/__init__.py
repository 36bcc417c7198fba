"""The stages, one in each file."""
