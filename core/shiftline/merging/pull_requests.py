"""A merge or a revert as a pull request: its text, and merging exactly its head there."""

import time

from shiftline.config import Config
from shiftline.config.sources import FORGE
from shiftline.errors import ShiftlineError
from shiftline.evidence import summary
from shiftline.evidence.flags.secret_patterns import masked
from shiftline.forge.forges import MERGE_SECONDS, POLL_SECONDS, ForgeClient, Pull, Remark, forge_for
from shiftline.forge.rest import Declined
from shiftline.journal import views
from shiftline.journal.events import IssueTaken, PullSeen, Pushed
from shiftline.journal.evidence import Finding
from shiftline.journal.merge_payload import MergePayload
from shiftline.journal.results.develop import Work
from shiftline.journal.results.evidence import ResultCopy
from shiftline.journal.results.migration import Migrated
from shiftline.journal.results.review import Reviewed
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.log import log
from shiftline.merging.forge_checks import AWAITS_CHECKS, checks_of
from shiftline.merging.stacks import current_change
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.locks import named_lock
from shiftline.secrets import Secrets
from shiftline.vault.tickets import Card

_MOST_CHARS = 50_000


class Behind(ShiftlineError):
    """The forge merges only a branch that holds the base's latest commit."""


class _BaseMoved(Exception):
    pass


def offer(journal: Journal, mirror: Mirror, forge: ForgeClient, request: Request) -> PullSeen:
    """Open the pull request, or bring the ticket's open one up to date.

    A stacked change leads into its parent's branch, until it has been carried onto the base.
    """
    # A landing and the forge's watcher may both come here, and a forge can open two pull requests for one branch.
    with named_lock(mirror.state, f"pull-request-{request.ticket}"):
        return _offer(journal, mirror, forge, request)


def _offer(journal: Journal, mirror: Mirror, forge: ForgeClient, request: Request) -> PullSeen:
    assert request.merge
    change, evidence = current_change(journal, request), request.merge.evidence
    names = mirror.names
    base = names.of(change.parent) if change.parent else evidence.into
    seen = views.pull_of(journal, request)
    is_current = seen and (seen.commit == change.head or not _is_pushed(journal, request.ticket, change.head))
    if seen and is_current and not seen.closed:
        return seen
    ticket = request.ticket or ""
    earlier = journal.latest(PullSeen, request.ticket)
    if earlier and not earlier.closed and earlier.base != base:
        pull = forge.pull(earlier.number)
        if seen and not pull.open:
            return seen
        if pull.open and pull.base == earlier.base:
            forge.retarget(earlier.number, base)
    if not earlier or earlier.closed:
        _retarget_unrecorded(journal, mirror, forge, ticket, base)
    issue = journal.latest(IssueTaken, ticket)
    # Gitea closes an issue only if it is named by number, not by URL.
    closes_it = issue and issue.source == FORGE and not evidence.result(Work).remaining
    number = forge.issue_number(issue.url) if issue and closes_it else None
    body = _description(request.merge) + (f"\nCloses #{number}\n" if number else "")
    card = Card(request.merge.path, ticket, request.asks.title, labels=tuple(evidence.labels))
    pull = forge.offer(names.of(ticket), base, inert(mirror.commits.subject(card))[:250], body)
    heard = earlier.heard if earlier and earlier.number == pull.number else []
    return _record_offer(journal, request, pull, base, change.head, heard)


def _retarget_unrecorded(journal: Journal, mirror: Mirror, forge: ForgeClient, ticket: str, base: str) -> None:
    """The forge may have opened a pull request into a former parent's branch, with its reply lost in a crash."""
    merges = (request.merge for request in views.merge_requests(journal, ticket=ticket))
    parents = {mirror.names.of(merge.evidence.stacked_on) for merge in merges if merge and merge.evidence.stacked_on}
    for parent in parents - {base}:
        if pull := forge.find(mirror.names.of(ticket), parent):
            forge.retarget(pull.number, base)


def _record_offer(journal: Journal, request: Request, pull: Pull, base: str, commit: str, heard: list[str]) -> PullSeen:
    seen = PullSeen(
        ticket=request.ticket,
        request=request.id,
        number=pull.number,
        url=pull.url,
        base=base,
        commit=commit,
        heard=heard,
        offered=time.time(),
    )
    journal.append(seen)
    return seen


