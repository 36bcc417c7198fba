"""Reads a change from git's objects, so that no attribute, rename, mode, link or NUL byte can hide part of it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.git.objects import LINK, OBJECT_ID, SUBMODULE
from shiftline.repo.comments import code_lines
from shiftline.repo.lfs import Pointer, stored_object
from shiftline.text import readable

MAX_BLOB_BYTES = 20_000_000
MAX_FILES, MAX_BYTES, MAX_LINES = 20_000, 200_000_000, 500_000
_MODES = {"100644": "not executable", "100755": "executable", LINK: "a symbolic link", SUBMODULE: "a submodule"}
_RAW = ("diff-tree", "-r", "--find-renames", "--ignore-submodules=none")
_PATCH = ("--patch", "--unified=3", "--inter-hunk-context=0", "--no-ext-diff", "--no-textconv", "--no-color")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)\n((?:[-+ \\].*\n|\n)*)", re.MULTILINE)
_INDEX = re.compile(r"^index (\w+)\.\.(\w+)", re.MULTILINE)
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
# This matches a name, but not a keyword argument or an attribute.
_NAME = re.compile(r"(?m)^[A-Za-z_]\w+|(?<![.\w])[A-Za-z_]\w+\b(?!=[^=])")
_BINARY_SHARE = 0.1
_KEPT_CHANGES, _KEPT_BYTES = 4, 2_000_000

_recent: dict[tuple[Path, str, str], list["File"]] = {}


@dataclass(frozen=True)
class Version:
    """A file on one side of a change. `content` is None where it is too large to read.

    For a file in Git LFS it is the object's content, which is searched for secrets and not shown line by line.
    """

    path: str
    mode: str
    oid: str
    content: bytes | None
    lfs: bool = False

    @cached_property
    def text(self) -> str:
        return (self.content or b"").decode(errors="replace")

    @cached_property
    def binary(self) -> bool:
        """Whether the file is binary. Unlike in git, one NUL is not enough, as most languages allow it in a comment."""
        if self.content is None or self.lfs:
            return True
        sample = self.text[:200_000]
        return "\0" in sample and len(_NOT_TEXT.findall(sample)) > _BINARY_SHARE * len(sample)

    @cached_property
    def code(self) -> list[str]:
        return [] if self.binary else code_lines(self.path, self.text)


@dataclass(frozen=True)
class DiffRow:
    """A line of a hunk. `old` and `new` are its numbers on each side, or those of the line that follows it there."""

    sign: str
    old: int
    new: int
    text: str


@dataclass(frozen=True)
class Hunk:
    """`old` and `new` are the lines that it covers, counted from 0. One with no rows stands for its whole file."""

    old: range = range(0)
    new: range = range(0)
    heading: str = ""
    rows: tuple[DiffRow, ...] = ()

    @property
    def line(self) -> int:
        """The hunk's first changed line in the new file. This also identifies the hunk within its file."""
        return next((row.new for row in self.rows if row.sign in "+-"), 0)

    @property
    def size(self) -> int:
        return sum(row.sign in "+-" for row in self.rows)


