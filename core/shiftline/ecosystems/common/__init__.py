"""The values and functions that several ecosystems share. Nothing here reads the list of ecosystems."""
