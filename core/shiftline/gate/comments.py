"""The operator's comments on lines of a change. They wait with their request, and go back as one rework."""

from shiftline.journal.events import Commented
from shiftline.journal.evidence import Finding
from shiftline.journal.store import Journal
from shiftline.journal.views import Request


def comments_on(journal: Journal, request: Request) -> list[Finding]:
    made = [one.comment for one in journal.events(Commented, ticket=request.ticket) if one.request == request.id]
    latest = {(comment.path, comment.line or 0): comment for comment in made}
    return [latest[place] for place in sorted(latest) if latest[place].text]


def with_comments(journal: Journal, request: Request, reason: str) -> str:
    return "\n".join([reason.strip(), *map(str, comments_on(journal, request))]).strip()
