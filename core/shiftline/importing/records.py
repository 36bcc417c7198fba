"""Decision records, in MADR's form or Nygard's. They keep their file names, so links between them hold."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from shiftline.importing.attachments import take_attachments
from shiftline.importing.plan import ImportPlan
from shiftline.memory.recall import decisions_in
from shiftline.memory.sources import Source, decision_id, key, understood
from shiftline.vault.notes import Note, NoteError

_NUMBERED = re.compile(r"((adr|decision)[-_ ]?\d+|\d{1,4}(?=[-_ .]+\D))", re.IGNORECASE)
_NAMED_AS_ONE = re.compile(r"(adr|decision)[-_ ]?\d|0\d{2,3}[-_ ]\D", re.IGNORECASE)
_NOT_A_RECORD = re.compile(r"readme|index|toc|(\d+[-_])?(adr[-_])?template(-(bare|minimal))*", re.IGNORECASE)
_LINKED_IDS = ("parent", "supersedes", "superseded_by")


@dataclass
class DecisionRecord:
    file: Path
    note: Note
    source: Source
    old_id: str
    id: str = ""

    @property
    def origin(self) -> str:
        """Enough of its path to tell two projects' records apart."""
        return "/".join(self.file.parts[1:][-4:])

    @property
    def folder_key(self) -> str:
        """A hash of the record's folder, which tells projects apart without revealing the operator's paths."""
        return hashlib.sha256(os.fsencode(self.file.parent)).hexdigest()[:8]

    def was_imported_as(self, held: Source) -> bool:
        same = held.detail("imported_key") == self.folder_key or held.title == self.source.title
        return (same and held.detail("imported_from") == self.origin) or held.text == self.source.text != ""


def take_records(plan: ImportPlan, files: list[Path]) -> None:
    held, records = decisions_in(plan.vault).all, list(_records(plan, files))
    for record in records:
        for existing in held:
            if not record.id and record.was_imported_as(existing):
                plan.known(record.file, "decision", existing.path, existing.id)
                record.id = existing.id or existing.path
    new = [record for record in records if not record.id]
    _number(new, {existing.id for existing in held if existing.id})
    for record in new:
        note, wanted = record.note, decision_id(record.old_id)
        nearby, lost = _nearby(record, records, held), []
        for name in _LINKED_IDS:
            typed = record.source.lists.get(name, [])
            lost += [link for link in typed if decision_id(link) and decision_id(link) not in nearby]
            # Left as it is, a number would lead to whichever decision has it in this vault.
            links = [f"missing {link}" if link in lost else nearby.get(decision_id(link), link) for link in typed]
            note = note if links == typed else note.with_field(name, links)
        origin = {"imported_from": record.origin, "imported_key": record.folder_key}
        for name, value in {"id": record.id, "old_id": record.old_id, **origin}.items():
            note = note.with_field(name, value) if value else note
        remark = f"it is {record.file.name}, since {wanted} is taken" if wanted not in (None, record.id) else ""
        target = plan.free(f"decisions/{record.file.name}")
        plan.add(record.file, "decision", target, note.source.encode(), record.id, remark)
        if lost:
            plan.remark(record.file, f"it links to {', '.join(lost)}, which is not among its folder's records")
    found = set(files)
    for record in records:
        take_attachments(plan, found, record.file, record.note.body, plan.source)


def _nearby(record: DecisionRecord, records: list[DecisionRecord], held: Iterable[Source]) -> dict[str | None, str]:
    """The id in this vault of each number that the record's own folder has."""
    earlier = {
        source.detail("old_id"): source.id for source in held if source.detail("imported_key") == record.folder_key
    }
    beside = {other.old_id: other.id for other in records if other.file.parent == record.file.parent}
    # A number that only one record has may also be meant from another folder.
    numbers = Counter(decision_id(other.old_id) for other in records)
    unique = {other.old_id: other.id for other in records if numbers[decision_id(other.old_id)] == 1}
    return {
        decision_id(old): new
        for ids in (unique, earlier, beside)
        for old, new in ids.items()
        if new and decision_id(old)
    }


def _records(plan: ImportPlan, files: list[Path]) -> Iterator[DecisionRecord]:
    for file in files:
        note = plan.note(file) if file.suffix.lower() == ".md" and not _NOT_A_RECORD.fullmatch(file.stem) else None
        try:
            if note and _is_record(file, note):
                source = understood(Source(f"decisions/{file.name}", "decision", file.stem), note)
                yield DecisionRecord(file, note, source, note.word("id") or (_NUMBERED.match(file.name) or [""])[0])
        except NoteError as error:
            plan.skip(file, error)


def _number(records: list[DecisionRecord], taken: set[str]) -> None:
    """Give each record an id. It keeps its own number if that is free."""
    for record in records:
        if (wanted := decision_id(record.old_id)) and wanted not in taken:
            record.id = wanted
            taken.add(wanted)
    first = max((int(name[2:]) for name in taken), default=0) + 1
    for number, record in enumerate([record for record in records if not record.id], first):
        record.id = f"D-{number}"


def _is_record(file: Path, note: Note) -> bool:
    headings = {key(title).strip(" :*") for title in re.findall(r"^##+ (.*)", note.body, re.MULTILINE)}
    decides = headings & {"decision", "decision outcome"}
    framed = "status" in note.fields or any(title.startswith(("status", "context")) for title in headings)
    return bool((decides and framed) or _NAMED_AS_ONE.match(file.name))
