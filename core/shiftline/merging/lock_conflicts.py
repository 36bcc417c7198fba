"""Settling a conflict between two changes to packages with the package manager, and without a model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from shiftline.ecosystems.common.locks import Lock, Locked
from shiftline.ecosystems.locks import is_same, lock_format, read_lock, steps_between
from shiftline.evidence.kinds.manifests import package_entries
from shiftline.evidence.kinds.packages import is_lock, steps_in
from shiftline.journal.events import LINE, Event, Posted, SetupApproved
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.repo.change import Change
from shiftline.repo.diff import File, read_change
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.files import FileRefused
from shiftline.trees.dependencies import commit_manifests, locked_without_code, setup_for
from shiftline.trees.installing import SetupFailed
from shiftline.trees.making import Trees
from shiftline.trees.package_managers import lock_command, manager_for, only_locks, update_command


@dataclass(frozen=True)
class Relocked:
    """`tree` is the change on the new base. `approval` is for its set-up, if every version in it was approved."""

    tree: str
    approval: SetupApproved | None

    @property
    def events(self) -> list[Event]:
        if not self.approval:
            return []
        text = "its lock file had a conflict, and was rebuilt from versions that were all approved"
        return [self.approval, Posted(ticket=self.approval.ticket, sender=LINE, text=text)]


def relocked(
    journal: Journal, trees: Trees, ticket: str, change: Change, onto: str, cancelled: Callable[[], bool]
) -> Relocked | None:
    """The change on the real base `onto`, if they conflict only in packages and the package manager can settle that."""
    mirror = trees.mirror
    tree, conflicts = change.applied_to(mirror, onto)
    if not any(map(lock_format, conflicts)):
        return None
    files = {file.path: file for file in read_change(mirror.git, change.base, change.head)}
    setup = setup_for(mirror, journal, ticket, change.base)
    approved = [file.path for file in mirror.changes(mirror.real_base(change.base), setup)]
    # The package manager gets the network, so it is given only files that set-up was approved to run on.
    as_approved = {path for path in approved if mirror.git.blob(setup, path) == mirror.git.blob(change.head, path)}
    if not set(conflicts) <= set(files) & as_approved or set(approved) - as_approved:
        return None
    blobs = {path: _starting_point(trees, files[path], onto) for path in conflicts}
    if None in blobs.values():
        return None
    tree = mirror.git.tree_with(tree, blobs)
    start = commit_manifests(mirror, ticket, onto, *mirror.git.files_as_in(tree, approved))
    merged = {file.path: file for file in read_change(mirror.git, onto, start)}
    if not all(is_lock(files[path]) or _edit(merged.get(path)) == _edit(files[path]) for path in conflicts):
        return None
    with ignoring(SetupFailed, FileRefused, doing=f"rebuild the lock files of {ticket}"):
        command = _command(trees, onto, start, [files[path] for path in conflicts])
        locked = locked_without_code(trees, onto, start, command, conflicts, cancelled) if command else start
        written = [file.path for file in mirror.changes(start, locked)]
        sides = [_sides(mirror, path, change, onto, locked) for path in {*conflicts, *written} if lock_format(path)]
        if all(map(lock_format, written)) and all(locks and _keeps_both(*locks) for locks in sides):
            stands = all(locks and _is_approved(*locks[1:]) for locks in sides)
            approval = SetupApproved(ticket=ticket, commit=locked, base=onto) if stands else None
            return Relocked(mirror.git.tree_with(tree, *mirror.git.files_as_in(locked, written)), approval)
    return None


def merged_lines(base: str, ours: str, theirs: str) -> str | None:
    """Both sides' edits of a list with one entry on each line. Unlike in git, edits may be next to each other."""
    lines = _merged(base.splitlines(), ours.splitlines(), theirs.splitlines())
    if lines is None:
        return None
    ending = "\r\n" if "\r\n" in ours else "\n"
    text = "".join(line + ending for line in lines)
    if base.lstrip("\ufeff \r\n").startswith("{"):
        # In JSON, the last entry of an object has no comma, and every other has one.
        text = re.sub(r'",?(?=\r?\n\s*(["}]))', lambda found: '"' if found[1] == "}" else '",', text)
    return text


