"""Brings a vault's starter notes up to this release: first as a plan, then as one commit."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from pathlib import Path
from typing import Literal

from shiftline.disk import replace_file
from shiftline.errors import ShiftlineError, suggest
from shiftline.git import Git
from shiftline.upgrade.merging import merge, same_text, saved_like
from shiftline.upgrade.record import first_release, this_release
from shiftline.vault.notes import NoteError, parse, read_note
from shiftline.vault.release import RECORD_NAME, parse_record, was_given
from shiftline.vault.store import Vault

Action = Literal["add", "replace", "merge", "keep", "skip"]


@dataclass(frozen=True)
class NoteChange:
    """What an upgrade does with one file. `keep` leaves it for good, and `skip` until the operator has fixed it.

    `conflicts` has the release's text for each place where the operator's is kept. An empty one is a removal.
    """

    path: str
    action: Action
    reason: str
    before: bytes | None = None
    after: bytes | None = None
    conflicts: list[str] = field(default_factory=list)

    @property
    def diff(self) -> str:
        if self.after is None:
            return ""
        sides = [(side or b"").decode("utf-8-sig", errors="replace").splitlines() for side in (self.before, self.after)]
        return "\n".join(unified_diff(sides[0], sides[1], f"a/{self.path}", f"b/{self.path}", n=2, lineterm=""))


@dataclass(frozen=True)
class Upgrade:
    """`record` is the change to the vault's record of its release, if that needs one."""

    from_release: str
    to_release: str
    changes: list[NoteChange]
    record: NoteChange | None
    applied: bool = False

    @property
    def writes(self) -> list[NoteChange]:
        """The changes that write a file. The record is last, so that an interrupted upgrade can be run again."""
        return [change for change in [*self.changes, self.record] if change and change.after is not None]

    @property
    def skipped(self) -> list[NoteChange]:
        return [change for change in self.changes if change.action == "skip"]


def upgrade(vault: Vault, confirm: Callable[[Upgrade], bool], take: Collection[str] = ()) -> Upgrade:
    plan = plan_upgrade(vault.root, take)
    if not (plan.writes and confirm(plan)):
        return plan
    contents = {change.path: change.after or b"" for change in plan.writes}
    with vault.locked():
        vault.history.wait_until_free()
        if plan_upgrade(vault.root, take) != plan:
            raise ShiftlineError("A file changed after the upgrade was shown, so nothing was written. Run it again.")
        vault.history.prepare(contents, _commit_message(plan))
        try:
            for change in plan.writes:
                _write(vault.root, change)
        finally:
            vault.history.finish()
    return replace(plan, applied=True)


def plan_upgrade(root: Path, take: Collection[str] = ()) -> Upgrade:
    """What an upgrade would do. The notes in `take` get this release's text, whatever the operator did to them."""
    stored = _content(root / RECORD_NAME)
    last, current = first_release() if stored is None else parse_record(stored), this_release()
    if last.is_newer_than(current):
        raise ShiftlineError(
            f"This vault was brought up to Shiftline {last.release}, and this is {current.release}. "
            "Install the newer release."
        )
    for path in take:
        if path not in current.notes:
            raise ShiftlineError(f"{path} is not a starter note. {suggest(path, current.notes)}")
    first = first_release().notes
    changes = []
    for path, text in current.notes.items():
        if path in take:
            change = _taken(root, path, text)
        else:
            change = _note_change(root, path, last.notes.get(path), text, first.get(path))
        changes += [change] if change else []

    # A skipped file keeps its old entry, so that the next upgrade tries it again.
    skipped = {change.path for change in changes if change.action == "skip"}
    notes = {path: text for path, text in current.notes.items() if path not in skipped}
    notes |= {path: text for path, text in last.notes.items() if path in skipped}
    new = current.model_copy(update={"notes": dict(sorted(notes.items()))})
    record = NoteChange(RECORD_NAME, "replace" if stored else "add", "it records the release", stored, new.encoded())
    return Upgrade(last.release, current.release, changes, None if stored and new == last else record)


def why_behind(root: Path) -> Iterator[str]:
    """A warning for `doctor`, if an upgrade has anything to show."""
    try:
        paths = [change.path for change in plan_upgrade(root).changes]
    except (ShiftlineError, OSError) as error:
        yield f"`shiftline upgrade` cannot run: {error}"
        return
    if paths:
        yield f"this release has changes for {', '.join(paths)}. Run `shiftline upgrade` to see them."


def _note_change(root: Path, path: str, base: str | None, release: str, first: str | None) -> NoteChange | None:
    """Plan one note's change. `base` is the text that the vault was last given, and `first` the first release's."""
    if base == release:
        return None
    if not (root / path).exists():
        if base is None and not was_given(Git(root), path):
            return NoteChange(path, "add", "it is new in this release", None, release.encode())
        return NoteChange(path, "keep", "you deleted it, and it stays deleted")
    try:
        ours = read_note(root / path)
        before = ours.source.encode()
        if same_text(ours.source, release):
            return None
        if any(same_text(ours.source, shipped) for shipped in (base, first) if shipped):
            return NoteChange(path, "replace", "you have not edited it", before, saved_like(ours, release).encode())
        if base is None:
            return NoteChange(path, "keep", "a note of yours has the name of this new one", conflicts=[release.strip()])
        merged = merge(parse(base), ours, parse(release))
    except NoteError as error:
        return NoteChange(path, "skip", str(error))
    if merged.text != ours.source:
        return NoteChange(path, "merge", "your edits are kept", before, merged.text.encode(), merged.conflicts)
    if merged.conflicts:
        return NoteChange(path, "keep", "you edited all that this release changes", conflicts=merged.conflicts)
    return None


def _taken(root: Path, path: str, release: str) -> NoteChange | None:
    before = _content(root / path)
    if before is None:
        return NoteChange(path, "add", "you asked for this release's text", None, release.encode())
    if same_text(before.decode(errors="replace"), release):
        return None
    return NoteChange(path, "replace", "you asked for this release's text; git keeps yours", before, release.encode())


def _write(root: Path, change: NoteChange) -> None:
    file = root / change.path
    if not replace_file(file, change.after or b"", unless=lambda: _content(file) != change.before):
        raise ShiftlineError(f"{change.path} changed while it was being written, so the upgrade stopped. Run it again.")


def _commit_message(plan: Upgrade) -> str:
    lines = [f"{change.path}: {change.action} ({change.reason})" for change in plan.changes]
    return "\n".join([f"Upgrade the vault to Shiftline {plan.to_release}", "", *lines])


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None
