"""Keeps the line and its forge in step: pull requests go out, and checks, remarks and closings come back."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date

from shiftline.errors import Interrupted, Later, ShiftlineError
from shiftline.forge.answers import Answers
from shiftline.forge.forges import Remark, forge_for
from shiftline.journal import views
from shiftline.journal.events import (
    LINE,
    Commented,
    Merged,
    Posted,
    PullSeen,
    RequestReopened,
)
from shiftline.journal.evidence import Finding
from shiftline.journal.opening import announce, withdraw
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import move_ticket, void_and_move
from shiftline.log import ignoring
from shiftline.merging.comments import comments_on
from shiftline.merging.forge_checks import checks_of
from shiftline.merging.pull_requests import branch_of_revert, close, of_writers, offer, unheard
from shiftline.merging.reverts import record_revert_on_forge
from shiftline.requests.recording import decide
from shiftline.requests.types.revert import RevertRequest
from shiftline.trees.making import Trees
from shiftline.vault.lane import IN_DEVELOPMENT, Lane
from shiftline.vault.store import Vault

# A forge takes a while to begin its checks, so at first their results say little.
SETTLE_SECONDS = 120
# A merge that the forge runs in the background may fail without any report, so the line waits only this long.
_QUEUEING_SECONDS = 900
_WHOLE_CHANGE = "pull request"
_MOST_CHARS = 2000


class ForgeSync:
    def __init__(self, vault: Vault, journal: Journal, trees: Trees) -> None:
        assert trees.config.forge
        self._vault = vault
        self._journal = journal
        self._mirror = trees.mirror
        self._answers = Answers(trees.state)
        self._forge = forge_for(trees.config.forge, vault.secrets, self._answers)

    def synchronise(self, waiting: list[Request], on_merge: Callable[[], None], *, woken: bool) -> None:
        """Follow each waiting pull request. Errors go on the bus, so that a forge that is down stops no other work."""
        for request in waiting:
            with self._reporting():
                is_merged = self._follow(request) if request.merge else self._follow_revert(request)
                if is_merged:
                    on_merge()
        with self._reporting():
            if woken:
                self._answers.forget_old()
                self._follow_settled()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with ignoring(Interrupted, doing="follow the forge"):
                yield
        except ShiftlineError as error:
            kind = "down" if isinstance(error, Later) else str(error)[:40]
            announce(self._journal, f"forge:{date.today()}:{kind}", f"not in step with the forge: {error}")

    def _follow(self, request: Request) -> bool:
        assert request.merge
        seen = offer(self._journal, self._mirror, self._forge, request)
        pull = self._forge.pull(seen.number)
        if not pull.open:
            if not pull.merge:
                self._shelve(request, seen)
            return bool(pull.merge)
        if seen.queued and self._has_left_the_queue(request, seen):
            return False
        if seen.queued and (rule := self._suspended_rule_of(request)):
            return self._take_out_of_the_queue(request, seen, rule)
        checks = checks_of(self._forge, self._mirror, seen.commit, request.merge.evidence.branch)
        new = unheard(self._forge, seen)
        counted, settled = of_writers(self._forge, new), time.time() - seen.offered >= SETTLE_SECONDS
        heard = [*seen.heard, *(remark.id for remark in new)]
        now = seen.model_copy(update={"checks": checks, "heard": heard, "settled": settled})
        with self._journal.transaction():
            is_open = views.requests(self._journal, id=request.id, state="open")
            if now != seen and is_open and views.pull_of(self._journal, request) == seen:
                self._journal.append(now)
                self._record_remarks(request, counted)
        return False

    def _follow_revert(self, request: Request) -> bool:
        seen = views.pull_of(self._journal, request)
        revert = request.as_type(RevertRequest)
        assert seen and revert
        if seen.closed:
            # The line closed it, and the next approval opens another.
            return False
        pull = self._forge.pull(seen.number)
        if pull.merge:
            record_revert_on_forge(self._vault, self._journal, request, revert.base)
        elif not pull.open:
            withdraw(self._journal, request.asks.cause, "Its pull request was closed, so the merge stays.")
        elif not (seen.queued and self._has_left_the_queue(request, seen)):
            checks = checks_of(self._forge, self._mirror, seen.commit, branch_of_revert(request, seen.commit))
            with self._journal.transaction():
                if checks != seen.checks and views.pull_of(self._journal, request) == seen:
                    self._journal.append(seen.model_copy(update={"checks": checks}))
        return bool(pull.merge)

    def _has_left_the_queue(self, request: Request, seen: PullSeen) -> bool:
        """Whether the pull request left the merge queue unmerged. If so, the operator is told."""
        history = self._forge.queue_history(seen.number)
        if history is None or (history and history[-1].entered):
            return False
        if history and history[-1].id not in seen.heard:
            what = "its merge queue removed the pull request"
        elif time.time() - self._last_returned(request) > _QUEUEING_SECONDS:
            what = "it has neither merged the pull request nor put it in a merge queue"
        else:
            return False
        # A queue also removes a pull request when it merges it.
        if not self._forge.pull(seen.number).open:
            return False
        reason = f"Not merged by the forge: {what}. See {seen.url} for the cause, then approve again or reject."
        with self._journal.transaction():
            is_open = views.requests(self._journal, id=request.id, state="open")
            if is_open and views.pull_of(self._journal, request) == seen:
                heard = [*seen.heard, *(event.id for event in history[-1:])]
                self._journal.append(
                    seen.model_copy(update={"queued": False, "heard": heard}),
                    RequestReopened(ticket=request.ticket, request=request.id, reason=reason),
                    Posted(ticket=request.ticket, sender=LINE, text=reason),
                )
        return True

    def _suspended_rule_of(self, request: Request) -> str | None:
        from shiftline.policy.tracking import track_record

        rule = views.deciding_rule(self._journal, request)
        return rule if rule and track_record(self._journal).state(rule).suspension else None

    def _take_out_of_the_queue(self, request: Request, seen: PullSeen, rule: str) -> bool:
        """Close the pull request, which `offer` then replaces. Returns whether the queue had merged it first."""
        self._forge.close(seen.number)
        if self._forge.pull(seen.number).merge:
            return True
        reason = f"Taken out of the merge queue, since the rule `{rule}` is suspended. It is yours to decide."
        with self._journal.transaction():
            self._journal.append(seen.model_copy(update={"queued": False, "closed": True}))
            if views.requests(self._journal, id=request.id, state="open"):
                self._journal.append(
                    RequestReopened(ticket=request.ticket, request=request.id, reason=reason),
                    Posted(ticket=request.ticket, sender=LINE, text=reason),
                )
        return False

    def _last_returned(self, request: Request) -> float:
        entries = self._journal.entries([RequestReopened], ticket=request.ticket, last=1)
        return entries[-1].at if entries else time.time()

    def _record_remarks(self, request: Request, remarks: list[Remark]) -> None:
        for remark in remarks:
            path, text = remark.path or _WHOLE_CHANGE, f"{remark.author}: {remark.text.strip()[:_MOST_CHARS]}"
            if remark.text.strip():
                before = (
                    earlier.text
                    for earlier in comments_on(self._journal, request)
                    if (earlier.path, earlier.line, earlier.by) == (path, remark.line, "")
                )
                comment = Finding(path=path, line=remark.line, text="\n".join([*before, text])[-2 * _MOST_CHARS :])
                said = Posted(ticket=request.ticket, sender=LINE, text=f"on the forge, {text}")
                self._journal.append(Commented(ticket=request.ticket, request=request.id, comment=comment), said)
        if rejecter := next((remark.author for remark in remarks if remark.rejects), None):
            decide(self._journal, request.id, "rejected", f"{rejecter} asks for changes on the forge.", rejecter)

    def _shelve(self, request: Request, seen: PullSeen) -> None:
        with self._vault.locked():
            if views.requests(self._journal, id=request.id, state="open"):
                why, text = "its pull request was closed", "It was closed on the forge."
                void_and_move(self._vault, self._journal, request, text, transitions.SHELVED, why)
                self._journal.append(seen.model_copy(update={"closed": True}))

    def _follow_settled(self) -> None:
        """Follow the pull requests whose requests are closed, as during rework."""
        journal = self._journal
        for ticket, seen in {event.ticket or "": event for event in journal.events(PullSeen, last=500)}.items():
            lane = views.place(journal, ticket).lane
            if seen.closed or lane == Lane.DONE or views.unsettled(journal, id=seen.request):
                continue
            if lane == Lane.DROPPED or seen.queued:
                close(journal, self._forge, seen)
            elif lane in IN_DEVELOPMENT and not (pull := self._forge.pull(seen.number)).open:
                with self._vault.locked():
                    # After a revert, the merged pull request is that of the earlier change.
                    if not journal.latest(Merged, ticket) and journal.latest(PullSeen, ticket) == seen:
                        why = f"its pull request was {'merged' if pull.merge else 'closed'} during rework"
                        move_ticket(
                            self._vault, journal, self._vault.board().find(ticket), transitions.SHELVED, LINE, why
                        )
                        journal.append(seen.model_copy(update={"closed": True}))
