"""The Board screen: the lanes side by side, and all that is known of the selected ticket."""

from collections import defaultdict
from functools import partial

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from shiftline.vault.board import FINISHED, Board
from shiftline.vault.tickets import LANES, PRIORITIES, Card
from shiftline_tui.dossier import Dossier, dossier_card, dossier_of
from shiftline_tui.room.menu import Menu
from shiftline_tui.room.pager import Pager
from shiftline_tui.room.place import Place, matching
from shiftline_tui.text import plain, row

_UNREADABLE = "unreadable"
_LANES = (_UNREADABLE, *LANES)
_PRIORITY_MARKS = {"urgent": ("!! ", "red"), "high": ("! ", "yellow"), "low": ("↓ ", "dim")}
_LEAST_WIDTH = 19
_MOST_FOUND, _MOST_SHOWN = 1000, 20_000
_MEANINGS = {
    "backlog": "Nothing drains the backlog, so a ticket here costs nothing.",
    "idea": "The planner writes a spec for each ticket here.",
    "ready": "A ticket here has its spec, and is built in its turn.",
    "building": "A ticket here is being built, checked or reviewed.",
    "review": "A ticket here has a merge request in the inbox.",
    "blocked": "A ticket here waits on one request in the inbox.",
    "done": "Merged tickets end here.",
    "dropped": "Tickets that you give up end here.",
    _UNREADABLE: "",
}


