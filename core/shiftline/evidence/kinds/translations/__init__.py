"""The evidence for a change to translation files."""
