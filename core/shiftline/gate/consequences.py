"""What each decision on a request would do, in the words that the operator is shown before making it."""

from shiftline.journal import causes
from shiftline.journal.events import RequestOpened, Verdict
from shiftline.models.prices import dollars
from shiftline.vault.merging import CONFLICTS

_SHELVE = "moves the ticket to backlog"
_DISMISS = "dismisses this"
_BY_CAUSE: dict[str, dict[Verdict, str]] = {
    causes.MODEL: {"approved": "resumes the line", "rejected": "leaves the line paused"},
    causes.DROPPED: {"approved": "goes on without it", "rejected": _SHELVE},
    causes.SURFACED: {"approved": "adds a ticket to do what it says", "rejected": _DISMISS},
    causes.REVERT: {
        "approved": "lands the revert below, and moves the ticket to backlog",
        "rejected": "keeps the merge",
    },
    causes.RED: {
        "approved": "releases a ticket to repair it",
        "answered": "releases one with your advice",
        "rejected": "leaves the repair to you; builds still wait",
    },
    causes.YOURS: {
        "approved": "gives it to the developer to mend",
        "answered": "gives it to the developer with your advice",
        "rejected": _SHELVE,
    },
    causes.PRUNE: {"approved": "deletes these branches and their workspaces", "rejected": "keeps them"},
    causes.STALLED: {"approved": _DISMISS, "rejected": _DISMISS},
    causes.DECISION: {"approved": _DISMISS, "rejected": _DISMISS},
    causes.FACT: {"approved": "makes it an active fact, which briefs then carry", "rejected": "retracts it"},
    causes.UNKNOWN: {
        "approved": "lets the agent go on, knowing only this",
        "answered": "lets it go on with what you found",
        "rejected": _SHELVE,
    },
}


def consequences(asks: RequestOpened) -> dict[Verdict, str]:
    if asks.evidence:
        return {
            "approved": f"merges {(asks.commit or '')[:7]} into {asks.evidence.into}",
            "rejected": "sends it back with your reason",
        }
    if asks.kind == "question":
        return {"answered": "lets the run go on", "rejected": "lets it go on with your reason instead"}
    if more := asks.allowance:
        amount = dollars(more.usd) if more.usd else f"{more.tokens:,} tokens"
        rejected = "leaves the line waiting until tomorrow" if more.scope == "day" else _SHELVE
        return {"approved": f"allows {amount} more for this {more.scope}", "rejected": rejected}
    if asks.action:
        where = "once, on this machine, with your rights" if asks.action.on_host else "in the sandbox, with the network"
        return {"approved": f"runs the command {where}", "rejected": "runs nothing; the agent gets your reason"}
    if asks.copies:
        added = [copy.copy_path for copy in asks.copies if not copy.copy_path.startswith(CONFLICTS)]
        steps = ["takes the other version"] * (len(added) < len(asks.copies)) + ["gives the second a new id"] * bool(
            added
        )
        return {"approved": " and ".join(steps), "rejected": "leaves both files as they are"}
    if dispute := asks.dispute:
        if dispute.holds is None:
            rejected = _DISMISS if dispute.prose else f"{_DISMISS}; agents are told neither"
            return {"answered": "keeps the side whose letter you give, and overrules the rest", "rejected": rejected}
        approved = f"lets {dispute.sides[dispute.holds].path} stand, and marks what disagrees as overruled"
        return {"approved": approved, "rejected": _DISMISS if dispute.prose else f"{_DISMISS}; the higher still wins"}
    for start, effects in _BY_CAUSE.items():
        if asks.cause.startswith(start):
            return effects
    if asks.kind == "instruction":
        return {"approved": "lets the agent follow it, inside the sandbox", "rejected": "tells the agent not to"}
    return {"approved": "tries again", "answered": "tries again with your advice", "rejected": _SHELVE}


def way_back(asks: RequestOpened) -> str:
    """How an approval is undone, or that it cannot be. Empty where it changes nothing that would need to be."""
    if asks.evidence:
        return f"shiftline revert {asks.ticket}"
    if asks.action:
        return "none: the line cannot undo it" if asks.action.on_host else "reject the ticket's merge"
    if asks.branches:
        return "none, for what is not merged" if not all(one.merged for one in asks.branches) else "the base holds it"
    if asks.cause.startswith(causes.REVERT):
        return "git revert the revert"
    if asks.allowance:
        return "none once it is spent"
    if asks.kind == "fact":
        return "shiftline retract, or x in Memory"
    return "the vault's git history" if asks.dispute or asks.copies else ""
