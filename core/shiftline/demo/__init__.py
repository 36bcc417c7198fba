"""A sample product and a scripted model for the real line."""
