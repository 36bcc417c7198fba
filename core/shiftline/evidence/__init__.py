"""What code sees of a change."""
