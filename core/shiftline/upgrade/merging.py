"""The three-way merge of a starter note. Where the operator and the release changed the same thing, the operator wins.

Git's merge would not do: it takes a line that the operator added beside a reworded paragraph for a conflict.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from shiftline.vault.notes import Note, parse

_LIST_FIELDS = ("tools", "skills")
_BLOCK_ITEM = re.compile(r"""(\s*-\s+)["']?([^\s"']+)["']?\s*(#.*)?$""")


@dataclass(frozen=True)
class MergedNote:
    """`conflicts` has the release's text for each place where the operator's was kept. An empty one is a removal."""

    text: str
    conflicts: list[str]


@dataclass(frozen=True)
class _LineEdit:
    """The base's `lines[start:end]` become `lines`."""

    start: int
    end: int
    lines: list[str]

    def overlaps(self, other: "_LineEdit") -> bool:
        return self.start < other.end and other.start < self.end

    def includes(self, other: "_LineEdit") -> bool:
        """Whether this edit already makes the other one."""
        if not self.start <= other.start <= other.end <= self.end:
            return False
        if not other.lines:
            return not self.lines
        return "\n".join(["", *_trimmed(other.lines), ""]) in "\n".join(["", *_trimmed(self.lines), ""])


def same_text(first: str, second: str) -> bool:
    """Whether two notes differ only in what editors change unasked: line ends, a BOM and trailing white space."""
    return _trimmed(first.lstrip("\ufeff").strip().splitlines()) == _trimmed(
        second.lstrip("\ufeff").strip().splitlines()
    )


def saved_like(note: Note, text: str) -> str:
    """A text with a note's BOM and line ends."""
    return note.bom + text.replace("\n", note.newline)


def merge(base: Note, ours: Note, release: Note) -> MergedNote:
    """Merge the release's changes into our note. Raises `NoteError` if one of its fields cannot be read."""
    conflicts: list[str] = []
    note = ours
    for key in dict.fromkeys([*release.fields, *base.fields]):
        if (merged := _merge_field(key, base, note, release)) is None:
            conflicts.append("\n".join(_field_lines(release, key)))
        else:
            note = merged
    body, left_out = _merge_lines(*(_bare(side.lines[side.body_start :]) for side in (base, note, release)))
    if body != _bare(note.lines[note.body_start :]):
        note = note.with_lines(note.body_start, len(note.lines), body)
    return MergedNote(note.source, conflicts + left_out)


def _merge_field(key: str, base: Note, ours: Note, release: Note) -> Note | None:
    """Our note with the release's change to one field, or None if the two conflict."""
    old, own, new = (side.fields[key].value if key in side.fields else None for side in (base, ours, release))
    if new in (old, own):
        return ours
    field = ours.fields.get(key)
    if _trimmed(_field_lines(ours, key)) == _trimmed(_field_lines(base, key)):
        if ours.closing is None:
            ours = parse(saved_like(ours, "---\n---\n") + "".join(ours.lines))
        start, end = (field.start, field.end) if field else (ours.body_start - 1, ours.body_start - 1)
        return ours.with_lines(start, end, _field_lines(release, key))
    if field is None or new is None:
        return None
    if key in _LIST_FIELDS or isinstance(new, list):
        return _merge_list(key, base, ours, release)
    # The operator changed only its spelling or its comment.
    return ours.with_field(key, new) if own == old and isinstance(new, str) else None


def _merge_list(key: str, base: Note, ours: Note, release: Note) -> Note | None:
    old, own, new = ({item.lower(): item for item in side.items(key)} for side in (base, ours, release))
    removed = (old.keys() - new.keys()) & own.keys()
    added = [item for name, item in new.items() if name not in old and name not in own]
    if not (removed or added):
        return ours
    first, *rest = _field_lines(ours, key)
    items = [_BLOCK_ITEM.match(line) for line in rest]
    if dash := next((item[1] for item in items if item), None):
        # The list has one item to a line, as Obsidian writes it. A removed item leaves its comment behind.
        lines = [first]
        for line, item in zip(rest, items, strict=True):
            if not item or item[2].lower() not in removed:
                lines.append(line)
            elif item[3]:
                lines.append(dash.partition("-")[0] + item[3])
        field = ours.fields[key]
        return ours.with_lines(field.start, field.end, lines + [dash + item for item in added])
    if any("#" in line for line in rest):
        return None  # Writing the list on one line would lose these comments.
    return ours.with_field(key, [item for name, item in own.items() if name not in removed] + added)


def _merge_lines(base: list[str], ours: list[str], release: list[str]) -> tuple[list[str], list[str]]:
    """The merged lines, and the release's text for each of its edits that was left out."""
    own_edits, unedited = _compare(base, ours)
    taken = []
    left_out = []
    for edit in _compare(base, release)[0]:
        if any(own.includes(edit) for own in own_edits):
            continue
        # Lines that the operator only added conflict with nothing. They follow the passage that replaces theirs.
        if any(own.overlaps(edit) and own.start < own.end for own in own_edits):
            left_out.append("\n".join(edit.lines).strip("\n"))
        else:
            taken.append(edit)
    merged = []
    position = 0
    for edit in sorted([*taken, *own_edits], key=lambda edit: (edit.start, edit.end)):
        merged += [unedited[number] for number in range(position, edit.start)] + edit.lines
        position = max(position, edit.end)
    return merged + [unedited[number] for number in range(position, len(base))], left_out


def _compare(base: list[str], changed: list[str]) -> tuple[list[_LineEdit], dict[int, str]]:
    """The edits that turn the base into `changed`, and how `changed` spells each other line of the base."""
    edits = []
    unedited: dict[int, str] = {}
    matcher = SequenceMatcher(None, _trimmed(base), _trimmed(changed), autojunk=False)
    for kind, start, end, first, last in matcher.get_opcodes():
        if kind == "equal":
            unedited.update(enumerate(changed[first:last], start))
        else:
            edits.append(_LineEdit(start, end, changed[first:last]))
    return edits, unedited


def _field_lines(note: Note, key: str) -> list[str]:
    field = note.fields.get(key)
    return _bare(note.lines[field.start : field.end]) if field else []


def _bare(lines: tuple[str, ...]) -> list[str]:
    return [line.rstrip("\r\n") for line in lines]


def _trimmed(lines: list[str]) -> list[str]:
    return [line.rstrip() for line in lines]