def merge_there(
    journal: Journal, mirror: Mirror, forge: ForgeClient, request: Request, base: str, message: str
) -> str | None:
    """Have the forge merge the request into the commit `base`, as `_merge_offered` does."""
    ticket, commit = request.ticket or "", current_change(journal, request).head
    if (theirs := mirror.claim_branch(ticket)) != commit:
        mirror.push(commit, mirror.names.of(ticket), expected=theirs)
    if not _is_pushed(journal, ticket, commit):
        journal.append(Pushed(ticket=ticket, commit=commit))
    assert request.merge
    seen, (title, _, trailers) = offer(journal, mirror, forge, request), message.partition("\n\n")
    if views.deciding_rule(journal, request):
        checks = checks_of(forge, mirror, commit, request.merge.evidence.branch)
        if "failed" in checks.values() or of_writers(forge, unheard(forge, seen)):
            raise ShiftlineError(f"Not merged by rule: a check or a remark has come since. See {seen.url}")
        # This is usual where the forge demands the latest base, since the change has just been put on that.
        if "pending" in checks.values():
            journal.append(seen.model_copy(update={"checks": checks}))
            raise ShiftlineError(AWAITS_CHECKS)
    return _merge_offered(journal, mirror, forge, seen.model_copy(update={"commit": commit}), base, title, trailers)


def _merge_offered(
    journal: Journal, mirror: Mirror, forge: ForgeClient, seen: PullSeen, base: str, title: str, message: str
) -> str | None:
    """Have the forge merge exactly the head that was offered. Branch protection may refuse.

    Returns the commit that it made, or None if the base is no longer at `base`, on which the change was checked.
    """

    def confirm() -> None:
        if mirror.fetch_base() != base:
            raise _BaseMoved

    if (target := forge.pull(seen.number).base) != mirror.product.base:
        raise ShiftlineError(f"Not merged: its pull request now leads into {target}. See {seen.url}")
    deadline = time.monotonic() + MERGE_SECONDS
    while True:
        try:
            merge = forge.merge(seen.number, seen.commit, mirror.product.merge, inert(title), message, confirm)
            break
        except _BaseMoved:
            log.info("%s moved before %s was merged", mirror.product.base, seen.url)
            return None
        except Declined as refusal:
            if mirror.fetch_base() != base:
                log.info("%s moved as %s was refused: %s", mirror.product.base, seen.url, refusal)
                return None
            error = Behind if forge.refused_as_behind(seen.number, refusal) else ShiftlineError
            # A forge goes on calling a branch behind for a moment after the push that brought it up to date.
            if not (error is Behind and mirror.git.is_ancestor(base, seen.commit) and time.monotonic() < deadline):
                raise error(f"Not merged: {refusal} See {seen.url}") from None
            time.sleep(POLL_SECONDS)
    if merge is None:
        journal.append(seen.model_copy(update={"queued": True}))
        raise ShiftlineError("Not merged yet: the forge has queued it. This request closes once it lands there.")
    return merge


def _is_pushed(journal: Journal, ticket: str | None, commit: str) -> bool:
    pushed = journal.latest(Pushed, ticket)
    return bool(pushed and pushed.commit == commit)


def unheard(forge: ForgeClient, seen: PullSeen) -> list[Remark]:
    return [remark for remark in forge.remarks(seen.number) if remark.id not in seen.heard]


def of_writers(forge: ForgeClient, remarks: list[Remark]) -> list[Remark]:
    """The remarks by people who may write to the product. Agents treat these as the operator's words."""
    writers = {login for login in {remark.author for remark in remarks} if login and forge.may_write(login)}
    return [remark for remark in remarks if remark.author in writers]


def close(journal: Journal, forge: ForgeClient, seen: PullSeen) -> None:
    """Close a pull request, which also takes it out of a merge queue."""
    if forge.pull(seen.number).open:
        forge.close(seen.number)
    journal.append(seen.model_copy(update={"closed": True}))


def leave_merge_queue(journal: Journal, config: Config, secrets: Secrets, request: Request) -> None:
    seen = views.pull_of(journal, request)
    if config.forge and seen and seen.queued:
        close(journal, forge_for(config.forge, secrets), seen)


def inert(text: str) -> str:
    """Make untrusted text safe for a forge, so that it cannot mention a user, close an issue or form a link."""
    return text.replace("@", "@\u200b").replace("#", "#\u200b").replace("://", ":\u200b//")


