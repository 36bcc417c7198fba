"""What each decision on a request would do, in the words that the operator is shown before making it."""

from shiftline.gate.decisions import DROPPED, MODEL
from shiftline.journal.events import RequestOpened, Verdict
from shiftline.models.prices import dollars

_SHELVE = "moves the ticket to backlog"


def consequences(asks: RequestOpened) -> dict[Verdict, str]:
    if asks.evidence:
        return {"approved": f"merges {(asks.commit or '')[:7]}", "rejected": "sends it back with your reason"}
    if asks.kind == "question":
        return {"answered": "lets the run go on", "rejected": "lets it go on with your reason instead"}
    if more := asks.allowance:
        amount = dollars(more.usd) if more.usd else f"{more.tokens:,} tokens"
        rejected = "leaves the line waiting until tomorrow" if more.scope == "day" else _SHELVE
        return {"approved": f"allows {amount} more for this {more.scope}", "rejected": rejected}
    if asks.cause == MODEL:
        return {"approved": "resumes the line", "rejected": "leaves the line paused"}
    if asks.cause.startswith(DROPPED):
        return {"approved": "goes on without it", "rejected": _SHELVE}
    return {"approved": "tries again", "answered": "tries again with your advice", "rejected": _SHELVE}
