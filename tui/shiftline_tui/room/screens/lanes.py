"""The part of the Board screen that shows the lanes side by side, and the detail of the selected ticket."""

from collections import defaultdict
from functools import partial

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from shiftline import FINISHED, LANES, Board, Card, Lane
from shiftline_tui.render.text import plain, row
from shiftline_tui.render.ticket_detail import TicketDetail, read_ticket_detail, ticket_detail_lines
from shiftline_tui.room.screens.filtering import FilteredScreen, filter_notice, matches_filter
from shiftline_tui.room.widgets.menu import Menu
from shiftline_tui.room.widgets.pager import Pager

_UNREADABLE = "unreadable"
_LANES = (_UNREADABLE, *LANES)
_PRIORITY_MARKS = {"urgent": ("!! ", "red"), "high": ("! ", "yellow"), "low": ("↓ ", "dim")}
# The screen opens on the first of these lanes that has a ticket.
_OPENING_ORDER = (_UNREADABLE, Lane.BLOCKED, Lane.REVIEW, Lane.BUILDING, Lane.READY, Lane.IDEA, Lane.BACKLOG, Lane.DONE)
_MIN_LANE_WIDTH = 26
_MAX_SEARCH_RESULTS = 1000
_MAX_TEXT_CHARS = 20_000


