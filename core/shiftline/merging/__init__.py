"""Putting changes on the base and taking them off again."""
