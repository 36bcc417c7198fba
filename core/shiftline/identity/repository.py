"""Whether `product.repo` still names the repository that a vault's work was built on.

Shared history is not enough to tell, since two clients' repositories can come from the same starter project.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shiftline.config import Config
from shiftline.git import Git
from shiftline.git.repositories import git_folder_of
from shiftline.journal import views
from shiftline.journal.events import Built, Merged, Pushed
from shiftline.journal.identity import ProductSet, first_bases, has_run_on_product
from shiftline.journal.store import Journal
from shiftline.repo.mirror import Mirror
from shiftline.repo.source import is_remote
from shiftline.sandbox.scratch import scratch_folder
from shiftline.secrets import Secrets
from shiftline.trees.making import Trees

_RECENT = 200


def has_work(journal: Journal) -> bool:
    return has_run_on_product(journal) or bool(journal.latest(Pushed))


def is_same_repository(journal: Journal, trees: Trees, was: ProductSet, now: ProductSet) -> bool:
    """Whether `now` is the repository that `was` described. Raises if a new address cannot be read."""
    if _normalised(was.repo) == _normalised(now.repo):
        return _is_still_there(journal, trees.mirror.source.local, was, now)
    with _looking_at(trees.config, trees.secrets, trees.state) as (git, tip, branches):
        built = {event.commit for event in journal.events(Built, last=_RECENT)}
        merges = [event.merge for event in journal.events(Merged, last=_RECENT) if not event.base]
        if built & branches or any(git.resolve(merge) and git.is_ancestor(merge, tip) for merge in merges):
            return True
        base = _last_base(journal)
        holds_base = bool(base and git.is_ancestor(base, tip))
        is_its_upstream = _normalised(was.upstream) == _normalised(now.repo)
        if is_its_upstream or (is_remote(was.repo) and _normalised(now.upstream) == _normalised(was.repo)):
            # One is a clone of the other, and the local one may have commits that its upstream lacks.
            return holds_base or any(map(git.resolve, _roots(trees.mirror)))
        is_gone = not is_remote(was.repo) and not Path(was.repo).exists()
        return is_gone and _may_be_the_same(journal, git, tip, was, now)


def stamp_of_repository(local: Git | None) -> str:
    """A local repository's identity: its inode, which can be reused, and when git created its `description` file."""
    if not (folder := git_folder_of(local.folder) if local else None):
        return ""
    description = folder / "description"
    return f"{folder.stat().st_ino}:{description.stat().st_mtime_ns if description.exists() else 0}"


def _is_still_there(journal: Journal, local: Git | None, was: ProductSet, now: ProductSet) -> bool:
    """Whether the product's folder still holds the same repository. A remote address is always trusted."""
    if local is None or not git_folder_of(local.folder):
        return True
    if any(local.resolve(commit) for commit in _own_commits(journal)):
        return True
    if was.stamp in ("", now.stamp):
        return any(commit and local.resolve(commit) for commit in (was.accepted, _last_base(journal)))
    tip = local.resolve(f"refs/heads/{now.base}")
    return bool(tip and _may_be_the_same(journal, local, tip, was, now))


def _may_be_the_same(journal: Journal, git: Git, tip: str, was: ProductSet, now: ProductSet) -> bool:
    """For a repository with none of the line's commits: whether it may be the old one, moved or cloned again."""
    base = _last_base(journal)
    if not (base and git.is_ancestor(base, tip) and _normalised(was.upstream) == _normalised(now.upstream)):
        return False
    if tip == base or not journal.latest(Built):
        return True
    # Another client's clone of the same starter project has unpushed commits, and shares only the upstream's.
    tip_is_own, base_is_own = (git("rev-list", "-1", commit, "--not", "--remotes") for commit in (tip, base))
    return bool(was.upstream and (base_is_own or not tip_is_own))


def _own_commits(journal: Journal) -> Iterator[str]:
    yield from (event.commit for event in reversed(journal.events(Pushed, last=20)))
    yield from (event.merge for event in reversed(journal.events(Merged, last=20)))


def _last_base(journal: Journal) -> str | None:
    """The base commit that the latest ticket began on. Stacked tickets are skipped."""
    return next((base for base in first_bases(journal, _RECENT) if not views.builder_of(journal, base)), None)


def _roots(mirror: Mirror) -> list[str]:
    return mirror.git.attempt("rev-list", "--max-parents=0", "HEAD").out.split()


@contextmanager
def _looking_at(config: Config, secrets: Secrets, state: Path) -> Iterator[tuple[Git, str, set[str]]]:
    """Yield the product's repository, its base's tip and its branches' tips, without fetching into the mirror."""
    product = config.product
    with scratch_folder(state) as folder:
        trial = Mirror(folder, product, secrets)
        local = trial.source.local
        tip = local.resolve(f"refs/heads/{product.base}") if local and git_folder_of(local.folder) else None
        git, tip = (local, tip) if local and tip else (trial.git, trial.fetch_base())
        trial.git.folder.mkdir(exist_ok=True)
        yield git, tip, set(trial.all_branches().values())


def _normalised(address: str) -> str:
    """The address in a form that is the same for SSH and HTTPS."""
    if not is_remote(address):
        return address.removeprefix("file://")
    scheme, _, rest = address.rpartition("://")
    rest = re.sub(r"^[^/]*@", "", rest if scheme else rest.replace(":", "/", 1))
    return rest.rstrip("/").removesuffix(".git").lower()
