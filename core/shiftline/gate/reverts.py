"""Taking a merge out again, on the operator's word, and noticing that they have done so themselves."""

import re
from collections.abc import Callable

from shiftline.boundary.trees import Trees
from shiftline.errors import ShiftlineError
from shiftline.evidence.checks import failures, run_checks
from shiftline.gate.base import record_base
from shiftline.gate.landing import land
from shiftline.gate.lanes import Lanes
from shiftline.journal.asking import withdraw
from shiftline.journal.causes import REVERT
from shiftline.journal.events import LINE, Merged, Posted, RequestClosed, RequestOpened, Reverted
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.memory.episodes import of_revert

_TRIES = 5
_WATCHED_MERGES = 200


def standing(journal: Journal, ticket: str | None = None) -> list[Merged]:
    """The latest merges that have not been reverted."""
    undone = {(event.ticket, event.merge) for event in journal.events(Reverted, ticket=ticket)}
    merges = journal.events(Merged, ticket=ticket, last=_WATCHED_MERGES)
    return [merged for merged in merges if (merged.ticket, merged.merge) not in undone]


def revert_request(trees: Trees, merged: Merged, why: str, detail: str = "", by: str = LINE) -> RequestOpened:
    """Its commit is the undoing on top of the merge, so that merging it into any later base reverts."""
    mirror, tree = trees.mirror, f"{merged.merge}^1^{{tree}}"
    if merged.base:
        undone, conflicts = mirror.undone(merged.merge, merged.base, merged.commit)
        tree = tree if conflicts else undone
    undoing = mirror.commit(tree, [merged.merge], f"Revert {merged.ticket}")
    mirror.pin(undoing)
    return RequestOpened(
        ticket=merged.ticket,
        kind="other",
        cause=f"{REVERT}{merged.merge}:{merged.ticket}",
        title=f"Revert {merged.ticket}? {why}".strip(),
        detail=detail,
        by=by,
        base=merged.merge,
        commit=undoing,
    )


def revert(lanes: Lanes, trees: Trees, request: Request, cancelled: Callable[[], bool]) -> None:
    """Land the undoing of a merge, if the base still passes its checks without it."""
    mirror, name, ticket = trees.mirror, trees.config.product.base, request.ticket or ""
    merge, card = request.asks.base or "", lanes.vault.board().get(ticket)
    for _ in range(_TRIES):
        base = mirror.fetch_base()
        tree, conflicts = mirror.merge_tree(base, request.asks.commit or "")
        if conflicts:
            raise ShiftlineError(f"Later work on {name} changed {', '.join(conflicts[:3])}. Revert it by hand.")
        if not mirror.changes(base, tree):
            return _shelve(lanes, ticket, merge, f"{ticket} is reverted on {name}.", request)
        message = f"Revert {ticket}\n\n" + f"{request.reply}\n\n" * bool(request.reply)
        message += f"This reverts commit {merge}.\n\nTicket: {ticket}\n"
        message += f"Decision: {card.decision}\n" if card and card.decision else ""
        commit = mirror.commit(tree, [base], f"{message}Request: {request.id}\n", mirror.git.operator_identity())
        results = run_checks(trees, commit, commit, [], cancelled=cancelled)
        if failed := failures(results):
            raise ShiftlineError(f"Not reverted: without the change, {failed}. Revert it by hand.")
        with lanes.vault.locked():
            if land(mirror, commit, base):
                record_base(lanes, trees, commit, commit, results)
                return _shelve(lanes, ticket, merge, f"Reverted {ticket} on {name} as {commit[:7]}.", request)
    raise ShiftlineError(f"{name} kept moving while the revert was checked. Approve again.")


def notice_reverts(lanes: Lanes, trees: Trees, tip: str) -> None:
    """Those that git made, which name the commit that they undo. One that was itself reverted does not count."""
    if not (merges := standing(lanes.journal)):
        return
    options = ("--fixed-strings", "--grep=This reverts commit ", "--format=%H %B", "--no-show-signature", "-z")
    named: list[str] = []
    for entry in trees.mirror.git.attempt("log", *options, tip, f"^{merges[0].merge}").out.split("\0"):
        if not any(map(entry.startswith, named)):
            named += re.findall(r"This reverts commit ([0-9a-f]{7,64})", entry)
    for merged in merges:
        if any(commit.startswith(name) for commit in (merged.merge, merged.commit) for name in named):
            text = f"{merged.ticket} was reverted by hand."
            withdraw(lanes.journal, f"{REVERT}{merged.merge}:{merged.ticket}", text)
            _shelve(lanes, merged.ticket or "", merged.merge, text, None)


def _record(journal: Journal, ticket: str, merge: str) -> str:
    """Record a revert, once. Returns what the operator should hear of the rule that made the merge, if one did."""
    with journal.transaction():
        merged = next((one for one in standing(journal, ticket) if one.merge == merge), None)
        if merged is None:
            return ""
        text = f"The rule `{merged.rule}` is suspended until `shiftline policy --resume`." * bool(merged.rule)
        journal.append(Reverted(ticket=ticket, merge=merge, rule=merged.rule))
        journal.append(*[Posted(ticket=ticket, sender=LINE, text=text)] * bool(text))
        return text


def _shelve(lanes: Lanes, ticket: str, merge: str, text: str, request: Request | None) -> None:
    with lanes.vault.locked():
        text = f"{text} {_record(lanes.journal, ticket, merge)}".strip()
        closes = RequestClosed(ticket=ticket, request=request.id, outcome="done", text=text) if request else None
        card = lanes.vault.board().get(ticket)
        if request and request.reply:
            lanes.vault.create(of_revert(request, card.title if card else ""), f"Remember why {ticket} was reverted")
        if card and card.lane == "done" and not card.problem:
            lanes.move(card, "backlog", LINE, "reverted" if request else "reverted by hand", closes=closes)
        elif closes:
            lanes.journal.append(closes)
