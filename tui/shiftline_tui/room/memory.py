"""The Memory screen: one list at a time, and the selected note below it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.content import Content

from shiftline.library import Found
from shiftline.line import Line
from shiftline.memory.decisions import label
from shiftline.memory.skills import Skill
from shiftline.memory.sources import FACT_STATES
from shiftline_tui import knowledge
from shiftline_tui.room.menu import Menu
from shiftline_tui.room.pager import Pager
from shiftline_tui.room.place import Place
from shiftline_tui.status import warnings
from shiftline_tui.text import plain, row, safe, tabs

_EMPTY = {
    "Facts": "No facts yet. Agents propose them, and you or a probe confirm them.",
    "Contradictions": "No two notes disagree.",
    "Decisions": "No decisions. Write notes in decisions/, or `shiftline import` some.",
    "Skills": "No skills. Write skills/NAME/SKILL.md, or `shiftline import` some.",
    "Episodes": "Each run leaves an episode here.",
    "Brief": "Press {brief} and name a ticket, to see what its planner is told.",
    "Search": "Press {search} to search every note. All of your words must be in it.",
}
_TABS = list(_EMPTY)


@dataclass(frozen=True)
class Item:
    name: str
    row: Callable[[], Text]
    card: Callable[[], RenderableType]
    path: str = ""
    subject: Found | Skill | None = None


class MemoryScreen(Place):
    places = ("Memory",)
    AUTO_FOCUS = "#list"

    def __init__(self, ticket: str = "") -> None:
        super().__init__()
        self.notes = Menu[Item]("list", lambda item: item.row(), lambda item: item.name, self._show_selected)
        self.detail = Pager("detail")
        self._tab, self._typed, self._shown = "Brief" if ticket else _TABS[0], {"Brief": ticket, "Search": ""}, ""

    @property
    def subject(self) -> Found | Skill | None:
        return self.notes.selected.subject if self.notes.selected else None

    @property
    def path(self) -> str:
        return self.notes.selected.path if self.notes.selected else ""

    def body(self) -> ComposeResult:
        yield from (self.notes, self.detail)

    def notice(self) -> Text:
        crowded = self.app.size.width < 100 and (self.room.read_only or warnings(self.now.status))
        return tabs(_TABS[max(_TABS.index(self._tab) - 3, 0) * bool(crowded) :], self._tab)

    def update(self) -> None:
        typed = self._typed.get(self._tab, "")
        self.notes.border_title = Content(safe(f"5 Memory: {self._tab} {typed}".strip()))
        self.load("notes", partial(_items, self.line, self._tab, typed), self.notes.show)

    def do_left(self, step: int = -1) -> None:
        self._open(_TABS[(_TABS.index(self._tab) + step) % len(_TABS)])

    def do_right(self) -> None:
        self.do_left(1)

    def do_search(self) -> None:
        self.room.actions.ask("Search", "Words, in any of their forms.", partial(self._open, "Search"))

    def do_brief(self) -> None:
        self.room.actions.ask("Brief", "For which ticket?", lambda name: self._open("Brief", self.line.card(name).id))

    def why_not_edit(self) -> str | None:
        return None if self.path else "No note is selected."

    why_not_copy = why_not_edit

    def do_edit(self) -> None:
        self.room.actions.edit(self.path)

    def do_copy(self) -> str:
        return self.room.actions.copy(self.path)

    def why_not_approve(self) -> str | None:
        draft = isinstance(self.subject, Skill) and self.subject.draft
        return (
            None if draft or self._state() not in (None, "active") else "It is no unconfirmed fact or draft of a skill."
        )

    def do_approve(self) -> None:
        confirm = self.room.actions.confirm
        match self.subject:
            case Found(source=fact):
                body = plain(f"{fact.title}\n\n{fact.text[:4000]}".strip())
                confirm(f"Make {label(fact)} an active fact?", body, lambda: self.line.approve(label(fact)))
            case Skill() as skill:
                body = plain(f"{skill.description}\n\n{skill.source.text}")
                confirm(f"Adopt {skill.name}?", body, lambda: f"Adopted as {self.line.memory.adopt(skill.name)}.")

    def why_not_retract(self) -> str | None:
        return "It is no fact that could be retracted." if self._state() in (None, "retracted") else None

    def do_retract(self) -> None:
        assert isinstance(self.subject, Found)
        fact, room = self.subject.source, self.room

        def retract() -> None:
            room.later(partial(room.tell, "Retracted", knowledge.reliance(self.line.memory.retract(fact.path))))

        body = plain(f"{fact.title}\n\nNo brief will carry it. You are shown what relied on it.")
        room.actions.confirm(f"Retract {label(fact)}?", body, retract)

    def why_not_restore(self) -> str | None:
        return None if self.path.startswith("archive/") else "It is not in the archive. A search finds what is."

    def do_restore(self) -> None:
        path = self.path
        self.room.act(lambda: f"{self.line.memory.restore(path)} is back.")

    def _state(self) -> str | None:
        return (
            self.subject.source.state
            if isinstance(self.subject, Found) and self.subject.source.kind == "fact"
            else None
        )

    def _open(self, tab: str, typed: str | None = None) -> None:
        self._tab = tab
        self._typed |= {tab: typed} if typed else {}
        self.notes.show([])
        self.update()

    def _show_selected(self) -> None:
        item = self.notes.selected
        lesson = _EMPTY[self._tab].format(brief=self.key_for("brief"), search=self.key_for("search"))
        lesson = "No note holds all of these words." if self._tab == "Search" and self._typed["Search"] else lesson
        self.detail.show(item.card() if item else Text(lesson, "dim"))
        if self._shown != (name := item.name if item else ""):
            self._shown = name
            self.detail.go_to(0)
        self.frame()


def _items(line: Line, tab: str, typed: str) -> list[Item]:
    def notes(found: list[Found], row: Callable[[Found], Text]) -> list[Item]:
        return [
            Item(one.source.path, partial(row, one), partial(knowledge.note_card, one), one.source.path, one)
            for one in found
        ]

    memory, states = line.memory, ("", *FACT_STATES)
    match tab:
        case "Facts":
            return notes(sorted(memory.facts(), key=lambda one: states.index(one.source.state)), knowledge.fact_row)
        case "Contradictions":
            rows, cards = knowledge.contradiction_row, knowledge.contradiction_card
            return [
                Item(one.subject, partial(rows, one), partial(cards, one), one.losing_paths[-1])
                for one in memory.contradictions()
            ]
        case "Decisions":
            tree = ((one.decision.path, one) for one in memory.decisions())
            return [
                Item(path, partial(knowledge.branch_row, one), partial(knowledge.branch_card, one), path)
                for path, one in tree
            ]
        case "Skills":
            return [
                Item(
                    one.path,
                    partial(knowledge.skill_row, one),
                    partial(knowledge.note_card, Found(one.source)),
                    one.path,
                    one,
                )
                for one in memory.skills()
            ]
        case "Episodes":
            return notes(memory.episodes(), knowledge.episode_row)
        case "Brief":
            return _brief(line, typed) if typed else []
    return notes(memory.search(typed, 100) if typed else [], knowledge.found_row)


def _brief(line: Line, ticket: str) -> list[Item]:
    made, items = line.memory.brief("planner", line.ticket(ticket)), []
    lines = made.text.split("\n") if made else ["The planner's note gives it no brief."]
    sources = {
        one.source.path: one for one in line.memory.notes(re.findall(r"(?m)^- \[(.+?\.md)\] ", "\n".join(lines)))
    }
    for number, text in enumerate(lines):
        path, _, said = text.removeprefix("- [").partition("] ")
        found = sources.get(path)
        shown = partial(row, (f"{path} ", "cyan"), said) if said else partial(row, (text.lstrip("# "), "bold"))
        parts = [plain(said or text.lstrip("# ")), *([Text(), knowledge.note_card(found)] if found else [])]
        items.append(Item(str(number), shown, partial(Group, *parts), path * bool(found), found))
    return items
