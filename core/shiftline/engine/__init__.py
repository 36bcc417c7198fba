"""The process that takes tickets as far as they can go."""
