"""The operator's comments on lines of a change. They wait with their request, and go back as one rework."""

from shiftline.journal import views
from shiftline.journal.events import Commented
from shiftline.journal.evidence import Finding
from shiftline.journal.store import Journal
from shiftline.journal.views import Request


def comments_on(journal: Journal, request: Request) -> list[Finding]:
    """A request's comments, with those of earlier requests that were replaced before their comments were sent."""
    events, names = journal.events(Commented, ticket=request.ticket), set[str]()
    for earlier in views.requests(journal, ticket=request.ticket or "") if events and request.merge else ():
        names.add(earlier.id)
        if earlier.id == request.id:
            break
        if earlier.merge and earlier.outcome == "done":
            names.clear()
    latest: dict[tuple[str, int, str], Finding] = {}
    for comment in (event.comment for event in events if event.request in names):
        latest[comment.path, comment.line or 0, comment.by] = comment
        if not comment.text:
            # Anybody may withdraw a comment that has no author.
            latest[comment.path, comment.line or 0, ""] = comment
    return [latest[place] for place in sorted(latest) if latest[place].text]
