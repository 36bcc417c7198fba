"""Keeps the line and its forge in step: pull requests go out, and checks, remarks, closings and issues come back."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date

from shiftline.config import Config
from shiftline.errors import Interrupted, Later, ShiftlineError
from shiftline.evidence.secrets import masked
from shiftline.forge.forges import Forge, Remark, forge_for
from shiftline.gate.comments import comments_on
from shiftline.gate.lanes import Lanes
from shiftline.gate.pulls import close, of_writers, offer, unheard
from shiftline.gate.requests import decide
from shiftline.journal import views
from shiftline.journal.asking import announce
from shiftline.journal.events import LINE, Commented, IssueTaken, Merged, Posted, PullSeen, RequestClosed
from shiftline.journal.evidence import Finding
from shiftline.journal.views import Request
from shiftline.redact import redact
from shiftline.vault.notes import quoted
from shiftline.vault.store import MAX_TITLE_CHARS

# A forge takes a while to begin its checks, so at first their results say little.
SETTLE_SECONDS = 120
_WHOLE_CHANGE = "pull request"
_MOST_CHARS, _MOST_ISSUE_CHARS = 2000, 30_000


class Liaison:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes, self._journal = lanes, lanes.journal
        self._woken, self._looked = False, 0.0
        self._tried: set[str] = set()

    def wake(self) -> None:
        self._woken = True

    def due(self, config: Config) -> bool:
        if not config.forge:
            return False
        waiting = {request.id for request in self._waiting()}
        late = time.monotonic() - self._looked > config.forge.poll_seconds
        return self._woken or bool(waiting - self._tried) or bool(waiting and late)

    def look(self, config: Config) -> bool:
        """Whether a pull request was merged there. A forge that is down holds up no work."""
        woken, self._woken, self._looked, waiting = self._woken, False, time.monotonic(), self._waiting()
        self._tried, merged = {request.id for request in waiting}, False
        if config.forge:
            forge = forge_for(config.forge)
            for request in waiting:
                with self._reporting():
                    merged |= self._follow(forge, request)
            with self._reporting():
                if woken:
                    self._mind_the_rest(forge)
                    self._take_issues(forge)
        return merged

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with suppress(Interrupted):
                yield
        except ShiftlineError as error:
            kind = "down" if isinstance(error, Later) else str(error)[:40]
            announce(self._journal, f"forge:{date.today()}:{kind}", f"not in step with the forge: {error}")

    def _waiting(self) -> list[Request]:
        requests = views.requests(self._journal, state="open")
        return [
            one
            for one in requests
            if one.asks.evidence and (one.asks.evidence.pushed or views.pull_of(self._journal, one))
        ]

    def _follow(self, forge: Forge, request: Request) -> bool:
        assert request.asks.evidence
        seen = offer(self._journal, forge, request, request.asks.evidence)
        pull = forge.pull(seen.number)
        if not pull.open:
            if not pull.merge:
                self._shelve(request, seen)
            return bool(pull.merge)
        checks = forge.checks(request.asks.commit or "")
        new = unheard(forge, seen)
        counted, settled = of_writers(forge, new), time.time() - seen.offered >= SETTLE_SECONDS
        heard = [*seen.heard, *(one.id for one in new)]
        now = seen.model_copy(update={"checks": checks, "heard": heard, "settled": settled})
        with self._journal.transaction():
            is_open = views.requests(self._journal, id=request.id, state="open")
            if now != seen and is_open and views.pull_of(self._journal, request) == seen:
                self._journal.append(now)
                self._hear(request, counted)
        return False

    def _hear(self, request: Request, remarks: list[Remark]) -> None:
        for remark in remarks:
            path, text = remark.path or _WHOLE_CHANGE, f"{remark.author}: {remark.text.strip()[:_MOST_CHARS]}"
            if remark.text.strip():
                before = (
                    one.text
                    for one in comments_on(self._journal, request)
                    if (one.path, one.line) == (path, remark.line)
                )
                comment = Finding(path=path, line=remark.line, text="\n".join([*before, text])[-2 * _MOST_CHARS :])
                said = Posted(ticket=request.ticket, sender=LINE, text=f"on the forge, {text}")
                self._journal.append(Commented(ticket=request.ticket, request=request.id, comment=comment), said)
        if rejecter := next((remark.author for remark in remarks if remark.rejects), None):
            decide(self._journal, request.id, "rejected", f"{rejecter} asks for changes on the forge.", rejecter)

    def _shelve(self, request: Request, seen: PullSeen) -> None:
        with self._lanes.vault.locked():
            if views.requests(self._journal, id=request.id, state="open"):
                closes = RequestClosed(
                    ticket=request.ticket, request=request.id, outcome="void", text="It was closed on the forge."
                )
                card = self._lanes.vault.board().find(request.ticket or "")
                self._lanes.move(card, "backlog", LINE, "its pull request was closed", closes=closes)
                self._journal.append(seen.model_copy(update={"closed": True}))

    def _mind_the_rest(self, forge: Forge) -> None:
        """Pull requests whose request no longer waits."""
        journal = self._journal
        for ticket, seen in {one.ticket or "": one for one in journal.events(PullSeen, last=500)}.items():
            lane = views.place(journal, ticket).lane
            if seen.closed or lane == "done" or views.unsettled(journal, id=seen.request):
                continue
            if lane == "dropped" or seen.queued:
                close(journal, forge, seen)
            elif lane in ("ready", "building") and not (pull := forge.pull(seen.number)).open:
                with self._lanes.vault.locked():
                    # After a revert, the merged pull request is that of the earlier change.
                    if not journal.latest(Merged, ticket) and journal.latest(PullSeen, ticket) == seen:
                        why = f"its pull request was {'merged' if pull.merge else 'closed'} during rework"
                        self._lanes.move(self._lanes.vault.board().find(ticket), "backlog", LINE, why)
                        journal.append(seen.model_copy(update={"closed": True}))

    def _take_issues(self, forge: Forge) -> None:
        """Into the backlog, where nothing is spent on outside text until the operator has read it."""
        taken = {event.url for event in self._journal.events(IssueTaken)}
        for issue in reversed(list(forge.issues(forge.settings.label))) if forge.settings.label else ():
            if issue.url not in taken:
                title, text = (masked(redact(one.replace("\0", ""))) for one in (issue.title, issue.text))
                fields = {"lane": "backlog", "source": issue.url}
                card = self._lanes.add(title[:MAX_TITLE_CHARS], quoted(text[:_MOST_ISSUE_CHARS]), fields, LINE)
                self._journal.append(IssueTaken(ticket=card.id, url=issue.url))