class BoardScreen(Place):
    places = ("Board",)
    AUTO_FOCUS = ""

    def __init__(self) -> None:
        super().__init__()
        self.lanes = {lane: Menu[Card](lane, _row, lambda card: card.path, self._show_selected) for lane in _LANES}
        for menu in self.lanes.values():
            menu.add_class("one-of-many").display = False
        self.detail, self.lane = Pager("detail"), ""
        self._filter, self._found = "", set[str]()
        self._laid_out: tuple[Board | None, str, set[str]] | None = None
        self._shown: Dossier | None = None
        self._filling = False

    @property
    def selected(self) -> Card | None:
        return self.lanes[self.lane].selected if self.lane else None

    @property
    def ticket(self) -> Card:
        assert self.selected
        return self.selected

    def body(self) -> ComposeResult:
        yield from (Horizontal(*self.lanes.values(), id="list"), self.detail)

    def update(self) -> None:
        if self.now.board and (wanted := (self.now.board, self._filter, self._found)) != self._laid_out:
            self._laid_out = wanted
            self._fill(self.now.board)
        self._show_selected()

    def notice(self) -> Text:
        return row((f" /{self._filter}" * bool(self._filter), "cyan"))

    def labels(self) -> dict[str, str]:
        return super().labels() | {"right": "lane", "new": "new"}

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        if self.focused and self.focused.id in self.lanes and self.focused.id != self.lane:
            self._turn_to(self.focused.id)

    def do_left(self) -> None:
        self._step(-1)

    def do_right(self) -> None:
        self._step(1)

    def do_new(self) -> None:
        self.room.actions.do_new("backlog" if self.lane == "backlog" else "idea")

    def why_not_edit(self) -> str | None:
        return None if self.selected else "No ticket is selected."

    def why_not_move(self) -> str | None:
        return self.why_not_edit() or (
            None if self.ticket.id and self.ticket.lane else "Its note must be mended first."
        )

    why_not_copy = why_not_edit
    why_not_brief = why_not_take = why_not_move

    def do_edit(self) -> None:
        self.room.actions.edit(self.ticket.path)

    def do_copy(self) -> str:
        return self.room.actions.copy(self.ticket.id or self.ticket.path)

    def do_move(self) -> None:
        card, actions = self.ticket, self.room.actions
        lanes = [lane for lane in LANES if lane != card.lane]
        warning = " That stops its run and voids its requests." * (card.lane in ("building", "review", "blocked"))

        def move(index: int) -> None:
            self.room.act(lambda: f"{card.id} is in {self.line.move(card.id or '', lanes[index]).lane}.")

        actions.choose(f"Move {card.id}", f"To which lane?{warning}", list(map(Text, lanes)), move)

    def why_not_raise(self) -> str | None:
        return self.why_not_move() or ("It is already urgent." if self.ticket.priority == PRIORITIES[0] else None)

    def why_not_lower(self) -> str | None:
        return self.why_not_move() or ("It is already low." if self.ticket.priority == PRIORITIES[-1] else None)

    def do_raise(self, step: int = -1) -> None:
        """Not in the background, so that a second key starts from the first one's result."""
        name = self.ticket.id or ""
        position = PRIORITIES.index(self.line.vault.ticket(self.ticket).card.priority) + step
        self.line.prioritise(name, PRIORITIES[min(max(position, 0), len(PRIORITIES) - 1)])
        self.room.act(lambda: None)

    def do_lower(self) -> None:
        self.do_raise(1)

    def why_not_message(self) -> str | None:
        return self.why_not_move() or ("No agent reads it there." if self.lane in (*FINISHED, "review") else None)

    def do_message(self) -> None:
        self.room.actions.message(self.ticket.id or "")

    def why_not_stop_run(self) -> str | None:
        going = self.selected and (self.lane == "building" or self.room.actions.run_on(self.ticket.id))
        return None if going else "No run is going on it."

    def do_stop_run(self) -> None:
        self.room.actions.stop_run(self.ticket.id or "")

    def why_not_retry(self) -> str | None:
        return self.why_not_move() or (None if self.lane in ("blocked", "backlog") else "It has not failed or stopped.")

    def do_retry(self) -> None:
        self.room.actions.retry(self.ticket.id or "")

    def do_take(self) -> None:
        self.room.actions.take(self.ticket.id or "")

    def do_brief(self) -> None:
        self.room.open("memory", self.ticket.id or "")

    def why_not_revert(self) -> str | None:
        return self.why_not_move() or (None if self.lane == "done" else "It is not merged.")

    def do_revert(self) -> None:
        name, actions = self.ticket.id or "", self.room.actions
        body = plain(f"{self.ticket.title}\n\nThe revert lands on the base if the checks pass without the change.")

        def confirm(why: str) -> None:
            actions.confirm(f"Revert {name}?", body, lambda: self.line.revert(name, why))

        actions.ask(f"Why revert {name}?", "It goes in the commit, and agents read it.", confirm, "")

    def do_prune(self) -> None:
        self.room.act(lambda: f"{self.line.merges.ask_to_prune()} waits in the inbox. Nothing is deleted yet.")

    def do_filter(self) -> None:
        hint = "By id, title, priority, label or decision."
        self.room.actions.ask("Filter the board", hint, lambda text: self._narrow(text, set()), self._filter)

    def do_search(self) -> None:
        def search(text: str) -> None:
            def paths() -> set[str]:
                return {"", *(one.source.path for one in self.line.memory.search(text, _MOST_FOUND))}

            self.load("search", paths, partial(self._narrow, text))

        self.room.actions.ask("Find tickets", "Words of their text, in any of their forms.", search)

    def do_back(self) -> None:
        self._narrow("", set()) if self._filter and not self.zoomed else super().do_back()

    def _narrow(self, text: str, found: set[str]) -> None:
        self._filter, self._found = text, found
        self.update()
        if not self.selected:
            self._turn_to(next((lane for lane in _LANES if self.lanes[lane].items), self.lane))

    def _fill(self, board: Board) -> None:
        """The selection follows its ticket into another lane."""
        before, cards, self._filling = self.selected, defaultdict(list), True
        for card in board.cards:
            if card.path in self._found if self._found else not self._filter or matching(self._filter, _words(card)):
                cards[card.lane or _UNREADABLE].append(card)
        for lane, menu in self.lanes.items():
            urgent_first = sorted(cards[lane], key=lambda card: PRIORITIES.index(card.priority))
            menu.show(cards[lane][::-1] if lane in FINISHED else urgent_first)
            menu.border_title = f"{lane} {len(menu.items):,}"
            if before and (position := menu.find(before.path)) is not None:
                self.lane = lane
                menu.select(position)
        self._filling, busy = False, (_UNREADABLE, "blocked", "review", "building", "ready", "idea", "backlog", "done")
        gone = self.lane == _UNREADABLE and not cards[_UNREADABLE]
        self._turn_to(self.lane if self.lane and not gone else next((one for one in busy if cards[one]), "idea"))

    def _open_lanes(self) -> list[str]:
        return [lane for lane in _LANES if lane != _UNREADABLE or self.lanes[lane].items]

    def _step(self, direction: int) -> None:
        lanes = self._open_lanes()
        if self.lane and not self.zoomed:
            self._turn_to(lanes[(lanes.index(self.lane) + direction) % len(lanes)])

    def _turn_to(self, lane: str) -> None:
        self.lane = lane
        self._arrange()
        if lane and self.focused is not self.detail:
            self.set_focus(self.lanes[lane])
        self._show_selected()

    def _arrange(self) -> None:
        """As many lanes as fit, around the one in hand. An empty lane is narrow."""
        if not self.lane:
            return
        lanes, left = self._open_lanes(), self.app.size.width
        here, shown = lanes.index(self.lane), []
        for lane in sorted(lanes, key=lambda lane: abs(lanes.index(lane) - here)):
            left -= _LEAST_WIDTH if self.lanes[lane].items or lane == self.lane else _empty_width(lane)
            shown += [lane] * (left >= 0)
        for lane, menu in self.lanes.items():
            menu.display = lane in shown or lane == self.lane
            menu.styles.width = "1fr" if menu.items or lane == self.lane else _empty_width(lane)
        hidden = [f"{lane} {len(self.lanes[lane].items):,}" for lane in lanes if not self.lanes[lane].display]
        self.detail.border_title = f"Also: {', '.join(hidden)}" * bool(hidden)

    def _show_selected(self) -> None:
        if self._filling or not self.lane:
            return
        card = self.selected
        if card and card.id:
            self.load("ticket", partial(dossier_of, self.line, card.id), self._show)
        else:
            lesson = (
                f"{_MEANINGS[self.lane]}\n\n{self.key_for('new')} adds a ticket, and {self.key_for('move')} moves one."
            )
            self._shown = None
            self.detail.show(
                plain(card.problem or f"{card.path} gets its id at the next wake-up.") if card else Text(lesson, "dim")
            )
        self.frame()

    def _show(self, dossier: Dossier) -> None:
        if self.selected and self.selected.id == dossier.card.id and dossier != self._shown:
            if not self._shown or self._shown.card.id != dossier.card.id:
                self.detail.go_to(0)
            self._shown = dossier
            self.detail.show(Group(*(text[:_MOST_SHOWN] for text in dossier_card(dossier))))


def _empty_width(lane: str) -> int:
    return len(f"╭─ {lane} 0 ─╮")


def _words(card: Card) -> str:
    return f"{card.id} {card.title} {card.priority} {card.decision or ''} {' '.join(card.labels)}"


def _row(card: Card) -> Text:
    mark = ("✗ ", "red") if card.problem else _PRIORITY_MARKS.get(card.priority, "")
    return row((f"{card.id or '-'} ", "cyan"), mark, card.title)
