"""Bringing a vault's starter notes up to this release."""
