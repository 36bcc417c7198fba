"""Jira's CSV export. Each row becomes a ticket, whose text counts as outside text."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from shiftline.errors import ShiftlineError
from shiftline.importing.plan import ImportPlan
from shiftline.importing.task_fields import DONE, DROPPED, plain_word
from shiftline.sources.jira_text import markdown_of
from shiftline.sources.protocol import Item
from shiftline.sources.ticket_text import cleaned, ticket_text
from shiftline.text import decoded
from shiftline.vault.lane import FINISHED, Lane
from shiftline.vault.notes import NoteError, new_note
from shiftline.vault.tickets import card_of

MAX_BYTES = 100_000_000
_KEY_COLUMNS = ("issue key", "work item key", "key")
_KEY = re.compile(r"[^\W\d]\w*-\d{1,9}")
_REFUSED = (*DROPPED, "cannot reproduce", "declined", "incomplete", "invalid", "not a bug")
_PRIORITIES = {
    **dict.fromkeys(("highest", "blocker", "critical", "urgent"), "urgent"),
    "high": "high",
    **dict.fromkeys(("medium", "major", "normal"), "normal"),
    **dict.fromkeys(("low", "lowest", "minor", "trivial"), "low"),
}
_UNFINISHED = re.compile(r"to.?do|open|new|backlog|progress|review|test|qa|selected|block|hold|wait|ready")


@dataclass
class ExportedIssue:
    """`cells` holds the values of each column's name, since Jira repeats a column for each label, link or comment."""

    place: Path
    cells: dict[str, list[str]]
    ticket: str = ""

    def cell(self, *names: str) -> str:
        return next((value for name in names for value in self.cells.get(name, ())), "")

    def keys_in(self, *names: str) -> list[str]:
        return [value.upper() for name in names for value in self.cells.get(name, ())]

    @property
    def key(self) -> str:
        return self.cell(*_KEY_COLUMNS).upper()


def take_exports(plan: ImportPlan, files: list[Path], highest: int) -> None:
    """Plan the import of several exports together, as Jira splits a large one."""
    issues = []
    for file in files:
        try:
            issues += list(_issues(plan, file))
        except (ShiftlineError, OSError) as error:
            plan.skip(file, error)
    if not issues:
        return
    earlier = {card.old_id.upper(): card for card in plan.vault.board().cards if card.old_id and card.id}
    # A Backlog.md board may have used the same ids.
    known = {key: card for key, card in earlier.items() if card.problem or plan.vault.ticket(card).source}
    new: dict[str, ExportedIssue] = {}
    for issue in sorted(issues, key=lambda issue: (issue.key.rpartition("-")[0], int(issue.key.rpartition("-")[2]))):
        if card := known.get(issue.key):
            plan.known(issue.place, "ticket", card.path, card.id)
        elif new.setdefault(issue.key, issue) is issue:
            issue.ticket = f"T-{highest + len(new)}"
        else:
            plan.skip(issue.place, "an earlier row has the same key")
    tickets = {key: card.id or "" for key, card in known.items()} | {key: issue.ticket for key, issue in new.items()}
    parents = tickets | {issue.cell("issue id", "work item id"): tickets[issue.key] for issue in issues} | {"": ""}
    refused = {key for key, issue in new.items() if _lane(issue) == Lane.DROPPED}
    blockers = defaultdict[str, list[str]](list)
    for issue in issues:
        blockers[issue.key] += issue.keys_in("inward issue link (blocks)", "inward work item link (blocks)")
        for key in issue.keys_in("outward issue link (blocks)", "outward work item link (blocks)"):
            blockers[key].append(issue.key)
    for issue in new.values():
        awaited = [key for key in dict.fromkeys(blockers[issue.key]) if key not in refused and key != issue.key]
        parent = issue.cell("parent key", "parent", "parent id", "custom field (epic link)").upper()
        remarks = [f"it is blocked by {key[:60]}, which is not in the export" for key in awaited if key not in tickets]
        remarks += [] if parent in parents else [f"its parent {parent[:60]} is not in the export"]
        _add(plan, issue, [tickets[key] for key in awaited if key in tickets], parents.get(parent, ""), remarks)


