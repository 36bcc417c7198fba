"""Checking each updated package against its registry: its age, its files and its install script."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from shiftline.amounts import count
from shiftline.ecosystems.common.locks import Locked
from shiftline.ecosystems.common.registries import Release
from shiftline.ecosystems.locks import lock_format, numbers, read_lock
from shiftline.evidence.kinds.packages import as_change, is_lock, package_report, steps_in, unvetted
from shiftline.journal.packages import PackageChange, PackageReport
from shiftline.log import ignoring
from shiftline.repo.diff import File
from shiftline.repo.mirror import Mirror
from shiftline.trees.making import Trees
from shiftline.trees.registries import Asking, NoAnswer

LEAST_DAYS = 7
_MOST_PACKAGES = 200


def vetted(trees: Trees, approved: str, files: Sequence[File], cancelled: Callable[[], bool]) -> PackageReport:
    """The report on these changed files. The registries are asked from `approved`, a commit that set-up may run on.

    They are asked only if the diff raises no doubt, so no name or address of the change's own reaches the network.
    """
    report = package_report(files)
    if report.obstacles() or not report.changes:
        return report
    if doubts := list(unvetted(files)):
        return PackageReport(changes=report.changes, doubts=doubts)
    if report.changes[_MOST_PACKAGES:]:
        return PackageReport(changes=report.changes, doubts=[f"over {_MOST_PACKAGES} packages are not looked up"])
    mirror = trees.mirror
    locks = {file.path: file.new.oid for file in files if file.new and is_lock(file)}
    commit = mirror.commit(mirror.git.tree_with(approved, locks), [approved], "Lock files")
    with trees.laid_out(commit, approved, cancelled) as tree:
        asking = Asking(trees, tree, cancelled)
        try:
            changes, doubts = _ask(asking, commit, files)
        except NoAnswer as error:
            return PackageReport(changes=report.changes, doubts=[f"the packages could not be looked up: {error}"])
    return PackageReport(changes=changes, doubts=doubts)


def doubt_about(old: Locked, new: Locked, releases: Mapping[str, Release]) -> str:
    """Why the registry's `releases` do not confirm a small step from `old` to `new`. Empty if they do."""
    before, after = (release_of(package.version, releases) for package in (old, new))
    if not (before and after):
        return "is not in the registry" if before else "has an old version that the registry does not have"
    if not (new.checksums <= after.checksums and new.addresses <= after.addresses):
        return "is locked to a file that the registry does not have"
    if (before.sources and not after.sources <= before.sources) or (
        old.source != new.source and old.source not in after.sources
    ):
        return "is in a registry that the old version is not from"
    if not (new.checksums or not new.source or new.source in after.sources):
        return "is from another registry than the configured one"
    if after.withdrawn:
        return "is withdrawn or deprecated"
    if after.runs_code is None:
        return "may have an install script"
    if after.runs_code or (after.built and new.checksums and not new.checksums & after.built):
        return "runs its own code when it is installed"
    days = age_in_days(after)
    if days is None:
        return "has no date in the registry"
    return f"is only {count(days, 'day')} old" if days < LEAST_DAYS else ""


def release_of(version: str, releases: Mapping[str, Release]) -> Release | None:
    """The release of this version. Some registries take 5.2 and 5.2.0 for the same."""
    same = (release for other, release in releases.items() if numbers(version) and numbers(other) == numbers(version))
    return releases.get(version) or next(same, None)


def age_in_days(release: Release) -> int | None:
    with ignoring(ValueError, TypeError, doing="read a release's date"):
        moment = datetime.fromisoformat(release.published)
        # A registry that does not know a date may give the start of the epoch.
        if moment.year > 1980:
            return max(0, int(time.time() - moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) // 86_400)
    return None


def _ask(asking: Asking, commit: str, files: Sequence[File]) -> tuple[list[PackageChange], list[str]]:
    changes: list[PackageChange] = []
    doubts: list[str] = []
    for file in files:
        form, steps = lock_format(file.path), steps_in(file)
        if not (form and form.registry and steps):
            continue
        confirmed: dict[str, Release] = {}
        for step in steps:
            assert step.old and step.new
            releases = asking.releases(form.registry(), file.path, step.new)
            release = release_of(step.new.version, releases) or Release()
            found = {"doubt": doubt_about(step.old, step.new, releases), "days_old": age_in_days(release)}
            changes.append(as_change(file.path, step).model_copy(update=found))
            confirmed[step.new.name] = release
        if form.dry_run and not any(change.doubt for change in changes):
            chosen = asking.would_install(form.dry_run(), file.path)
            doubts += _beyond_the_file(asking.trees.mirror, commit, file.path, chosen, confirmed)
    return changes, doubts


def _beyond_the_file(
    mirror: Mirror, commit: str, path: str, chosen: Sequence[Locked], confirmed: Mapping[str, Release]
) -> Iterator[str]:
    """Doubts about what an install of `path` would choose. It may include other files of its format."""
    alike = [other for other in mirror.listing(commit) if lock_format(other) is lock_format(path)]
    locks = [read_lock(other, mirror.git.read(f"{commit}:{other}")) for other in alike]
    pinned = {(one.name, numbers(one.version) or one.version) for lock in locks if lock for one in lock.packages}
    if loose := [one.name for one in chosen if (one.name, numbers(one.version) or one.version) not in pinned]:
        yield f"{path} does not pin {', '.join(loose[:5])}, whose version may change too"
    for package in chosen:
        if package.name in confirmed and not package.checksums <= confirmed[package.name].built:
            yield f"{package.name} would be installed from a file that the registry does not have"
