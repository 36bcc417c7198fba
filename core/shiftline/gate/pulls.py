"""A merge request as a pull request: its text, and merging exactly its head there."""

import time

from shiftline.boundary.mirror import branch_of
from shiftline.boundary.trees import Trees
from shiftline.errors import ShiftlineError
from shiftline.evidence.secrets import masked
from shiftline.forge.forges import Forge, Remark
from shiftline.forge.rest import Declined
from shiftline.gate.rules import deciding_rule
from shiftline.journal import views
from shiftline.journal.events import IssueTaken, PullSeen, Pushed
from shiftline.journal.evidence import Evidence
from shiftline.journal.store import Journal
from shiftline.journal.views import Request

_MOST_CHARS = 50_000


def offer(journal: Journal, forge: Forge, request: Request, evidence: Evidence) -> PullSeen:
    """Open the pull request, or bring the ticket's open one up to date."""
    if seen := views.pull_of(journal, request):
        return seen
    ticket, earlier = request.ticket or "", journal.latest(PullSeen, request.ticket)
    issue = journal.latest(IssueTaken, ticket)
    # Gitea closes an issue that is named by its number, and not by its address.
    number = issue.url.partition(f"/{forge.settings.repo}/issues/")[2] if issue and not evidence.remaining else ""
    body = _description(request, evidence) + f"\nCloses #{number}\n" * number.isdecimal()
    pull = forge.offer(branch_of(ticket), evidence.into, inert(f"{ticket}: {request.asks.title}")[:250], body)
    heard = earlier.heard if earlier and earlier.number == pull.number else []
    journal.append(
        seen := PullSeen(
            ticket=ticket, request=request.id, number=pull.number, url=pull.url, heard=heard, offered=time.time()
        )
    )
    return seen


def merge_there(
    journal: Journal, trees: Trees, forge: Forge, request: Request, evidence: Evidence, message: str
) -> str:
    """The commit that the forge made. Its branch protection has the last word."""
    mirror, ticket, commit = trees.mirror, request.ticket or "", request.asks.commit or ""
    if (theirs := mirror.fetch_branch(ticket)) != commit:
        mirror.push(commit, branch_of(ticket), expected=theirs)
        journal.append(Pushed(ticket=ticket, commit=commit))
    seen, (title, _, trailers) = offer(journal, forge, request, evidence), message.partition("\n\n")
    if (base := forge.pull(seen.number).base) != trees.config.product.base:
        raise ShiftlineError(f"Not merged: its pull request now leads into {base}. See {seen.url}")
    if deciding_rule(journal, request) and (
        set(forge.checks(commit).values()) - {"passed"} or of_writers(forge, unheard(forge, seen))
    ):
        raise ShiftlineError(f"Not merged by rule: a check or a remark has come since. See {seen.url}")
    try:
        merge = forge.merge(seen.number, commit, trees.config.product.merge, inert(title), trailers)
    except Declined as refusal:
        raise ShiftlineError(f"Not merged: {refusal} See {seen.url}") from None
    if merge is None:
        journal.append(seen.model_copy(update={"queued": True}))
        raise ShiftlineError(f"Not merged yet: the forge has queued it. {ticket} is done once it lands there.")
    return merge


def unheard(forge: Forge, seen: PullSeen) -> list[Remark]:
    return [remark for remark in forge.remarks(seen.number) if remark.id not in seen.heard]


def of_writers(forge: Forge, remarks: list[Remark]) -> list[Remark]:
    """Agents take these for the operator's words, so only those count who may write to the product."""
    writers = {login for login in {remark.author for remark in remarks} if login and forge.may_write(login)}
    return [remark for remark in remarks if remark.author in writers]


def close(journal: Journal, forge: Forge, seen: PullSeen) -> None:
    """This also takes it out of a merge queue."""
    if forge.pull(seen.number).open:
        forge.close(seen.number)
    journal.append(seen.model_copy(update={"closed": True}))


def inert(text: str) -> str:
    """A title may be anybody's text. On a forge it must call nobody and close nothing."""
    return text.replace("@", "@\u200b").replace("#", "#\u200b").replace("://", ":\u200b//")


def _description(request: Request, evidence: Evidence) -> str:
    proof, undone = evidence.proof, [mark for mark in evidence.marks if mark.needs_eyes]
    red = {result.command for result in proof.on_base if not result.passed} if proof else set()
    sections = {
        "Why": evidence.why.splitlines(),
        "Checks": [
            f"passed{', and fails without the change' * (one.command in red)}: {one.name}" for one in evidence.checks
        ],
        "Review": [evidence.review, *map(str, evidence.findings)],
        "Flags": [f"{flag.name}{' (expected)' * flag.expected} {flag}" for flag in evidence.reasons] or ["none"],
        "Read first": [
            f"{mark.path}:{mark.line} {', '.join(mark.doubts) or 'no check depends on it'}" for mark in undone
        ],
        "Live": [one.text for one in evidence.live],
        "The developer says": evidence.summary.splitlines(),
    }
    # Indented, so that all of it is shown as text.
    parts = (
        f"**{name}**\n\n" + "".join(f"    {row}\n" for line in lines for row in line.splitlines())
        for name, lines in sections.items()
        if lines
    )
    text = f"What Shiftline saw of {request.asks.commit} on clean checkouts. It waits as {request.id}.\n\n" + "\n".join(
        parts
    )
    return inert(masked(text))[:_MOST_CHARS]