@dataclass(frozen=True)
class File:
    old: Version | None
    new: Version | None
    hunks: tuple[Hunk, ...]

    @property
    def path(self) -> str:
        return self.paths[-1]

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(side.path for side in self.sides))

    @property
    def sides(self) -> list[Version]:
        return [side for side in (self.old, self.new) if side]

    @property
    def binary(self) -> bool:
        return any(side.binary for side in self.sides)

    @property
    def remarks(self) -> list[str]:
        """The changes that the hunks do not show, such as a rename or a new mode."""
        old, new, said = self.old, self.new, []
        if not (old and new):
            kind = self.sides[0].mode
            what = "new" if new else "deleted"
            said.append(what if kind == "100644" else f"{what}, {_MODES.get(kind, kind)}")
        else:
            if old.path != new.path:
                said.append(f"renamed from {old.path}")
            if old.mode != new.mode:
                said.append(f"now {_MODES.get(new.mode, new.mode)}")
        if self.binary:
            sizes = [f"{len(side.content):,} bytes" if side.content is not None else "too large" for side in self.sides]
            said.append(f"{'in Git LFS' if self.sides[-1].lfs else 'binary'}, {' → '.join(sizes)}")
        return said

    def code(self, hunk: Hunk, sign: str) -> list[str]:
        """The lines that a hunk adds (`+`) or removes (`-`), without their comments."""
        side = self.new if sign == "+" else self.old
        numbers = (row.new if sign == "+" else row.old for row in hunk.rows if row.sign == sign)
        return [line for number in numbers if side and (line := side.code[number - 1])]

    def only_comments(self, hunk: Hunk) -> bool:
        """Whether the hunk changes only comments. Context lines count too, since an edit can comment them out."""
        if not (self.old and self.new and hunk.rows):
            return False
        before, after = self.old.code[hunk.old.start : hunk.old.stop], self.new.code[hunk.new.start : hunk.new.stop]
        return list(filter(None, before)) == list(filter(None, after))

    def without(self, *hunks: Hunk) -> bytes | None:
        """The new file's content with these hunks undone. None if it must be restored whole, as when it is new."""
        if not (self.old and self.new and all(hunk.rows for hunk in hunks)) or self.old.mode[:3] != self.new.mode[:3]:
            return None
        before, after = (re.findall(rb"[^\n]*\n|[^\n]+", side.content or b"") for side in (self.old, self.new))
        for hunk in sorted(hunks, key=lambda hunk: -hunk.new.start):
            after[hunk.new.start : hunk.new.stop] = before[hunk.old.start : hunk.old.stop]
        return b"".join(after)

    def widened(self, hunk: Hunk, lines: int) -> Hunk:
        """The hunk with up to that many more unchanged lines on each side, but none that a neighbour would show."""
        if not (lines and self.old and self.new and hunk.rows):
            return hunk
        texts = self.new.text.removesuffix("\n").split("\n")
        stop_before = max((other.new.stop for other in self.hunks if other.new.start < hunk.new.start), default=None)
        next_start = min((other.new.start for other in self.hunks if other.new.start > hunk.new.start), default=None)
        start = min(max(hunk.new.start - lines, 0 if stop_before is None else stop_before + lines), hunk.new.start)
        stop = min(hunk.new.stop + lines, len(texts) if next_start is None else next_start)
        shift_before, shift_after = hunk.old.start - hunk.new.start, hunk.old.stop - hunk.new.stop
        before = (DiffRow(" ", n + 1 + shift_before, n + 1, texts[n]) for n in range(start, hunk.new.start))
        after = (DiffRow(" ", n + 1 + shift_after, n + 1, texts[n]) for n in range(hunk.new.stop, stop))
        old = range(start + shift_before, stop + shift_after)
        return Hunk(old, range(start, stop), hunk.heading, (*before, *hunk.rows, *after))

    def coupled_hunks(self) -> list[tuple[Hunk, ...]]:
        """Hunks that share a name which is new to the file. Undone alone, one of them would only break the others."""
        known, users = set(_NAME.findall("\n".join(self.old.code if self.old else []))), defaultdict(list)
        for hunk in self.hunks:
            for name in dict.fromkeys(_NAME.findall("\n".join(self.code(hunk, "+")))):
                users[name].append(hunk)
        return list(dict.fromkeys(tuple(own) for name, own in users.items() if name not in known and own[1:]))


def refuse_if_too_large(git: Git, base: str, commit: str) -> None:
    """Raise if the change is too large. No file is loaded, since a few bytes in git can expand to gigabytes."""
    pairs = list(_pairs(git.names(*_RAW, "--no-renames", "--raw", "-z", base, commit)))
    if len(pairs) > MAX_FILES:
        excess = f"{MAX_FILES:,} files"
    elif sum(map(git.sizes(set(blobs := _blobs(pairs))).__getitem__, blobs)) > MAX_BYTES:
        excess = f"{MAX_BYTES // 10**6} MB of files, before and after"
    elif sum(map(int, re.findall(r"(\d+) (?:ins|del)", git(*_RAW, "--shortstat", base, commit)))) > MAX_LINES:
        excess = f"{MAX_LINES:,} lines"
    else:
        return
    raise ShiftlineError(f"The change is too large to examine: over {excess}. Leave out generated files, or split it.")


def read_change(git: Git, base: str, commit: str) -> list[File]:
    """The files that differ. Most stages read the same change, so the latest ones are kept, parsed."""
    key = (git.folder, base, commit)
    if (files := _recent.get(key)) is None:
        files = _read_change(git, base, commit)
        if OBJECT_ID.fullmatch(base) and OBJECT_ID.fullmatch(commit) and _may_be_kept(files):
            _recent[key] = files
            for old in list(_recent)[:-_KEPT_CHANGES]:
                _recent.pop(old, None)
    return list(files)


def _may_be_kept(files: list[File]) -> bool:
    """Whether the change is small and has no file in LFS, whose content can arrive or go later."""
    sides = [side for file in files for side in file.sides]
    is_small = sum(len(side.content or b"") for side in sides) <= _KEPT_BYTES
    return is_small and not any(side.lfs or Pointer.parse(side.content or b"") for side in sides)


