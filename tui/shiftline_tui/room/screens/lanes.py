"""The lanes side by side, and the detail of the selected ticket."""

from collections import defaultdict
from functools import partial

from rich.console import Group
from rich.text import Text

from shiftline import FINISHED, LANES, Board, Card, Lane, Plan
from shiftline_tui.render.plan import plan_title, why_held
from shiftline_tui.render.text import plain, row, tabs
from shiftline_tui.render.ticket_detail import TicketDetail, read_ticket_detail, ticket_detail_lines
from shiftline_tui.room.screens.base import BaseScreen
from shiftline_tui.room.screens.filtering import matches_filter
from shiftline_tui.room.widgets.menu import Menu

_UNREADABLE = "unreadable"
_LANES = (_UNREADABLE, *LANES)
_PRIORITY_MARKS = {"urgent": ("!! ", "red"), "high": ("! ", "yellow"), "low": ("↓ ", "dim")}
# The screen opens on the first of these lanes that has a ticket.
_OPENING_ORDER = (_UNREADABLE, Lane.BLOCKED, Lane.REVIEW, Lane.BUILDING, Lane.READY, Lane.IDEA, Lane.BACKLOG, Lane.DONE)
_MIN_LANE_WIDTH = 26
_MAX_TEXT_CHARS = 20_000


