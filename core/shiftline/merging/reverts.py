"""Landing an approved revert, and noticing a revert that the operator made with git."""

import re

from shiftline.errors import ShiftlineError
from shiftline.evidence.kinds.migrations import deleted_migrations
from shiftline.forge.forges import forge_for
from shiftline.journal import views
from shiftline.journal.events import LINE, Landing, Merged, RequestClosed, Reverted
from shiftline.journal.evidence import CheckResult, failures
from shiftline.journal.opening import withdraw
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle import transitions
from shiftline.lifecycle.decision import Decision
from shiftline.lifecycle.moves import move_ticket
from shiftline.log import ignoring
from shiftline.memory.episodes import of_revert
from shiftline.merging.history import notice_lost_merges, revert_cause, standing
from shiftline.merging.landing import Candidate, Landable
from shiftline.merging.pull_requests import revert_there
from shiftline.repo.change import Change
from shiftline.repo.mirror import Mirror
from shiftline.vault.lane import Lane
from shiftline.vault.store import Vault


class RevertLanding(Landable):
    def __init__(self, approval: Decision, undoing: Change) -> None:
        super().__init__(approval)
        self._undoing = undoing

    def candidate(self, base: str) -> Candidate | None:
        name = self.mirror.product.base
        notice_lost_merges(self.vault, self.journal, self.mirror, base)
        self.approval.confirm()
        tree, conflicts = self._undoing.applied_to(self.mirror, base)
        if conflicts:
            raise ShiftlineError(f"Later work on {name} changed {', '.join(conflicts[:3])}. Revert it by hand.")
        if deleted := deleted_migrations(self.mirror, base, tree):
            raise ShiftlineError(
                f"This would delete the migration {deleted[0]}, which a database may have run. Reject this request and "
                "revert again, to get a ticket for a reversing migration."
            )
        if not self.mirror.changes(base, tree):
            self._finish(f"{self.request.ticket} is reverted on {name}.")
            return None
        commit = self.mirror.commits.create(tree, [base], self._message(), by_operator=True)
        return Candidate(base, commit, setup=commit)

    def failed(self, candidate: Candidate, results: list[CheckResult]) -> None:
        raise ShiftlineError(f"Not reverted: without the change, {failures(results)}. Revert it by hand.")

    def put_on_base(self, candidate: Candidate) -> str | None:
        if not self.trees.config.forge:
            return super().put_on_base(candidate)
        forge = forge_for(self.trees.config.forge, self.trees.secrets)
        # Push directly only if the base is known to be unprotected, since an administrator's push can bypass that.
        with ignoring(ShiftlineError, doing="push the revert to the base"):
            if not (views.pull_of(self.journal, self.request) or forge.protection(self.mirror.product.base)):
                return super().put_on_base(candidate)
        if self.mirror.fetch_base() != candidate.base:
            return None
        return revert_there(self.journal, self.mirror, forge, self.request, candidate.base, candidate.commit)

    def landed(self, commit: str) -> None:
        self._finish(f"Reverted {self.request.ticket} on {self.mirror.product.base} as {commit[:7]}.")

    def _message(self) -> str:
        request = self.request
        card = self.vault.board().get(request.ticket)
        trailers = f"Ticket: {request.ticket}\n"
        if card and card.decision:
            trailers += f"Decision: {card.decision}\n"
        trailers += f"Request: {request.id}\nApproved-by: {request.decided_by}\n"
        subject = self.mirror.commits.revert_subject(request.ticket or "", card)
        paragraphs = [subject, request.reply, f"This reverts commit {self._undoing.base}.", trailers]
        return "\n\n".join(filter(None, paragraphs))

    def _finish(self, text: str) -> None:
        _shelve(self.vault, self.journal, self.request.ticket or "", self._undoing.base, text, self.request)


def notice_reverts(vault: Vault, journal: Journal, mirror: Mirror, tip: str) -> None:
    """Record the reverts that were made with git."""
    for merged in reverted_by_hand(journal, mirror, tip, standing(journal)):
        text = f"{merged.ticket} was reverted by hand."
        waiting = views.requests(journal, cause=revert_cause(merged), state="open")
        if offered := next((request for request in waiting if views.pull_of(journal, request)), None):
            record_revert_on_forge(vault, journal, offered, merged.merge)
            continue
        withdraw(journal, revert_cause(merged), text)
        _shelve(vault, journal, merged.ticket or "", merged.merge, text, None)


def record_revert_on_forge(vault: Vault, journal: Journal, request: Request, merge: str) -> None:
    """Record a revert whose pull request was merged on the forge while its request was still open."""
    with vault.locked():
        if views.requests(journal, id=request.id, state="open"):
            text = f"{request.ticket} was reverted on the forge."
            _shelve(vault, journal, request.ticket or "", merge, text, request)


def reverted_by_hand(journal: Journal, mirror: Mirror, tip: str, merges: list[Merged]) -> list[Merged]:
    """The `merges`, given oldest first, that a `git revert` in `tip` names. Reverts that were reverted do not count."""
    if not merges:
        return []
    options = ("--fixed-strings", "--grep=This reverts commit ", "--format=%H %B", "--no-show-signature", "-z")
    named: list[str] = []
    for entry in mirror.git.attempt("log", *options, tip, f"^{merges[0].merge}").out.split("\0"):
        # The line's own revert is recorded by the code that lands it.
        if not any(map(entry.startswith, named)) and not _is_landing(journal, entry.partition(" ")[0]):
            named += re.findall(r"This reverts commit ([0-9a-f]{7,64})", entry)
    return [
        merged for merged in merges if any(commit.startswith(tuple(named)) for commit in (merged.merge, merged.commit))
    ]


def _is_landing(journal: Journal, commit: str) -> bool:
    decided = {request.id for request in views.decided(journal)}
    return any(landing.merge == commit and landing.request in decided for landing in journal.events(Landing, last=20))


def _record(journal: Journal, ticket: str, merge: str) -> str:
    """Record a revert once. If a rule made the merge, returns what the operator is told about that rule."""
    with journal.transaction():
        merged = next((merged for merged in standing(journal, ticket) if merged.merge == merge), None)
        if merged is None:
            return ""
        journal.append(Reverted(ticket=ticket, merge=merge, rule=merged.rule))
        if not merged.rule:
            return ""
        return f"The rule `{merged.rule}` is suspended. `shiftline policy` lists its merges that deserve a look."


def _shelve(vault: Vault, journal: Journal, ticket: str, merge: str, text: str, request: Request | None) -> None:
    with vault.locked():
        text = f"{text} {_record(journal, ticket, merge)}".strip()
        closes = RequestClosed(ticket=ticket, request=request.id, outcome="done", text=text) if request else None
        card = vault.board().get(ticket)
        if request and request.reply:
            vault.create(
                of_revert(request, card.title if card else "", vault.secrets), f"Remember why {ticket} was reverted"
            )
        if card and card.lane == Lane.DONE and not card.problem:
            why = "reverted" if request else "reverted by hand"
            move_ticket(vault, journal, card, transitions.REVERTED, LINE, why, closes=closes)
        elif closes:
            journal.append(closes)
