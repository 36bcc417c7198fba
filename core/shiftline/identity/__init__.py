"""Keeps a vault, its state folder and its product together when one of them is copied, moved or restored."""
