"""The operator's edit of a waiting change, until they send it to be checked.

A draft is a commit in the mirror that the journal names, so it outlives the room and the request. Each version is also
written to a patch file, which stays when the draft is discarded.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from shiftline.errors import ShiftlineError
from shiftline.git.objects import LINK, SUBMODULE
from shiftline.journal import views
from shiftline.journal.edits import Drafted
from shiftline.journal.store import Journal
from shiftline.repo.change import Change
from shiftline.repo.diff import File, Hunk, read_change
from shiftline.repo.mirror import Mirror

# In the vault's private folder.
EDITS_FOLDER = "edits"
# Beside the folder of an editor's copy, one with this suffix holds the file as it was opened.
_AS_OPENED = ".opened"


def refuse_with_stray_copy(folder: Path, ticket: str) -> None:
    """Raises if a file was saved in an editor and never joined the draft, as when the connection dropped."""
    for original in folder.glob(f"{ticket}-*{_AS_OPENED}/*"):
        copy = original.parent.with_suffix("") / original.name
        if copy.is_file() and copy.read_bytes() != original.read_bytes():
            raise ShiftlineError(
                f"You saved {copy.name} in an editor, and that is not in {ticket} yet. "
                f"Edit the file again to take it in, or delete {copy}."
            )


@dataclass(frozen=True)
class DraftEdit:
    """An edit that is not sent yet. `tree` is the change with it, and `files` are what the edit alters.

    If the change has been reworked where the edit was, `conflicts` names those files and `tree` lacks the edit.
    """

    tree: str
    files: list[File]
    patch_file: Path
    conflicts: list[str]


@dataclass(frozen=True)
class Drafting:
    """Reads and extends the draft on a ticket's `change`. `folder` holds its patches and the editor's files."""

    journal: Journal
    mirror: Mirror
    ticket: str
    change: Change
    folder: Path

    def current(self) -> DraftEdit | None:
        """The draft, if there is one. One that was made on an earlier version is moved onto this one."""
        if not (drafted := views.draft(self.journal, self.ticket)):
            return None
        git, head, patch_file = self.mirror.git, self.change.head, self._patch_file(drafted.commit)
        if not git.resolve(drafted.commit):
            return DraftEdit(self._tree_of(head), [], patch_file, ["a commit that is not on this machine"])
        tree, conflicts = Change(drafted.on, drafted.commit).applied_to(self.mirror, head)
        if conflicts:
            return DraftEdit(self._tree_of(head), read_change(git, drafted.on, drafted.commit), patch_file, conflicts)
        return DraftEdit(tree, read_change(git, head, tree), patch_file, [])

    def copy_for_editor(self, path: str) -> Path:
        """Write a file of the change for an editor. A copy that was saved and never taken in is used as it is."""
        tree = self._tree()
        mode, _, blob = self.mirror.listing(tree).get(path, "- - -").split()
        if blob == "-":
            raise ShiftlineError(f"The change has no file {path}. To bring a deleted file back, drop its deletion.")
        content = self.mirror.git.read(blob) if mode not in (LINK, SUBMODULE) else None
        if content is None or b"\0" in content or self.mirror.git.with_attribute(tree, [path], "filter", "lfs"):
            raise ShiftlineError(f"{path} is not a plain text file, so it cannot be edited here.")
        copy = self._copy_of(path, blob)
        for file in (copy, copy.parent.with_suffix(_AS_OPENED) / copy.name):
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                file.write_bytes(content)
        return copy

    def take_copy(self, path: str, copy: Path) -> None:
        """Add what was saved in a file from `copy_for_editor` to the draft."""
        git = self.mirror.git
        try:
            tree = self._tree()
            if copy != self._copy_of(path, git.blob(tree, path) or ""):
                raise ShiftlineError(f"{path} was changed elsewhere while you edited it.")
            self._save(git.tree_with(tree, {path: git.store(copy.read_bytes())}), tree)
        except (ShiftlineError, OSError) as error:
            raise ShiftlineError(f"{error} Your version is in {copy}.") from None
        copy.unlink()

    def drop(self, file: File, hunk: Hunk | None) -> None:
        """Undo a hunk of a file as the diff showed it, or without one the whole file."""
        git, tree = self.mirror.git, self._tree()
        entry = self.mirror.listing(tree).get(file.path)
        if (entry.split()[2] if entry else None) != (file.new.oid if file.new else None):
            raise ShiftlineError(f"{file.path} has changed since it was shown. Look at it again.")
        if hunk and any(side.lfs for side in file.sides):
            raise ShiftlineError(f"{file.path} is in Git LFS, so only its whole change can be dropped.")
        if hunk and (content := file.without(hunk)) is not None:
            self._save(git.tree_with(tree, {file.path: git.store(content)}), tree)
            return
        blobs: dict[str, str | None] = {file.path: None} | ({file.old.path: file.old.oid} if file.old else {})
        self._save(git.tree_with(tree, blobs, {file.old.path: file.old.mode} if file.old else {}), tree)

    def end(self) -> None:
        self.journal.append(Drafted(ticket=self.ticket))

    def _tree(self) -> str:
        """The tree that a further edit starts from."""
        draft = self.current()
        if draft and draft.conflicts:
            raise ShiftlineError("Your earlier edit no longer fits this change. Discard it first.")
        return draft.tree if draft else self._tree_of(self.change.head)

    def _save(self, tree: str, before: str) -> None:
        mirror, head = self.mirror, self.change.head
        if tree == before:
            return
        if tree == self._tree_of(head):
            self.end()
            return
        if not mirror.changes(self.change.base, tree):
            raise ShiftlineError("That would leave nothing of the change. Reject it instead.")
        commit = mirror.commit(tree, [head], "A draft")
        mirror.pin(commit)
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        patch = mirror.git.attempt("diff-tree", "--patch", "--binary", "--no-textconv", head, commit).raw
        self._patch_file(commit).write_bytes(patch)
        self.journal.append(Drafted(ticket=self.ticket, on=head, commit=commit))

    def _tree_of(self, commit: str) -> str:
        return self.mirror.git("rev-parse", f"{commit}^{{tree}}")

    def _patch_file(self, commit: str) -> Path:
        return self.folder / f"{self.ticket}-{commit[:7]}.patch"

    def _copy_of(self, path: str, blob: str) -> Path:
        """The copy keeps the file's name for the editor's sake. Its folder stands for the version that was opened."""
        version = hashlib.sha256(f"{blob} {path}".encode(errors="surrogateescape")).hexdigest()[:10]
        return self.folder / f"{self.ticket}-{version}" / PurePosixPath(path).name
