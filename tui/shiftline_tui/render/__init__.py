"""Turns the core's records into text. The commands and the room share it, and it does not import Textual."""