class LanesScreen(FilteredScreen):
    key_groups = ("Board",)
    filter_title = "Filter the board"
    filter_hint = "By id, title, priority, label or decision."
    AUTO_FOCUS = ""

    def __init__(self, ticket: str = "") -> None:
        super().__init__()
        # The ticket to select, once the board has been read.
        self._wanted = ticket
        # The paths of the tickets that were selected to be changed together.
        self.marked: set[str] = set()
        self.lanes = {lane: Menu[Card](lane, self._row, lambda card: card.path, self._show_selected) for lane in _LANES}
        for menu in self.lanes.values():
            menu.add_class("lane")
            menu.display = False
        self.detail = Pager("detail")
        self.lane = ""
        # The paths that a full-text search found. It is None while `_filter` is an ordinary filter.
        self._search_hits: set[str] | None = None
        self._filled_with: tuple[Board, str, set[str] | None] | None = None
        self._is_filling = False
        self._shown: TicketDetail | None = None

    @property
    def selected(self) -> Card | None:
        return self.lanes[self.lane].selected if self.lane else None

    @property
    def ticket(self) -> Card:
        assert self.selected
        return self.selected

    @property
    def ticket_id(self) -> str:
        assert self.ticket.id
        return self.ticket.id

    @property
    def chosen(self) -> list[Card]:
        """The marked tickets that are on the board, or else the one at the cursor or on the whole screen."""
        marked = (
            [card for menu in self.lanes.values() for card in menu.items if card.path in self.marked]
            if self.marked and not self.zoomed
            else []
        )
        return marked or list(filter(None, [self.selected]))

    def body(self) -> ComposeResult:
        yield from (Horizontal(*self.lanes.values(), id="list"), self.detail)

    def update_panes(self) -> None:
        board = self.snapshot.board
        if board and self._filled_with != (board, self._filter, self._search_hits):
            self._filled_with = (board, self._filter, self._search_hits)
            self._fill_lanes(board)
        self._show_selected()

    def notice(self) -> Text:
        return filter_notice(self._filter) + row((f" {len(self.marked)} selected" if self.marked else "", "cyan"))

    def footer_labels(self) -> dict[str, str]:
        return super().footer_labels() | {"new": "new", "back": ""}

    def on_resize(self) -> None:
        self._fit_lanes()

    def on_descendant_focus(self) -> None:
        if self.focused and self.focused.id in self.lanes and self.focused.id != self.lane:
            self._select_lane(self.focused.id)

    def do_left(self) -> None:
        self._step(-1)

    def do_right(self) -> None:
        self._step(1)

    def do_search(self) -> None:
        def search(text: str) -> None:
            def paths() -> set[str]:
                return {found.source.path for found in self.line.memory.search(text, _MAX_SEARCH_RESULTS)}

            self.load("search", paths, partial(self.set_filter, text))

        self.actions.ask("Find tickets", "Words of their text, in any of their forms.", search, one_line=True)

    def do_back(self) -> None:
        if self.marked and not self.zoomed:
            self.marked = set()
            for menu in self.lanes.values():
                menu.refresh()
        else:
            super().do_back()

    def set_filter(self, text: str, search_hits: set[str] | None = None) -> None:
        self._search_hits = search_hits
        super().set_filter(text)
        if not self.selected:
            self._select_lane(self._available_lanes()[0])

    def _passes_filter(self, card: Card) -> bool:
        if self._search_hits is not None:
            return card.path in self._search_hits
        return not self._filter or matches_filter(self._filter, _filter_text(card))

    def _fill_lanes(self, board: Board) -> None:
        """If the selected ticket has moved to another lane, the selection follows it."""
        previous = board.get(self._wanted) or self.selected
        self._wanted = ""
        cards = defaultdict(list)
        for card in filter(self._passes_filter, board.cards):
            cards[card.lane or _UNREADABLE].append(card)
        self._is_filling = True
        for lane, menu in self.lanes.items():
            if lane in FINISHED:
                menu.show(cards[lane][::-1])
            else:
                menu.show(sorted(cards[lane], key=lambda card: card.order))
            menu.border_title = f"{lane} {len(menu.items):,}"
            if previous and (position := menu.find(previous.path)) is not None:
                self.lane = lane
                menu.select(position)
        self._is_filling = False
        if self.lane in self._available_lanes():
            self._select_lane(self.lane)
        else:
            self._select_lane(next((lane for lane in _OPENING_ORDER if cards[lane]), Lane.IDEA))

    def _available_lanes(self) -> list[str]:
        """An empty lane takes no room, and is only named beneath the others."""
        return [lane for lane in _LANES if self.lanes[lane].items] or [Lane.IDEA]

    def _step(self, direction: int) -> None:
        lanes = self._available_lanes()
        if self.lane and not self.zoomed:
            self._select_lane(lanes[(lanes.index(self.lane) + direction) % len(lanes)])

    def _select_lane(self, lane: str) -> None:
        self.lane = lane
        self._fit_lanes()
        if lane and self.focused is not self.detail:
            self.set_focus(self.lanes[lane])
        self._show_selected()

    def _fit_lanes(self) -> None:
        """Show as many lanes as fit around the selected one."""
        if not self.lane:
            return
        lanes = self._available_lanes()
        selected_position = lanes.index(self.lane)
        nearest = sorted(lanes, key=lambda lane: abs(lanes.index(lane) - selected_position))
        shown = nearest[: max(self.app.size.width // _MIN_LANE_WIDTH, 1)]
        for lane, menu in self.lanes.items():
            menu.display = lane in shown
            menu.styles.width = "1fr"
        counts = {lane: len(self.lanes[lane].items) for lane in _LANES if lane not in shown}
        hidden = [f"{lane} {number:,}" for lane, number in counts.items() if number or lane != _UNREADABLE]
        hidden.sort(key=lambda text: text.endswith(" 0"))
        self.detail.border_title = f"Also: {', '.join(hidden)}" if hidden else ""

    def _show_selected(self) -> None:
        if self._is_filling or not self.lane:
            return
        card = self.selected
        if card and card.id:
            self.load("ticket", partial(read_ticket_detail, self.line, card.id), self._show_detail)
        elif card:
            self._shown = None
            self.detail.show(plain(card.problem or f"{card.path} gets its id at the next wake-up."))
        else:
            self._shown = None
            hint = "No ticket matches." if self._filter else f"No ticket yet. {self.key_for('new')} writes one."
            self.detail.show(Text(hint, "dim"))
        self.update_bars()

    def _show_detail(self, ticket: TicketDetail) -> None:
        if self.selected and self.selected.id == ticket.card.id and ticket != self._shown:
            if not self._shown or self._shown.card.id != ticket.card.id:
                self.detail.go_to(0)
            self._shown = ticket
            self.detail.show(Group(*(text[:_MAX_TEXT_CHARS] for text in ticket_detail_lines(ticket))))

    def _row(self, card: Card) -> Text:
        """A ticket that waits for others names the first of them."""
        board = self.snapshot.board
        awaited = board.awaited(card) if board and card.after and card.lane not in FINISHED else []
        return row(
            ("● " if card.path in self.marked else "", "cyan"),
            (f"{card.id or '-'} ", "cyan"),
            ("✗ ", "red") if card.problem else _PRIORITY_MARKS.get(card.priority, ""),
            (f"←{awaited[0].id}{'+' if awaited[1:] else ''} " if awaited else "", "yellow"),
            card.title,
        )


def _filter_text(card: Card) -> str:
    return f"{card.id} {card.title} {card.priority} {card.decision or ''} {' '.join(card.labels)}"
