"""The room's screens, one per file."""