def _as_text(text: str) -> str:
    """Markdown that shows the text literally."""
    return "".join(f"    {row}\n" for row in inert(masked(text)).splitlines())


def _description(merge: MergePayload) -> str:
    evidence = merge.evidence
    proof, undone = evidence.proof, [mark for mark in evidence.marks if mark.needs_eyes]
    red = {result.command for result in proof.on_base if not result.passed}
    pages = evidence.browsing.pages if evidence.browsing else []
    lists = {
        "Verified": summary.verified(evidence),
        "Fixed": summary.caught_and_fixed(evidence),
        "Not verified": summary.not_verified(evidence),
    }
    migrated = evidence.find(Migrated)
    sections = {
        "Migration": migrated.without_values() if migrated else [],
        "Contested": [
            line
            for result in (evidence.testing.contested if evidence.testing else ())
            for line in (result.test.claim, result.message, result.source, _said("The developer says", result.dispute))
        ],
        "Stack": [f"It was built on {evidence.stacked_on}, which must be merged first."] if evidence.stacked_on else [],
        "Why": evidence.why.splitlines(),
        **{name: [f"{text} ({how})" for text, how in statements] for name, statements in lists.items()},
        "Checks": [
            f"passed{', and fails without the change' if check.command in red else ''}: {check.name}"
            for check in evidence.checks
        ],
        "Pages": [f"{page.title}: {page.summary}" for page in pages],
        "Review": [
            evidence.result(Reviewed).verdict,
            *(f"{review.reviewer}: {review.verdict}" for review in evidence.own_reviews),
            *(line for finding in evidence.findings for line in _finding(finding)),
        ],
        **{
            row.label: ["".join(text for text, _ in line) for line in row.lines]
            for result in evidence.results
            if isinstance(result, ResultCopy)
            for row in result.rows()
        },
        "Flags": [f"{flag.label} {flag}" for flag in evidence.reasons] or ["none"],
        "Read first": [
            f"{mark.path}:{mark.line} {', '.join(mark.doubts) or 'no check depends on it'}" for mark in undone
        ],
        "Live": [seen.text for seen in evidence.live],
        "Models": [f"{agent}: {', then '.join(models)}" for agent, models in evidence.models.items()],
        "The developer says": evidence.result(Work).summary.splitlines(),
    }
    # The lines are indented so that Markdown shows them literally.
    parts = (
        f"**{name}**\n\n" + "".join(f"    {row}\n" for line in lines for row in line.splitlines())
        for name, lines in sections.items()
        if lines
    )
    text = f"What Shiftline saw of {merge.commit} on clean checkouts. It waits as {merge.request}.\n\n" + "\n".join(
        parts
    )
    return inert(masked(text))[:_MOST_CHARS]


def _said(who: str, words: str) -> str:
    return f"{who}: {words}" if words else ""


def _finding(finding: Finding) -> list[str]:
    lines = [f"{finding} ({finding.standing})"]
    if run := finding.reproduction:
        lines += [
            f"$ {run.on_change.command}",
            f"On the base: {run.on_base.output}",
            f"On the change: {run.on_change.output}",
        ]
    return lines


def revert_there(
    journal: Journal, mirror: Mirror, forge: ForgeClient, request: Request, base: str, commit: str
) -> str | None:
    """Land a revert through a pull request, as `_merge_offered` does.

    An open one is reused. If the forge refuses that as behind the base, a new one takes its place.
    """
    title, _, message = mirror.git("log", "-1", "--format=%B", commit).partition("\n\n")
    seen = views.pull_of(journal, request)
    earlier = None if seen is None or seen.closed else seen
    if earlier:
        try:
            return _merge_offered(journal, mirror, forge, earlier, base, title, message)
        except Behind:
            if mirror.git.is_ancestor(base, earlier.commit):
                raise
            log.info("%s is behind %s, so the revert is offered anew", earlier.url, mirror.product.base)
        close(journal, forge, earlier)
    branch = branch_of_revert(request, commit)
    mirror.push(commit, branch, expected=None)
    pull = forge.offer(branch, mirror.product.base, inert(title)[:250], _as_text(message))
    seen = _record_offer(journal, request, pull, mirror.product.base, commit, heard=[])
    return _merge_offered(journal, mirror, forge, seen, base, title, message)


def branch_of_revert(request: Request, commit: str) -> str:
    return f"shiftline-revert/{request.ticket}-{commit[:7]}"
