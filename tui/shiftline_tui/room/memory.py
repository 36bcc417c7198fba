"""The Memory screen: one list at a time, and the selected note beside it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from shiftline.library import Found, Library
from shiftline.line import Line
from shiftline.memory.decisions import label
from shiftline.memory.skills import Skill
from shiftline.redact import redact
from shiftline_tui import knowledge
from shiftline_tui.room import keys
from shiftline_tui.room.dialogs import Confirm, Help, Write
from shiftline_tui.room.menu import Menu
from shiftline_tui.room.pager import Pager
from shiftline_tui.text import plain, safe

_EMPTY = {
    "Facts": "No facts yet. Agents propose them, and you or a probe confirm them.",
    "Contradictions": "No two notes disagree.",
    "Decisions": "No decisions. Write notes in decisions/, or `shiftline import` some.",
    "Skills": "No skills. Write skills/NAME/SKILL.md, or `shiftline import` some.",
    "Episodes": "Each run leaves an episode here.",
    "Search": "Press / to search every note. All of your words must be in it.",
}
_TABS = list(_EMPTY)


@dataclass(frozen=True)
class Item:
    name: str
    row: Text
    card: Callable[[], RenderableType]
    subject: Found | Skill | None = None


@dataclass
class Loaded(Message):
    tab: str
    items: list[Item]


@dataclass
class Told(Message):
    text: Text
    failed: bool = False


class MemoryScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *keys.bindings(keys.MEMORY_KEYS),
        Binding("left", "turn(-1)", show=False),
        Binding("right", "turn(1)", show=False),
        Binding("5,q", "dismiss", show=False),
    ]
    AUTO_FOCUS = "#notes"

    def __init__(self, line: Line, read_only: bool) -> None:
        super().__init__()
        self.line, self.read_only = line, read_only
        self.menu, self.detail = Menu(id="notes"), Pager("", "note")
        self._tab, self._query, self._items = _TABS[0], "", list[Item]()
        self._shown: tuple[str, Text] | None = None
        self._leaving, self._reading = threading.Event(), threading.Lock()

    def compose(self) -> ComposeResult:
        yield Static(id="header")
        yield from (self.menu, self.detail)
        yield Static(keys.footer(self.read_only, {}, keys.MEMORY_KEYS), id="footer")

    def on_mount(self) -> None:
        self._open(self._tab)
        threading.Thread(target=self._follow, daemon=True).start()

    def on_unmount(self) -> None:
        self._leaving.set()

    def on_loaded(self, message: Loaded) -> None:
        if message.tab == self._tab:
            before, names = self._selected, [item.name for item in message.items]
            same = [item.row for item in message.items] == [item.row for item in self._items]
            self._items = message.items
            if not same:
                position = names.index(before.name) if before and before.name in names else 0
                self.menu.show_rows([item.row for item in self._items], position)
            self._show_selected()

    def on_told(self, message: Told) -> None:
        if message.failed or "\n" not in message.text.plain:
            self.notify(safe(message.text.plain), severity="error" if message.failed else "information", markup=False)
        else:
            self.app.push_screen(Help("Retracted", message.text))

    def on_option_list_option_highlighted(self) -> None:
        self._show_selected()

    def action_turn(self, step: int) -> None:
        self._open(_TABS[(_TABS.index(self._tab) + step) % len(_TABS)])

    def action_scroll_card(self, direction: int) -> None:
        self.detail.scroll_relative(y=direction * max(self.detail.size.height // 2, 1), animate=False)

    def action_search(self) -> None:
        def search(text: str | None) -> None:
            if text:
                self._query = text
                self._open("Search")

        self.app.push_screen(Write("Search", Text("Words, in any of their forms.")), search)

    def action_approve(self) -> None:
        match self._subject():
            case Found(source=fact) if fact.kind == "fact" and fact.state != "active":
                body = plain(f"{fact.title}\n\n{fact.text[:4000]}".strip())
                self._confirm(f"Make {label(fact)} an active fact?", body, lambda: self.line.approve(label(fact)))
            case Skill(draft=True) as skill:
                body = plain(f"{skill.description}\n\n{skill.source.text}")
                self._confirm(f"Adopt {skill.name}?", body, lambda: f"Adopted as {self.line.memory.adopt(skill.name)}.")
            case _:
                self._refuse("a confirms a fact that is not active, or adopts a skill's draft.")

    def action_retract(self) -> None:
        match self._subject():
            case Found(source=fact) if fact.kind == "fact" and fact.state != "retracted":
                body = plain(f"{fact.title}\n\nNo brief will carry it. You are shown what relied on it.")
                self._confirm(
                    f"Retract {label(fact)}?", body, lambda: knowledge.reliance(self.line.memory.retract(fact.path))
                )
            case _:
                self._refuse("x retracts a fact.")

    def action_help(self) -> None:
        self.app.push_screen(Help("Keys", keys.help_table(keys.MEMORY_KEYS)))

    @property
    def _selected(self) -> Item | None:
        position = self.menu.highlighted
        return self._items[position] if position is not None and position < len(self._items) else None

    def _subject(self) -> Found | Skill | None:
        return self._selected.subject if self._selected and not self.read_only else None

    def _refuse(self, text: str) -> None:
        self.on_told(Told(Text("This room is read-only." if self.read_only else text)))

    def _confirm(self, title: str, body: Text, task: Callable[[], str | Text]) -> None:
        self.app.push_screen(Confirm(title, body), lambda yes: self._in_background(task) if yes else None)

    def _open(self, tab: str) -> None:
        self._tab, self._items = tab, []
        self.menu.show_rows([])
        self.menu.border_title = f"5 Memory: {tab}"
        tabs = (Text(f" {name} ", "bold reverse" if name == tab else "dim") for name in _TABS)
        self.query_one("#header", Static).update(Text(" ").join(tabs))
        self._in_background(lambda: None)

    def _show_selected(self) -> None:
        item = self._selected
        shown = (item.name, item.row) if item else (self._tab, Text(self._query))
        if shown != self._shown:
            self._shown = shown
            nothing = (
                "No note holds all of these words." if self._tab == "Search" and self._query else _EMPTY[self._tab]
            )
            self.detail.show(item.card() if item else Text(nothing, "dim"))
            self.detail.scroll_home(animate=False)

    def _in_background(self, task: Callable[[], str | Text | None]) -> None:
        self.run_worker(partial(self._then_read, task), thread=True)

    def _then_read(self, task: Callable[[], str | Text | None]) -> None:
        try:
            if said := task():
                self.post_message(Told(plain(said) if isinstance(said, str) else said))
            with self._reading:
                tab = self._tab
                self.post_message(Loaded(tab, _items(self.line.memory, tab, self._query)))
        except Exception as error:
            self.post_message(Told(Text(redact(str(error))), failed=True))

    def _follow(self) -> None:
        for _ in self.line.changes(self._leaving):
            self._then_read(lambda: None)


def _items(memory: Library, tab: str, query: str) -> list[Item]:
    def notes(found: list[Found], row: Callable[[Found], Text]) -> list[Item]:
        return [Item(one.source.path, row(one), partial(knowledge.note_card, one), one) for one in found]

    match tab:
        case "Facts":
            return notes(memory.facts(), knowledge.fact_row)
        case "Contradictions":
            rows, cards = knowledge.contradiction_row, knowledge.contradiction_card
            return [Item(one.subject, rows(one), partial(cards, one)) for one in memory.contradictions()]
        case "Decisions":
            tree = memory.decisions()
            return [
                Item(one.decision.path, knowledge.branch_row(one), partial(knowledge.branch_card, one)) for one in tree
            ]
        case "Skills":
            return [
                Item(one.path, knowledge.skill_row(one), partial(knowledge.note_card, Found(one.source)), one)
                for one in memory.skills()
            ]
        case "Episodes":
            return notes(memory.episodes(), knowledge.episode_row)
    return notes(memory.search(query, 100) if query else [], knowledge.found_row)
