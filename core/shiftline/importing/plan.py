"""An import before anything is written: the files to add, and what becomes of each file that was found."""

import stat
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from shiftline.errors import ShiftlineError
from shiftline.vault.index import is_note_name
from shiftline.vault.notes import Note, read_note
from shiftline.vault.store import Vault

MAX_FILE_BYTES = 5_000_000
_SECRET = "it holds one of your keys, and would be committed"


@dataclass(frozen=True)
class Account:
    """What became of one file. `target` is its place in the vault; `reason` says why it was skipped, or is a remark."""

    path: str
    outcome: Literal["imported", "skipped"]
    kind: str = ""
    id: str | None = None
    target: str | None = None
    reason: str = ""


@dataclass
class ImportPlan:
    vault: Vault
    source: Path
    files: dict[str, bytes] = field(default_factory=dict)
    executables: set[str] = field(default_factory=set)
    accounts: dict[Path, Account] = field(default_factory=dict)

    def add(self, file: Path, kind: str, target: str, content: bytes, name: str | None = None, note: str = "") -> None:
        self.files[target] = content
        self.accounts[file] = Account(self.name_of(file), "imported", kind, name, target, note)

    def remark(self, file: Path, text: str) -> None:
        """Add something that the operator should know about a file that is being imported."""
        if (account := self.accounts[file]).outcome == "imported":
            self.accounts[file] = replace(account, reason=f"{account.reason}; {text}" if account.reason else text)

    def skip(self, file: Path, reason: object) -> None:
        self.accounts[file] = Account(self.name_of(file), "skipped", reason=str(reason))

    def known(self, file: Path, kind: str, target: str, name: str | None = None) -> None:
        self.accounts[file] = Account(self.name_of(file), "skipped", kind, name, target, "already imported")

    def copy(self, file: Path, kind: str, target: str) -> None:
        """Plan to copy a file unchanged, unless its target exists. A script stays executable."""
        try:
            with file.open("rb") as opened:
                content = opened.read(MAX_FILE_BYTES + 1)
            there = (self.vault.root / target).read_bytes() if self.taken(target) and target not in self.files else None
        except OSError as error:
            return self.skip(file, error.strerror)
        if len(content) > MAX_FILE_BYTES:
            return self.skip(file, f"it is over {MAX_FILE_BYTES:,} bytes")
        if self.vault.secrets.found_in(content.decode(errors="replace")):
            return self.skip(file, _SECRET)
        if self.taken(target):
            return self.known(file, kind, target) if there == content else self.skip(file, f"{target} is another file")
        if file.stat().st_mode & stat.S_IXUSR and not is_note_name(file.name):
            self.executables.add(target)
        return self.add(file, kind, target, content)

    def note(self, file: Path) -> Note | None:
        """The file read as a note, or None if it had to be skipped."""
        try:
            note = read_note(file)
        except ShiftlineError as error:
            self.skip(file, error)
            return None
        if self.vault.secrets.found_in(note.source):
            self.skip(file, _SECRET)
            return None
        return note

    def taken(self, target: str) -> bool:
        return target in self.files or (self.vault.root / target).exists()

    def free(self, target: str) -> str:
        path, number = PurePosixPath(target), 1
        while self.taken(target):
            number += 1
            target = str(path.with_stem(f"{path.stem} {number}"))
        return target

    def name_of(self, file: Path) -> str:
        return str(file.relative_to(self.source))
