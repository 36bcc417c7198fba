"""Corner Pantry, a small web shop."""