def _add(plan: ImportPlan, issue: ExportedIssue, after: list[str], parent: str, remarks: list[str]) -> None:
    secrets, lane = plan.vault.secrets, _lane(issue)
    text = ticket_text(Item(issue.key, issue.cell("summary"), _body(issue)), (), secrets)
    priority, status = plain_word(issue.cell("priority")), issue.cell("status")[:60]
    fields: dict[str, str | list[str]] = {
        "id": issue.ticket,
        "title": text.title,
        "lane": lane,
        "old_id": issue.key,
        "source": f"{issue.key} in Jira",
        "priority": _PRIORITIES.get(priority, ""),
        "old_priority": "" if priority in _PRIORITIES else cleaned(issue.cell("priority")[:60], secrets),
        "labels": [cleaned(label[:100], secrets) for label in issue.cells.get("labels", [])[:50]],
        "after": after,
        "parent": parent,
    }
    if lane not in FINISHED:
        is_known = {"status category", "resolution"} & issue.cells.keys() or _UNFINISHED.search(status.lower())
        if status and not is_known:
            remarks.append(f"its status `{status}` is not known, so it is in the backlog")
        if issue.cells.get("attachment"):
            remarks.append("an export holds no attachments, so those are left out")
    target = f"tickets/{issue.ticket}.md"
    try:
        note = new_note(fields, text.text)
        card_of(target, note)
    except NoteError as error:
        plan.skip(issue.place, error)
        return
    plan.files |= text.files
    remarks = [] if lane in FINISHED else remarks
    plan.add(issue.place, "ticket", target, note.source.encode(), issue.ticket, "; ".join(remarks))


def _body(issue: ExportedIssue) -> str:
    parts = [markdown_of(issue.cell("description"))]
    if criteria := issue.cell("custom field (acceptance criteria)"):
        parts += ["Acceptance criteria:", markdown_of(criteria)]
    for comment in issue.cells.get("comment", ()):
        # A comment is `date;author;text`. In Jira Cloud, the author is only an id.
        found = re.fullmatch(r"(?s)([^;\n]*\d:\d\d[^;\n]*);[^;\n]*;(.*)", comment)
        parts += [f"Comment of {found[1]}:" if found else "Comment:", markdown_of(found[2] if found else comment)]
    return "\n\n".join(filter(None, parts))


def _lane(issue: ExportedIssue) -> str:
    status, resolution = plain_word(issue.cell("status")), plain_word(issue.cell("resolution"))
    if category := plain_word(issue.cell("status category")):
        is_finished = category == "done"
    else:
        # An issue that was reopened may keep its resolution.
        is_resolved = resolution not in ("", "unresolved") and not _UNFINISHED.search(status)
        is_finished = is_resolved or status in (*DONE, *DROPPED)
    if not is_finished:
        return Lane.BACKLOG.value
    return (Lane.DROPPED if status in _REFUSED or resolution in _REFUSED else Lane.DONE).value


def _issues(plan: ImportPlan, file: Path) -> Iterator[ExportedIssue]:
    (_, columns), *rows = _rows(file)
    if not rows:
        raise ShiftlineError("it has no row below its header")
    for line, row in rows:
        cells: dict[str, list[str]] = {name: [] for name in columns}
        for name, value in zip(columns, row, strict=False):
            # Jira puts an apostrophe before a cell that a spreadsheet would take for a formula.
            cells[name] += [re.sub(r"^'(?=[=+@-])", "", value.strip())] if value.strip() else []
        issue = ExportedIssue(file.with_name(f"{file.name}, line {line}"), cells)
        if any(map(str.strip, row[len(columns) :])):
            plan.skip(issue.place, "it has more cells than the header")
        elif not (_KEY.fullmatch(issue.key) and issue.cell("summary")):
            plan.skip(issue.place, "it has no summary, or no key such as SHOP-12")
        else:
            yield issue


def _rows(file: Path) -> list[tuple[int, list[str]]]:
    """The header in lower case and the rows below it, each with the line that it starts on."""
    if file.stat().st_size > MAX_BYTES:
        raise ShiftlineError(f"it is over {MAX_BYTES // 10**6} MB")
    text = decoded(file.read_bytes(), "it")
    lines = list(io.StringIO(text.replace("\0", ""), newline=None))
    start, delimiter, columns = _header(lines)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [(start + 1, columns)], start + 2
    try:
        for row in reader:
            if any(map(str.strip, row)) and _names(row) != columns:
                rows.append((line, row))
            line = start + 2 + reader.line_num
    except csv.Error as error:
        raise ShiftlineError(f"the row on line {line} is not valid CSV ({error}); export it again") from None
    return rows


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            names = _names(next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), []))
            if "summary" in names and set(names) & set(_KEY_COLUMNS):
                return number, delimiter, names
    raise ShiftlineError("it lacks the columns Summary and Issue key of Jira's export in English")


def _names(row: list[str]) -> list[str]:
    return [" ".join(normalize("NFKC", cell).replace("_", " ").split()).lower() for cell in row]
