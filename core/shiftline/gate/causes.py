"""How the causes of requests begin, where a decision does more than release a ticket."""

from shiftline.agents.voices import SURFACED, UNKNOWN

DROPPED = "dropped"
MODEL = "model"
CONFLICT = "conflict:"
RED = "red:"
REVERT = "revert:"
STALLED = "stalled:"

__all__ = ["CONFLICT", "DROPPED", "MODEL", "RED", "REVERT", "STALLED", "SURFACED", "UNKNOWN"]
