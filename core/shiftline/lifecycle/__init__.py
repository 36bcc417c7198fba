"""The lanes, the moves that are allowed between them, and the one function that moves a ticket."""
