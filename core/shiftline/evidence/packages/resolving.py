"""Finding out which versions a change to manifests would install, before it is approved.

The package manager then has the network, so it is given nothing but names and versions of packages in the product's
registries, and is set to run no package's code.
"""

import posixpath
import re
from collections.abc import Callable, Sequence

from shiftline.ecosystems import LOCK_FILES
from shiftline.evidence.kinds.manifests import package_entries, without_versions
from shiftline.evidence.kinds.packages import changes_packages, is_lock, package_report, steps_in
from shiftline.evidence.packages.vetting import vetted
from shiftline.journal.packages import PackageReport, Resolution
from shiftline.repo.diff import File, read_change
from shiftline.sandbox.files import FileRefused
from shiftline.trees.dependencies import commit_manifests, locked_without_code
from shiftline.trees.installing import SetupFailed
from shiftline.trees.making import Trees
from shiftline.trees.package_managers import lock_command, manager_for, update_command
from shiftline.trees.registries import last_words
from shiftline.vault.tickets import Ticket

_ONLY_AFTER = "its versions are known only once the command has run"


class NotResolved(Exception):
    """The message says why the versions cannot be known before an approval."""


def resolution_of(
    trees: Trees,
    ticket: Ticket,
    base: str,
    approved: str,
    commit: str,
    cancelled: Callable[[], bool],
    *,
    adding: str = "",
    manifests: Sequence[str] = (),
) -> Resolution:
    """What approving `commit` would install. `approved` is `base` with the ticket's packages so far.

    `adding` is a command of the line's that edits `manifests`. Without it, the lock files are only brought up to date.
    """
    mirror = trees.mirror
    try:
        locked = resolve(trees, approved, commit, cancelled, adding, manifests)
    except NotResolved as error:
        return unresolved(trees, base, commit, str(error))
    files = read_change(mirror.git, base, locked)
    report = vetted(trees, approved, files, cancelled)
    paths = [file.path for file in files]
    if others := [file.path for file in files if not changes_packages(file)]:
        report = report if report.obstacles() else report.with_doubt(f"set-up would also read the changed {others[0]}")
    return Resolution(commit=locked, report=report, paths=paths, labels=list(ticket.card.labels), source=ticket.source)


def unresolved(trees: Trees, base: str, commit: str, reason: str = _ONLY_AFTER) -> Resolution:
    """Only what the lock files of `commit` say."""
    report = package_report(read_change(trees.mirror.git, base, commit))
    return Resolution(report=PackageReport(changes=report.changes, doubts=[reason]))


def resolve(
    trees: Trees,
    approved: str,
    commit: str,
    cancelled: Callable[[], bool],
    adding: str = "",
    manifests: Sequence[str] = (),
) -> str:
    """`commit`, which differs from `approved` only in manifests, with the lock files that their tools make of it.

    A lock file that `commit` edits could name any address, so no tool reads it. The tool starts from the approved one,
    is asked for the same versions, and must arrive at the same packages.
    """
    config, mirror = trees.config, trees.mirror
    files = read_change(mirror.git, approved, commit)
    edited = [file for file in files if is_lock(file) and posixpath.basename(file.path) in LOCK_FILES]
    commands = [adding, lock_command(config, mirror, approved, commit, with_lock_files=True)]
    if not (any(commands) or edited):
        return commit
    if doubts := package_report([file for file in files if is_lock(file)]).obstacles():
        raise NotResolved(f"{_ONLY_AFTER}, as {doubts[0]}")
    for file in (file for file in files if not is_lock(file)):
        manager = manager_for(config, mirror, approved, file.path)
        if not (manager and _names_only_packages(file, manager.entry)):
            raise NotResolved(f"{_ONLY_AFTER}, as {file.path} changes more than names and versions")
    start = commit
    if edited:
        as_approved = mirror.git.files_as_in(approved, [file.path for file in edited])
        start = commit_manifests(mirror, "unlocked", commit, *as_approved)
        commands += [update_command(config, mirror, approved, file.path, steps_in(file)) for file in edited]
    paths = [*manifests, *(file.path for file in files)]
    try:
        locked = locked_without_code(trees, approved, start, " && ".join(filter(None, commands)), paths, cancelled)
    except (SetupFailed, FileRefused) as error:
        cause = last_words(getattr(error, "detail", "")) or str(error)
        raise NotResolved(f"its versions could not be resolved beforehand: {cause}") from None
    for file in read_change(mirror.git, commit, locked):
        if file.path in (one.path for one in edited) and changes_packages(file):
            raise NotResolved(f"{file.path} is not what its tool makes of the manifest")
    return locked


def _names_only_packages(file: File, pattern: str) -> bool:
    entries = package_entries(file)
    if not (entries and pattern):
        return False
    before, after = ([one for one in side if not re.fullmatch(pattern, without_versions(one))] for side in entries)
    return before == after
