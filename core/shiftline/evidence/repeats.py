"""Whether a change is one that the operator has rejected before."""

from shiftline.git import GitError
from shiftline.journal import views
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.log import ignoring
from shiftline.repo.change import Change
from shiftline.repo.diff import read_change
from shiftline.repo.mirror import Mirror


def rejected_as(journal: Journal, mirror: Mirror, ticket: str, change: Change) -> Request | None:
    """The ticket's latest rejected request that made the same edits, on this base or another."""
    for request in reversed(views.merge_requests(journal, ticket=ticket)):
        if request.verdict == "rejected" and request.merge:
            with ignoring(GitError, doing=f"read the change of {request.id}"):
                if _edits(mirror, Change(request.merge.evidence.base, request.merge.commit)) == _edits(mirror, change):
                    return request
    return None


def _edits(mirror: Mirror, change: Change) -> list[object]:
    """The change's edits without line numbers, each with the line before it, so that a rebase leaves them equal."""
    edits: list[object] = []
    for file in read_change(mirror.git, change.base, change.head):
        edits.append((file.paths, file.new and (file.new.mode, file.new.oid if file.binary else "")))
        for rows in (hunk.rows for hunk in file.hunks):
            pairs = zip(rows, (*rows[1:], None), strict=False)
            edits += [(row.sign, row.text) for row, after in pairs if row.sign != " " or (after and after.sign != " ")]
    return edits
