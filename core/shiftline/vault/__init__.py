"""The operator's notes and their index."""
