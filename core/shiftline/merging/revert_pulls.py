"""A revert as a pull request, for a base that the forge protects."""

import time

from shiftline.forge.forges import ForgeClient
from shiftline.journal import views
from shiftline.journal.events import PullSeen
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.merging.pull_requests import as_text, inert, merge_offered
from shiftline.repo.mirror import Mirror


def revert_there(journal: Journal, mirror: Mirror, forge: ForgeClient, request: Request, commit: str) -> str:
    """Returns the forge's commit. A second approval reuses the pull request, so that its checks and reviews count."""
    title, _, message = mirror.git("log", "-1", "--format=%B", commit).partition("\n\n")
    seen = views.pull_of(journal, request)
    if seen is None or seen.closed:
        branch = branch_of_revert(request, commit)
        mirror.push(commit, branch, expected=None)
        pull = forge.offer(branch, mirror.product.base, inert(title)[:250], as_text(message))
        seen = PullSeen(
            ticket=request.ticket,
            request=request.id,
            number=pull.number,
            url=pull.url,
            base=mirror.product.base,
            commit=commit,
            offered=time.time(),
        )
        journal.append(seen)
    return merge_offered(journal, forge, seen, mirror.product, title, message)


def branch_of_revert(request: Request, commit: str) -> str:
    return f"shiftline-revert/{request.ticket}-{commit[:7]}"
