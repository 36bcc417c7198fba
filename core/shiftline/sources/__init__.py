"""Places outside the vault that tickets come from."""
