"""What kind of file or change something is."""
