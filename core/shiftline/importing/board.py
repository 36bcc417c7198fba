"""A Backlog.md board. Each task keeps its file's fields and text, and gains an id, a lane and `after`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from shiftline.errors import ShiftlineError
from shiftline.importing.plan import Plan
from shiftline.vault.notes import Note, NoteError
from shiftline.vault.tickets import PRIORITIES, card_of

_TASK_FOLDERS = ("tasks", "completed", "drafts", "archive/tasks", "archive/drafts")
# Docs become the lowest ranked source, since nobody has said that they bind.
_NOTE_FOLDERS = {"docs": "drafts", "milestones": "milestones", "archive/milestones": "archive/milestones"}
_DONE = ("done", "completed", "complete", "closed", "shipped", "released", "finished", "resolved", "delivered")
_UNFINISHED = re.compile(r"block|hold|wait|pause|stuck|defer|later|someday|icebox|backlog|review|test|progress|to.?do")
_DROPPED = ("won't do", "wont do", "won't fix", "wontfix", "cancelled", "canceled", "rejected", "dropped", "duplicate")
_PRIORITIES = {"medium": "normal", "critical": "urgent", **{name: name for name in PRIORITIES}}
_OLD_ID = re.compile(r"([^\W\d_]+)-(\d+(?:\.\d+)*)")


@dataclass
class Task:
    file: Path
    note: Note
    old_id: str
    origin: str
    folder: str
    id: str = ""


def is_board(folder: Path) -> bool:
    """By its config, or by a task that is named as Backlog.md names them."""
    tasks = (file for name in _TASK_FOLDERS for file in (folder / name).glob("*.md"))
    configured = bool(_settings(folder).get("statuses")) and (folder / "tasks").is_dir()
    return configured or any(_OLD_ID.match(file.name) and " - " in file.name for file in tasks)


def take_board(plan: Plan, board: Path, files: list[Path], highest: int) -> int:
    """Tickets are numbered from above `highest`. Returns the last number that was given."""
    settings, tasks = _settings(board), []
    project = str(settings.get("project_name") or "a board")
    for file in files:
        name = str(file.relative_to(board))
        folder = next((one for one in (*_TASK_FOLDERS, *_NOTE_FOLDERS) if name.startswith(f"{one}/")), None)
        if folder is None or file.suffix.lower() != ".md" or file.name.lower() == "readme.md":
            continue
        if folder in _NOTE_FOLDERS:
            plan.copy(file, "note", _NOTE_FOLDERS[folder] + name.removeprefix(folder))
        elif note := plan.note(file):
            try:
                named = _OLD_ID.match(file.name)
                task = Task(file, note, note.word("id") or (named[0] if named else ""), f"{project}: {name}", folder)
                card_of(name, _converted(task, "T-1", "backlog", {}))
                tasks.append(task)
            except NoteError as error:
                plan.skip(file, error)
    tasks.sort(key=lambda task: (task.folder.endswith("drafts"), _numbers(task.old_id), task.origin))
    _recognise(plan, tasks, project)
    new = [task for task in tasks if not task.id]
    for number, task in enumerate(new, highest + 1):
        task.id = f"T-{number}"
    # Of two tasks with one id, a link means the one that is not archived.
    ids = {_link_key(task.old_id): task.id for task in sorted(tasks, key=lambda task: "archive" not in task.folder)}
    statuses = settings.get("statuses")
    columns = [str(status).lower() for status in statuses] if isinstance(statuses, list) else []
    guessable = columns[1:] and not set(columns) & set(_DONE) and not _UNFINISHED.search(columns[-1])
    last = columns[-1] if guessable else ""
    for task in new:
        lost = [name for name in task.note.items("dependencies") if _link_key(name) not in ids]
        content = _converted(task, task.id, _lane(task, last), ids).source.encode()
        remark = f"it depends on {', '.join(lost)}, which the board does not hold" * bool(lost)
        plan.add(task.file, "ticket", f"tickets/{task.id}.md", content, task.id, remark)
    return highest + len(new)


def _recognise(plan: Plan, tasks: list[Task], project: str) -> None:
    """Find the tickets of an earlier import, though a task, or the project, may have been moved or renamed since."""
    earlier = defaultdict(list)
    for card in plan.vault.board().cards:
        with suppress(ShiftlineError):
            if (note := plan.vault.note(card.path)).text("imported_from"):
                old = Task(Path(card.path), note, card.old_id or "", note.text("imported_from"), "", card.id or "")
                earlier[_link_key(old.old_id)].append(old)

    def in_project(task: Task, field: str) -> str:
        return task.note.text(field) * task.origin.startswith(f"{project}: ")

    marks: list[Callable[[Task], str]] = [
        lambda task: task.origin,
        lambda task: in_project(task, "title"),
        lambda task: in_project(task, "created_date"),
        lambda task: task.note.text("created_date") and f"{task.note.text('created_date')} {task.note.text('title')}",
    ]
    for mark in marks:
        for task in (task for task in tasks if not task.id):
            held = earlier[_link_key(task.old_id)]
            with suppress(NoteError):
                if same := next((old for old in held if mark(task) and mark(old) == mark(task)), None):
                    held.remove(same)
                    task.id = same.id
                    plan.known(task.file, "ticket", str(same.file), same.id)


def _converted(task: Task, name: str, lane: str, ids: dict[str, str]) -> Note:
    note = task.note
    priority = note.word("priority")
    fields: dict[str, str | list[str]] = {
        "id": name,
        "lane": lane,
        "old_id": task.old_id,
        "priority": _PRIORITIES.get(priority.lower(), "normal") if priority else "",
        "old_priority": "" if priority.lower() in _PRIORITIES else priority,
        "after": [one for one in _mapped(note.items("dependencies"), ids) if one != name],
        "parent": next(iter(_mapped(note.items("parent_task_id"), ids)), ""),
        "imported_from": task.origin,
    }
    for key, value in fields.items():
        note = note.with_field(key, value) if value else note
    return note


def _lane(task: Task, last_status: str) -> str:
    """On a board with no column that is known to mean done, the last one does."""
    status = task.note.text("status").lower().replace("\u2019", "'")
    if status in _DROPPED:
        return "dropped"
    if status in _DONE or task.folder == "completed" or (status and status == last_status):
        return "done"
    return "dropped" if task.folder.startswith("archive") else "backlog"


def _mapped(names: Iterable[str], ids: dict[str, str]) -> list[str]:
    return list(dict.fromkeys(ids[_link_key(name)] for name in names if _link_key(name) in ids))


def _link_key(old_id: str) -> str:
    """Links keep the prefix `task` after a board has changed it, so only a draft's prefix tells ids apart."""
    return f"{old_id.lower().startswith('draft')} {_numbers(old_id) or old_id.lower()}"


def _numbers(old_id: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,9}", old_id)]


def _settings(board: Path) -> dict[str, object]:
    for file in (board / "config.yml", board / "config.yaml", board.parent / "backlog.config.yml"):
        with suppress(OSError, ValueError, RecursionError, yaml.YAMLError):
            if isinstance(found := yaml.load(file.read_bytes()[:100_000], yaml.BaseLoader), dict):
                return found
    return {}
