"""What the requests about notes in memory share."""

import hashlib
import json

from shiftline.lifecycle.decision import Decision

NOTES_CHANGED = "Nothing was done: the notes have changed since this was asked."


def reason_for_note(decision: Decision) -> str:
    """The reason that is written into a note which the decision changes."""
    return f"{decision.request.verdict} by {decision.request.decided_by} as {decision.request.id}"


def short_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
