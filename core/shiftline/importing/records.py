"""Decision records, in MADR's form or Nygard's. They keep their file names, so links between them hold."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from shiftline.importing.plan import Plan
from shiftline.memory.recall import decisions_in
from shiftline.memory.sources import Source, decision_id, key, understood
from shiftline.vault.notes import Note, NoteError

_NUMBERED = re.compile(r"((adr|decision)[-_ ]?\d+|\d{3,4}(?=[-_ ]\D))", re.IGNORECASE)
_NOT_A_RECORD = re.compile(r"readme|index|toc|(\d+[-_])?(adr[-_])?template(-(bare|minimal))*", re.IGNORECASE)
_LINKED_IDS = ("parent", "supersedes", "superseded_by")


def take_records(plan: Plan, files: list[Path]) -> None:
    held, new = decisions_in(plan.vault).all, []
    for file in files:
        if file.suffix.lower() == ".md" and not _NOT_A_RECORD.fullmatch(file.stem) and (note := plan.note(file)):
            try:
                record = understood(Source(f"decisions/{file.name}", "decision", file.stem), note)
            except NoteError as error:
                plan.skip(file, error)
                continue
            if _is_record(file, note):
                new.append((file, note, record, note.word("id") or (_NUMBERED.match(file.name) or [""])[0]))
    ids, taken = dict[Path, str](), {one.id for one in held}
    for file, _, record, _ in new:
        same = (one for one in held if one.detail("imported_from") == file.name or one.text == record.text != "")
        if earlier := next(same, None):
            plan.known(file, "decision", earlier.path, earlier.id)
            ids[file] = earlier.id or ""
    for file, _, _, old in new:
        if file not in ids and (wanted := decision_id(old)) and wanted not in taken:
            ids[file] = wanted
            taken.add(wanted)
    for file in (file for file, *_ in new if file not in ids):
        ids[file] = f"D-{max((int(name[2:]) for name in taken if name), default=0) + 1}"
        taken.add(ids[file])
    for file, note, record, old in (one for one in new if one[0] not in plan.accounts):
        nearby = {decision_id(name): ids[other] for other, _, _, name in new if other.parent == file.parent and name}
        for name in _LINKED_IDS:
            links = [nearby.get(decision_id(link) or "", link) for link in record.lists.get(name, [])]
            note = note if links == record.lists.get(name, []) else note.with_field(name, links)
        for name, value in {"id": ids[file], "old_id": old, "imported_from": file.name}.items():
            note = note.with_field(name, value) if value else note
        remark = f"{decision_id(old)} is taken, so it is {ids[file]}" * (decision_id(old) not in (None, ids[file]))
        plan.add(file, "decision", plan.free(f"decisions/{file.name}"), note.source.encode(), ids[file], remark)
    _take_attachments(plan, files, [(file, note) for file, note, *_ in new])


def _is_record(file: Path, note: Note) -> bool:
    headings = {key(title).strip(" :*") for title in re.findall(r"^##+ (.*)", note.body, re.MULTILINE)}
    decides = headings & {"decision", "decision outcome"}
    framed = "status" in note.fields or any(title.startswith(("status", "context")) for title in headings)
    return bool((decides and framed) or _NUMBERED.match(file.name))


def _take_attachments(plan: Plan, files: list[Path], records: list[tuple[Path, Note]]) -> None:
    found = set(files)
    for file, note in records:
        for link in re.findall(r"\]\(<?([^():#<>\n]+)", note.body):
            name = os.path.normpath(unquote(link))
            linked = file.parent / name
            if linked in found and linked not in plan.accounts and linked.suffix.lower() != ".md":
                plan.copy(linked, "attachment", f"decisions/{name}")