def _read_change(git: Git, base: str, commit: str) -> list[File]:
    pairs = list(_pairs(git.names(*_RAW, "--raw", "-z", base, commit)))
    contents, patches = git.contents(set(_blobs(pairs)), MAX_BLOB_BYTES), _patches(git, base, commit)
    files, room = [], MAX_BYTES

    def with_lfs_content(side: Version | None) -> Version | None:
        nonlocal room
        if not (side and (stored := stored_object(git, side.content or b""))):
            return side
        if (size := stored.stat().st_size) > min(room, MAX_BLOB_BYTES):
            return replace(side, content=None, lfs=True)
        room -= size
        return replace(side, content=stored.read_bytes(), lfs=True)

    for pair in pairs:
        old, new = (
            Version(*side, f"{side[2]}\n".encode() if side[1] == SUBMODULE else contents.get(side[2])) if side else None
            for side in pair
        )
        old, new = with_lfs_content(old), with_lfs_content(new)
        hunks = () if File(old, new, ()).binary else _hunks(git, old, new, patches)
        files.append(File(old, new, hunks or (Hunk(),)))
    return files


def as_patch(files: list[File]) -> str:
    parts = []
    for file in files:
        old, new = (side.path.replace("\n", "\\n") for side in (file.sides[0], file.sides[-1]))
        parts += [f"diff --git a/{old} b/{new}", *(remark.replace("\n", "\\n") for remark in file.remarks)]
        if file.hunks[0].rows:
            parts += [f"--- a/{old}" if file.old else "--- /dev/null", f"+++ b/{new}" if file.new else "+++ /dev/null"]
        for hunk in (hunk for hunk in file.hunks if hunk.rows):
            spans = (f"{span.start + bool(span)},{len(span)}" for span in (hunk.old, hunk.new))
            parts.append("@@ -{} +{} @@ {}".format(*spans, hunk.heading).rstrip())
            parts += [row.sign + row.text for row in hunk.rows]
    return "\n".join(parts)


def links_in(git: Git, listing: Mapping[str, str]) -> dict[str, str]:
    """Where each symbolic link of a commit leads, from the repository's root."""
    links = {path: entry.split()[2] for path, entry in listing.items() if entry.startswith(LINK)}
    targets = git.contents(set(links.values()), 4096)
    return {path: target_of(path, targets.get(oid, b"").decode(errors="replace")) for path, oid in links.items()}


def target_of(link: str, text: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), text))


_Side = tuple[str, str, str] | None


def _pairs(fields: list[str]) -> Iterator[tuple[_Side, _Side]]:
    remaining = iter(fields)
    for entry in remaining:
        old_mode, new_mode, old_oid, new_oid, status = entry[1:].split()
        old_path = next(remaining)
        new_path = next(remaining) if status[0] == "R" else old_path
        yield (
            (old_path, old_mode, old_oid) if status != "A" else None,
            (new_path, new_mode, new_oid) if status != "D" else None,
        )


def _blobs(pairs: list[tuple[_Side, _Side]]) -> list[str]:
    return [oid for pair in pairs for _, mode, oid in filter(None, pair) if mode != SUBMODULE]


def _patches(git: Git, base: str, commit: str) -> dict[tuple[str, str], str]:
    """The patches from one git call, keyed by old and new object id. The id of a missing side is ""."""
    sections = re.split(r"\n(?=diff --git )", readable(git.attempt(*_RAW, *_PATCH, "--full-index", base, commit).raw))
    return {
        (index[1] if index[1].strip("0") else "", index[2] if index[2].strip("0") else ""): text.removesuffix("\n")
        + "\n"
        for text in sections
        if (index := _INDEX.search(text)) and "\n@@ " in text
    }


def _hunks(git: Git, old: Version | None, new: Version | None, patches: dict[tuple[str, str], str]) -> tuple[Hunk, ...]:
    before, after = (side.content or b"" if side else b"" for side in (old, new))
    if before == after:
        return ()
    patch = patches.get((old.oid if old else "", new.oid if new else ""))
    patch = patch or readable(git.attempt("diff", "--text", *_PATCH, git.store(before), git.store(after)).raw)
    return tuple(map(_hunk, _HUNK.finditer(patch)))


def _hunk(found: re.Match[str]) -> Hunk:
    counts = int(found[2] or 1), int(found[4] or 1)
    first_old, first_new = int(found[1]) - bool(counts[0]), int(found[3]) - bool(counts[1])
    old, new, rows = first_old + 1, first_new + 1, []
    for line in found[6].removesuffix("\n").split("\n"):
        rows.append(row := DiffRow(line[:1] or " ", old, new, line[1:]))
        old, new = old + (row.sign in "- "), new + (row.sign in "+ ")
    spans = range(first_old, first_old + counts[0]), range(first_new, first_new + counts[1])
    return Hunk(*spans, found[5], tuple(rows))
