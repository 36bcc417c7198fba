"""Carrying out an approved merge. The approval is checked again, and only a tree that passed its checks lands."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from shiftline.boundary.dependencies import setup_for
from shiftline.boundary.mirror import branch_of
from shiftline.boundary.trees import Trees
from shiftline.boundary.workspace import discard_workspace
from shiftline.context.assembly import check_report
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.evidence.checks import commands, failures, run_checks
from shiftline.gate.landing import land
from shiftline.gate.lanes import Lanes
from shiftline.gate.requests import find_request
from shiftline.journal import views
from shiftline.journal.events import LINE, Built, Checked, Evidence, Merged, RequestClosed, SentBack
from shiftline.journal.views import Request
from shiftline.memory.recall import barred
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Card, Ticket

_TRIES = 5
TICKET_CHANGED = "the ticket was edited after this change was built"


def void_for_edit(lanes: Lanes, ticket: Ticket, request: Request) -> None:
    """An approval binds what the ticket asked for, so an edit sends the work back."""
    text = f"Not merged: {TICKET_CHANGED}. It goes back to the developer."
    closes = RequestClosed(ticket=ticket.id, request=request.id, outcome="void", text=text)
    sent_back = SentBack(ticket=ticket.id, by=LINE, headline=TICKET_CHANGED)
    lanes.move(ticket.card, "ready", LINE, TICKET_CHANGED, closes=closes, sent_back=sent_back)


def marked_if_stale(vault: Vault, request: Request) -> Request:
    """Until an engine voids it, a request whose ticket was edited says so, and saves the operator reading it."""
    if request.state == "open" and request.asks.digest and request.asks.path:
        with suppress(ShiftlineError):
            ticket = vault.ticket(Card(request.asks.path, request.ticket, ""))
            if ticket.digest != request.asks.digest:
                return replace(request, result=f"Out of date: {TICKET_CHANGED}, so it will go back to the developer.")
            if reason := barred(vault, ticket.card.decision):
                return replace(request, result=f"It cannot be merged while {reason}.")
    return request


@dataclass(frozen=True)
class Merge:
    lanes: Lanes
    trees: Trees
    request: Request
    commit: str
    evidence: Evidence
    cancelled: Callable[[], bool]

    def carry_out(self) -> None:
        mirror = self.trees.mirror
        for _ in range(_TRIES):
            base, ticket = mirror.fetch_base(), self._ticket()
            if mirror.git.is_ancestor(self.commit, base):
                landed = mirror.git("rev-list", "--ancestry-path", "--merges", f"{self.commit}..{base}").split()
                return self._finish(ticket, landed[-1] if landed else self.commit)
            merge = self._merge_commit(ticket, base) if self._still_as_shown(ticket) else None
            if merge is None:
                return None
            with self.lanes.vault.locked():
                ticket = self._ticket()
                if not self._still_as_shown(ticket):
                    return None
                if land(mirror, merge, base):
                    return self._finish(ticket, merge)
        raise ShiftlineError(f"{mirror.product.base} kept moving while the merge was checked. Approve again.")

    def _ticket(self) -> Ticket:
        """The ticket as it is now, if the approval has not been voided by a move."""
        vault = self.lanes.vault
        with vault.locked():
            card = vault.board().find(self.request.ticket or "")
            if card.problem:
                raise ShiftlineError(card.problem)
            ticket = vault.ticket(card)
            self.lanes.notice(ticket.card)
        if find_request(self.lanes.journal, self.request.id).state != "decided":
            raise Interrupted("the request is void")
        if other := views.disputed(self.lanes.journal).get(card.path):
            raise ShiftlineError(f"Not merged: {card.path} has two versions. Settle {other} first.")
        return ticket

    def _still_as_shown(self, ticket: Ticket) -> bool:
        if ticket.digest != self.request.asks.digest:
            void_for_edit(self.lanes, ticket, self.request)
            return False
        if reason := barred(self.lanes.vault, ticket.card.decision):
            raise ShiftlineError(f"Not merged: {reason}. Change that, or give the ticket another decision.")
        mirror = self.trees.mirror
        theirs = mirror.fetch_branch(ticket.id)
        if theirs is None or theirs == self.commit:
            return True
        if not self.evidence.pushed and mirror.git.is_ancestor(theirs, self.commit):
            return True
        reason = f"{branch_of(ticket.id)} was changed after this request was made"
        discard_workspace(self.trees, ticket.id)
        mirror.keep(ticket.id, theirs)
        summary = f"{self.evidence.summary}\n\nThe branch also holds commits that were made outside the line."
        built = Built(
            ticket=ticket.id, commit=theirs, digest=ticket.digest, summary=summary, remaining=self.evidence.remaining
        )
        self.lanes.journal.append(built)
        closes = self._refusal(f"{reason}. It will be checked again and come back as a new request.")
        self.lanes.move(ticket.card, "building", LINE, reason, closes=closes)
        return False

    def _merge_commit(self, ticket: Ticket, base: str) -> str | None:
        """The commit to land, or None once the ticket has been sent back."""
        mirror, name = self.trees.mirror, self.trees.config.product.base
        tree, conflicts = mirror.merge_tree(base, self.commit)
        if conflicts:
            detail = f"{name} has been merged into your workspace. Resolve the conflicts in: {', '.join(conflicts)}"
            self._send_back(ticket, f"it conflicts with {name} in {', '.join(conflicts[:3])}", detail)
            return None
        message = f"Merge {ticket.id}: {ticket.card.title}\n\nTicket: {ticket.id}\nRequest: {self.request.id}\n"
        message += f"Decision: {ticket.card.decision}\n" if ticket.card.decision else ""
        merge = mirror.commit(tree, [base, self.commit], message, mirror.git.operator_identity())
        mirror.keep("landing", merge)
        wanted = [command for _, command, _ in commands(self.trees.config, ticket.criteria)]
        if mirror.git.is_ancestor(base, self.commit) and wanted == [check.command for check in self.evidence.checks]:
            return merge
        setup = setup_for(self.trees, self.lanes.journal, ticket.id, base)
        results = run_checks(self.trees, merge, setup, ticket.criteria, cancelled=self.cancelled)
        self.lanes.journal.append(Checked(ticket=ticket.id, commit=merge, results=results))
        if failed := failures(results):
            self._send_back(ticket, f"merged with today's {name}, {failed}", check_report(results))
            return None
        return merge

    def _send_back(self, ticket: Ticket, headline: str, detail: str) -> None:
        sent_back = SentBack(ticket=ticket.id, by=LINE, headline=headline, detail=detail)
        closes = self._refusal(f"{headline}. {ticket.id} goes back to the developer.")
        self.lanes.move(ticket.card, "ready", LINE, headline, closes=closes, sent_back=sent_back)

    def _refusal(self, text: str) -> RequestClosed:
        return RequestClosed(
            ticket=self.request.ticket, request=self.request.id, outcome="failed", text=f"Not merged: {text}"
        )

    def _finish(self, ticket: Ticket, merge: str) -> None:
        journal, request = self.lanes.journal, self.request.id
        earlier = journal.latest(Merged, ticket.id)
        if not (earlier and earlier.request == request):
            watched = bool(self.trees.config.live.production)
            journal.append(Merged(ticket=ticket.id, request=request, commit=self.commit, merge=merge, watched=watched))
        where = f"into {self.trees.config.product.base} as {merge[:7]}"
        closes = RequestClosed(ticket=ticket.id, request=request, outcome="done", text=f"Merged {ticket.id} {where}.")
        discard_workspace(self.trees, ticket.id)
        self.trees.mirror.forget(ticket.id)
        self.lanes.move(ticket.card, "done", LINE, f"merged {where}", closes=closes)