def _merged(base: list[str], ours: list[str], theirs: list[str]) -> list[str] | None:
    edits: dict[tuple[int, int], list[str]] = {}
    for side in (ours, theirs):
        old, edited = ([line.rstrip(", ") for line in lines] for lines in (base, side))
        for tag, start, stop, first, last in SequenceMatcher(None, old, edited, autojunk=False).get_opcodes():
            if tag != "equal":
                new = side[first:last]
                joined = _joined(edits.get((start, stop), new), new, are_added=start == stop)
                if joined is None:
                    return None
                edits[start, stop] = joined
    lines, done = [], 0
    for (start, stop), new in sorted(edits.items()):
        if start < done:
            return None
        lines += [*base[done:start], *new]
        done = stop
    return [*lines, *base[done:]]


def _joined(ours: list[str], theirs: list[str], *, are_added: bool) -> list[str] | None:
    """The lines that both sides put in one place. Both may have spread the same list over several lines."""
    if ours == theirs:
        return ours
    if ours[2:] and theirs[2:] and (ours[0], ours[-1]) == (theirs[0], theirs[-1]) and not are_added:
        return _merged([line for line in ours if line in theirs], ours, theirs)
    return [line for side in sorted([ours, theirs]) for line in side] if are_added else None


def _starting_point(trees: Trees, file: File, onto: str) -> str | None:
    """The blob that the package manager is given for a conflicting file, or None if it cannot be settled."""
    config, mirror, path = trees.config, trees.mirror, file.path
    ours = mirror.text(onto, path, "surrogateescape")
    if ours is None or file.remarks or not (file.old and file.new):
        return None
    base, theirs = ((side.content or b"").decode(errors="surrogateescape") for side in file.sides)
    if not only_locks(path):
        text = merged_lines(base, ours, theirs)
    elif manager := manager_for(config, mirror, onto, path):
        # The whole file is one conflict, since a side of git's own hunks need not be a file that the tool can read.
        marked = f"<<<<<<< ours\n{ours}\n||||||| base\n{base}\n=======\n{theirs}\n>>>>>>> theirs\n"
        text = marked if manager.settles_conflicts else ours
    else:
        text = None
    return None if text is None else mirror.git.store(text)


def _command(trees: Trees, onto: str, start: str, conflicts: Sequence[File]) -> str:
    """Bring the lock files up to date, and then ask for the versions that the change had."""
    commands = [lock_command(trees.config, trees.mirror, onto, start, with_lock_files=True)]
    for file in (file for file in conflicts if only_locks(file.path)):
        manager = manager_for(trees.config, trees.mirror, onto, file.path)
        if manager and not manager.settles_conflicts:
            commands.append(update_command(trees.config, trees.mirror, onto, file.path, steps_in(file)))
    return " && ".join(filter(None, commands))


def _edit(file: File | None) -> object:
    """What a change removes from a manifest and adds to it. An edit that cannot be read equals no other."""
    entries = package_entries(file) if file else None
    return (set(entries[0]) - set(entries[1]), set(entries[1]) - set(entries[0])) if entries else object()


def _sides(mirror: Mirror, path: str, change: Change, onto: str, locked: str) -> tuple[Lock, Lock, Lock, Lock] | None:
    commits = (change.base, onto, change.head, locked)
    old, ours, theirs, merged = (read_lock(path, mirror.git.read(f"{commit}:{path}")) for commit in commits)
    return (old, ours, theirs, merged) if old and ours and theirs and merged else None


def _keeps_both(old: Lock, ours: Lock, theirs: Lock, merged: Lock) -> bool:
    """Whether no update of either side was lost. They must agree on a package that both depend on directly."""
    wanted = [[new for _, new in steps_between(old, side) if new] for side in (ours, theirs)]
    direct = [{new.name: new.version for new in side if not new.indirect} for side in wanted]
    if any(direct[0].get(name, version) != version for name, version in direct[1].items()):
        return False
    return all(
        any(
            package.name == new.name and (new.indirect or not package.indirect) and package not in old.packages
            for package in merged.packages
        )
        for side in wanted
        for new in side
    )


def _is_approved(ours: Lock, theirs: Lock, merged: Lock) -> bool:
    known: dict[str, list[Locked]] = {}
    for package in (*ours.packages, *theirs.packages):
        known.setdefault(package.name, []).append(package._replace(terms=""))
    return all(any(is_same(one, new._replace(terms="")) for one in known.get(new.name, ())) for new in merged.packages)
