"""Notices work that has stalled for a reason that the operator did not choose."""

import time
from collections.abc import Callable, Container, Iterator, Mapping

from shiftline.engine.queue import Situation, hold
from shiftline.engine.watcher import Round, Watcher
from shiftline.journal import views
from shiftline.journal.events import Built, CallSettled, Postponed, Stalled, TicketMoved
from shiftline.journal.opening import open_request, withdraw
from shiftline.journal.results.check import Checked
from shiftline.journal.store import Journal
from shiftline.requests.types.notice import Notice
from shiftline.vault.lane import IDLE, WORKED, Lane
from shiftline.vault.store import Vault

_MOST_LINES = 20
_TITLES = {
    "outside": "Something that the line depends on keeps failing.",
    "remote": "The vault cannot be pulled or pushed.",
    "vault": "The vault cannot be written.",
}


class StallWatcher(Watcher):
    """Reports stalls. `remote_trouble` says why the vault's remote cannot be reached, if it cannot."""

    def __init__(self, vault: Vault, journal: Journal, remote_trouble: Callable[[], str | None]) -> None:
        super().__init__(vault, journal)
        self._remote_trouble = remote_trouble

    def before_tickets(self, round_: Round, now: Situation) -> None:
        remote = self._remote_trouble() if now.config.vault.remote and not now.vault_busy else None
        notice_stalls(self.journal, now, round_.threads, {"vault": now.vault_busy, "remote": remote})


def notice_stalls(journal: Journal, now: Situation, busy: Container[str], troubles: Mapping[str, str | None]) -> None:
    """Open a request for each cause of a stall that has lasted too long, and withdraw it when the cause ends."""
    found = {cause: [reason] for cause, reason in troubles.items() if reason}
    for cause, reason in _stalls(journal, now, busy):
        found.setdefault(cause, []).append(reason)
    before = (journal.latest(Stalled) or Stalled(since={})).since
    since = {cause: before.get(cause, time.time()) for cause in found}
    if since != before:
        with journal.transaction():
            journal.append(Stalled(since=since))
            for cause in before.keys() - since.keys():
                withdraw(journal, f"stalled:{cause}:{before[cause]}", "The work is moving again.")
    for cause, reasons in found.items():
        if time.time() - since[cause] >= now.config.clock.stalled_minutes * 60 and not now.halt:
            title = _TITLES.get(cause) or f"No agent has picked up {reasons[0]}"[:300]
            detail = "\n".join(reasons[:_MOST_LINES]) if cause in _TITLES or len(reasons) > 1 else ""
            request = Notice(kind="failure", cause=f"stalled:{cause}:{since[cause]}", title=title, detail=detail)
            open_request(journal, request, once=True)


def _stalls(journal: Journal, now: Situation, busy: Container[str]) -> Iterator[tuple[str, str]]:
    asked = {request.ticket for request in views.unsettled(journal)}
    postponed = {event.ticket for event in journal.events(Postponed, last=500)}
    for card in now.board.cards:
        name = card.id or card.path
        if card.lane in IDLE or card.path in now.conflicted_notes or now.board.parts(card):
            continue
        if card.problem:
            yield f"note:{name}", f"{name}: {card.problem}"
        elif card.lane not in WORKED:
            if name not in busy and name not in asked and not now.places.get(name, views.BoardPlace()).request:
                yield f"lane:{name}", f"{name}: {hold(card, now)}"
        elif shelved := next((other for other in now.board.awaited(card) if other.lane == Lane.BACKLOG), None):
            yield f"after:{shelved.id}", f"{name}: it waits for {shelved.id}, which is in the backlog"
        elif name in postponed:
            last = journal.entries([Postponed, CallSettled, Built, Checked, TicketMoved], ticket=name, last=1)[0].event
            if isinstance(last, Postponed):
                yield "outside", f"{name}: {last.reason}"
