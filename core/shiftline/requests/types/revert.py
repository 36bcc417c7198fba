"""The operator, or a check of production, asks to take a merge out of the base."""

from shiftline.journal import views
from shiftline.journal.events import LINE, Merged, Verdict
from shiftline.journal.views import Request
from shiftline.lifecycle.decision import Decision
from shiftline.merging.history import revert_cause, void_if_merge_lost
from shiftline.repo.change import Change
from shiftline.repo.mirror import Mirror
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.requests.types.undo_migration import UndoMigration
from shiftline.roles import Role


class RevertRequest(RequestType):
    """`base` is the merge commit, and `commit` is a commit on top of it that undoes it."""

    type_name: str = "revert"
    kind: str = "other"
    base: str
    commit: str

    def choices(self) -> dict[Verdict, Choice]:
        return {
            "approved": Choice("lands the revert below, and moves the ticket to backlog", self._land, "landings"),
            "rejected": Choice("keeps the merge", _keep),
        }

    def card(self) -> RequestCard:
        return RequestCard(undo="git revert the revert")

    def change(self) -> Change:
        return Change(self.base, self.commit)

    def still_stands(self, decision: Decision) -> bool:
        return not void_if_merge_lost(decision, self.base)

    def told_to(self, role: Role, request: Request) -> str:
        landed = request.verdict == "approved" and request.outcome == "done"
        return f"Reverted an earlier change after it was merged. {request.reply}" if landed else ""

    def _land(self, decision: Decision) -> None:
        from shiftline.merging.landing import check_and_land
        from shiftline.merging.reverts import RevertLanding

        check_and_land(RevertLanding(decision, self.change()))


def _keep(decision: Decision) -> None:
    from shiftline.forge.forges import forge_for
    from shiftline.merging.pull_requests import close

    settings, seen = decision.config.forge, views.pull_of(decision.journal, decision.request)
    if settings and seen and not seen.closed:
        close(decision.journal, forge_for(settings, decision.trees.secrets), seen)
    decision.close()


def revert_request(
    mirror: Mirror, merged: Merged, why: str, detail: str = "", by: str = LINE
) -> RevertRequest | UndoMigration:
    """The request to undo a merge. Where a revert would delete a migration, it offers a ticket instead."""
    from shiftline.evidence.kinds.migrations import deleted_migrations

    ticket, cause = merged.ticket, revert_cause(merged)
    tree = f"{merged.merge}^1^{{tree}}"
    if merged.base:
        undone, conflicts = mirror.undone(merged.merge, merged.base, merged.commit)
        if not conflicts:
            tree = undone
    undoing = mirror.commit(tree, [merged.merge], f"Revert {ticket}")
    mirror.pin(undoing)
    if migrations := deleted_migrations(mirror, merged.merge, undoing):
        reason = (
            f"{ticket} added the migration {', '.join(migrations)}. A revert would delete that, and a database that "
            "has run it would keep the change and no longer match the code. A new migration has to reverse it."
        )
        title = f"Add a ticket to undo {ticket} with a reversing migration?"
        detail = "\n\n".join(filter(None, [reason, why if by == LINE else "", detail]))
        return UndoMigration(ticket=ticket, cause=cause, title=title, detail=detail, by=by, base=merged.merge)
    title = f"Revert {ticket}? {why}".strip()
    return RevertRequest(
        ticket=ticket, cause=cause, title=title, detail=detail, by=by, base=merged.merge, commit=undoing
    )