class Lanes:
    """The part of the Board screen that holds the cursor and the marks."""

    def __init__(self, screen: BaseScreen, ticket: str) -> None:
        self._screen = screen
        # The ticket to select, once the board has been read.
        self._wanted = ticket
        # The paths of the tickets that were marked to be changed together.
        self.marked: set[str] = set()
        self.menus = {lane: Menu[Card](lane, self._row, lambda card: card.path, self._show_selected) for lane in _LANES}
        for menu in self.menus.values():
            menu.add_class("lane")
            menu.display = False
        self.lane = ""
        self._filter = ""
        # The paths that a full-text search for the filter found.
        self._search_hits: set[str] = set()
        # Why each ticket that will not run is held, by its path.
        self._held: dict[str, str] = {}
        self._filled_with: tuple[Board, str, set[str]] | None = None
        self._is_filling = False
        self._shown: TicketDetail | None = None

    @property
    def selected(self) -> Card | None:
        return self.menus[self.lane].selected if self.lane else None

    @property
    def chosen(self) -> list[Card]:
        """The tickets to act on: the marked ones, or the selected one if none is marked or the screen is zoomed."""
        menus = self.menus.values() if self.marked and not self._screen.zoomed else ()
        marked = [card for menu in menus for card in menu.items if card.path in self.marked]
        return marked or list(filter(None, [self.selected]))

    def update(self) -> None:
        board = self._screen.snapshot.board
        if board and self._filled_with != (board, self._filter, self._search_hits):
            self._filled_with = (board, self._filter, self._search_hits)
            self._fill_lanes(board)
        self._show_selected()

    def show_plan(self, plan: Plan | None) -> None:
        self._screen.detail.set_title(plan_title(plan) if plan else "")
        held = {one.card.path: why_held(one) for one in plan.held} if plan else {}
        if held != self._held:
            self._held = held
            self._draw_detail()
            for menu in self.menus.values():
                menu.refresh()

    def tab_row(self) -> Text:
        """Every lane that has tickets, since only some may fit on the screen."""
        names = {lane: f"{lane} {len(self.menus[lane].items):,}" for lane in self._available_lanes()}
        return tabs(names.values(), names.get(self.lane, ""), self._screen.app.size.width)

    def follow_focus(self, name: str | None) -> None:
        if name in self.menus and name != self.lane:
            self._select_lane(name)

    def do_right(self, direction: int = 1) -> None:
        lanes = self._available_lanes()
        if self.lane and not self._screen.zoomed:
            self._select_lane(lanes[(lanes.index(self.lane) + direction) % len(lanes)])

    def do_mark(self) -> None:
        assert self.selected
        self.marked ^= {self.selected.path}
        self.menus[self.lane].action_step(1)

    def set_filter(self, text: str, search_hits: set[str]) -> None:
        self._search_hits = search_hits
        self._filter = text
        self.update()
        if not self.selected:
            self._select_lane(self._available_lanes()[0])

    def _passes_filter(self, card: Card) -> bool:
        return not self._filter or card.path in self._search_hits or matches_filter(self._filter, _filter_text(card))

    def _fill_lanes(self, board: Board) -> None:
        """Fill the lanes. If the selected ticket has moved to another lane, the selection follows it."""
        previous = board.get(self._wanted) or self.selected
        self._wanted = ""
        cards = defaultdict(list)
        for card in filter(self._passes_filter, board.cards):
            cards[card.lane or _UNREADABLE].append(card)
        self._is_filling = True
        for lane, menu in self.menus.items():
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
        """The lanes that have tickets. Empty lanes are not drawn."""
        return [lane for lane in _LANES if self.menus[lane].items] or [Lane.IDEA]

    def _select_lane(self, lane: str) -> None:
        self.lane = lane
        self.fit()
        if lane and self._screen.focused is not self._screen.detail:
            self._screen.set_focus(self.menus[lane])
        self._show_selected()

    def fit(self) -> None:
        """Show as many lanes as fit around the selected one."""
        if not self.lane:
            return
        lanes = self._available_lanes()
        selected_position = lanes.index(self.lane)
        nearest = sorted(lanes, key=lambda lane: abs(lanes.index(lane) - selected_position))
        shown = nearest[: max(self._screen.app.size.width // _MIN_LANE_WIDTH, 1)]
        for lane, menu in self.menus.items():
            menu.display = lane in shown
            menu.styles.width = "1fr"

    def _show_selected(self) -> None:
        if self._is_filling or not self.lane:
            return
        card = self.selected
        if card and card.id:
            self._screen.load("ticket", partial(read_ticket_detail, self._screen.line, card.id), self._show_detail)
        elif card:
            self._shown = None
            self._screen.detail.show(plain(card.problem or f"{card.path} gets its id at the next wake-up."))
        else:
            self._shown = None
            hint = "No ticket matches." if self._filter else f"No ticket yet. {self._screen.key_for('new')} writes one."
            self._screen.detail.show(Text(hint, "dim"))
        self._screen.update_bars()

    def _show_detail(self, ticket: TicketDetail) -> None:
        if self.selected and self.selected.id == ticket.card.id and ticket != self._shown:
            if not self._shown or self._shown.card.id != ticket.card.id:
                self._screen.detail.go_to(0)
            self._shown = ticket
            self._draw_detail()

    def _draw_detail(self) -> None:
        if self._shown:
            lines = ticket_detail_lines(self._shown, self._held.get(self._shown.card.path, ""))
            self._screen.detail.show(Group(*(text[:_MAX_TEXT_CHARS] for text in lines)))

    def _row(self, card: Card) -> Text:
        mark = row(("● " if card.path in self.marked else "", "cyan"))
        return mark + ticket_row(card, self._screen.snapshot.board, is_held=card.path in self._held)


def ticket_row(card: Card, board: Board | None, *, is_held: bool = False) -> Text:
    """A ticket's row. If it waits for other tickets, it names the first of them."""
    awaited = board.awaited(card) if board and card.after and card.lane not in FINISHED else []
    waits = f"←{awaited[0].id}{'+' if awaited[1:] else ''} " if awaited else "held " * is_held
    return row(
        (f"{card.id or '-'} ", "cyan"),
        ("✗ ", "red") if card.problem else _PRIORITY_MARKS.get(card.priority, ""),
        (waits, "yellow"),
        card.title,
    )


def _filter_text(card: Card) -> str:
    return f"{card.id} {card.title} {card.priority} {card.decision or ''} {' '.join(card.labels)}"
