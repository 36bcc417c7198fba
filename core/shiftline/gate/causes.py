"""How the causes of requests begin, where a decision does more than release a ticket."""

from shiftline.agents.voices import SURFACED, UNKNOWN

DROPPED = "dropped"
MODEL = "model"
CONFLICT = "conflict:"
RED = "red:"
REVERT = "revert:"
FACT = "fact:"
DISPUTE = "dispute:"
PROSE = "prose:"
DECISION = "decision:"
STALLED = "stalled:"
YOURS = "yours:"
PRUNE = "prune:"

__all__ = [
    "CONFLICT",
    "DECISION",
    "DISPUTE",
    "DROPPED",
    "FACT",
    "MODEL",
    "PROSE",
    "PRUNE",
    "RED",
    "REVERT",
    "STALLED",
    "SURFACED",
    "UNKNOWN",
    "YOURS",
]
