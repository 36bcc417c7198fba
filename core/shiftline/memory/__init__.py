"""What the line knows, where each piece came from, and how far it may be trusted."""
