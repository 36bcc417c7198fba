"""The home screen: the inbox with the selected request, and the board, the agents and the bus at a glance."""

import time
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from shiftline import Lane, Run, WorkerList, listed_vaults
from shiftline_tui.render.status import since_last_visit, workers_row
from shiftline_tui.render.text import bus_row, duration, row, safe
from shiftline_tui.room.actions import SharedActions
from shiftline_tui.room.open_product import OpenProduct
from shiftline_tui.room.screens.inbox import InboxScreen
from shiftline_tui.room.widgets.pager import Pager

_LANE_ROWS = ((Lane.IDEA, Lane.READY, Lane.BUILDING), (Lane.REVIEW, Lane.BLOCKED, Lane.DONE))
_WIDE_COLUMNS = 110
_WORKERS_SECONDS = 15


class HomeScreen(InboxScreen):
    AUTO_FOCUS = "#inbox"
    spans_products = True

    def __init__(self) -> None:
        super().__init__()
        self.board = Pager("board", "2 Board")
        self.agents = Pager("agents", "3 Agents")
        self.bus = Pager("bus", "4 Bus", follows_end=True)
        for pane in (self.board, self.agents, self.bus):
            pane.can_focus = False
        self._titles: dict[Pager, str] = {}

    def body(self) -> ComposeResult:
        with Horizontal(id="middle"):
            yield Vertical(self.inbox, self.board, self.agents, id="side")
            yield self.detail
        yield self.bus

    def on_mount(self) -> None:
        self._ticker = self.set_interval(1, self._show_runs, pause=True)
        self.set_interval(_WORKERS_SECONDS, self._ask_about_workers)
        self._ask_about_workers()
        self.redraw()

    def update_panes(self) -> None:
        super().update_panes()
        self.set_class(self.room.shows_all, "all-products")
        self._show_product()

    def follow_product(self, product: OpenProduct) -> None:
        if product is not self.room.product:
            self.room.product = product
            self._show_product()

    def do_new(self) -> None:
        """With several products on screen, the operator says whose ticket it is."""
        room = self.room
        products = room.shown_products
        if not products[1:]:
            self.actions.do_new()
            return
        from shiftline_tui.room.widgets.dialogs import ChoiceDialog

        def write(index: int | None) -> None:
            if index is not None:
                SharedActions(room, products[index]).do_new()

        names = [row(product.name) for product in products]
        dialog = ChoiceDialog("New ticket", Text("For which product?"), names, products.index(room.product))
        room.push_screen(dialog, write)

    def _show_product(self) -> None:
        owner = f" of {self.room.product.name}" if self.room.shows_all else ""
        for pane, title in ((self.board, "2 Board"), (self.agents, "3 Agents"), (self.bus, "4 Bus")):
            if self._titles.get(pane) != title + owner:
                self._titles[pane] = title + owner
                pane.border_title = Content(safe(title + owner))
        self._show_board()
        self._show_runs()
        self._show_bus()
        if any(run.state == "running" for run in self.snapshot.runs):
            self._ticker.resume()
        else:
            self._ticker.pause()

    def notice(self) -> Text:
        snapshots = [product.snapshot for product in self.room.shown_products]
        waiting = sum(snapshot.status.waiting for snapshot in snapshots)
        visit = Text(" ") + since_last_visit([snapshot.digest for snapshot in snapshots], waiting)
        return self.reading_notice() or visit + Text(f"  {self.key_for('dismiss_summary')} resets", "dim")

    def footer_labels(self) -> dict[str, str]:
        labels = super().footer_labels()
        if self.zoomed:
            return labels
        status = self.snapshot.status
        if status.engine == "paused":
            labels["pause"] = "resume"
        elif status.on_duty:
            labels["pause"] = "pause"
        else:
            labels["start"] = "start"
        if self.app.size.width >= _WIDE_COLUMNS:
            labels |= {"edit": "edit", "filter": "filter", "palette": "actions"}
        if self.room.products[1:] or self._has_other_products:
            labels["products"] = "products"
        return labels | {"new": "new"}

    @cached_property
    def _has_other_products(self) -> bool:
        return bool(listed_vaults(self.line.root).keys() - {self.room.product.name})

    def do_inbox(self) -> None:
        if self.zoomed:
            self.toggle_zoom()
        self.toggle_class("inbox-alone")
        self.set_focus(self.inbox)

    def do_back(self) -> None:
        if not self.zoomed:
            self.remove_class("inbox-alone")
        super().do_back()

    def why_not_message(self) -> str | None:
        """These keys act on the ticket of the request on screen, or with no request on a run in the Agents pane."""
        if not (request := self.detail.request):
            return None if self.snapshot.runs else "No run is in progress."
        if request.ticket and self.actions.live_run(request.ticket):
            return None
        return f"{request.ticket or request.id} has no run in progress. {self.key_for('agents')} lists the runs."

    why_not_stop_run = why_not_message

    def do_message(self) -> None:
        self._with_run("Message", self.actions.message)

    def do_stop_run(self) -> None:
        self._with_run("Stop", self.actions.stop_run)

    def _with_run(self, title: str, then: Callable[[str], None]) -> None:
        if self.detail.request:
            then(self.request.ticket or "")
        else:
            self.actions.choose_run(title, then)

    def _show_board(self) -> None:
        board = self.snapshot.board
        if board is None:
            self.board.show(Text("reading…", "dim"))
            return
        counts = Counter(card.lane for card in board.cards)
        rows = [
            row(*((f"{lane} {counts[lane]} ", "" if counts[lane] else "dim") for lane in lanes)) for lanes in _LANE_ROWS
        ]
        self.board.show(Group(*rows))
        if problems := sum(1 for card in board.cards if card.problem):
            self.board.border_subtitle = f"! {problems} to fix"
        else:
            self.board.border_subtitle = f"backlog {counts['backlog']}" if counts[Lane.BACKLOG] else ""

    def _show_bus(self) -> None:
        latest = self.snapshot.bus[-self.app.size.height // 3 :]
        hint = row(("Each move of a ticket adds a line here.", "dim"))
        self.bus.show(Group(*map(bus_row, latest)) if latest else hint)

    def _ask_about_workers(self) -> None:
        """Asking the server can take seconds, so it is not part of the snapshot."""
        for product in self.room.shown_products:
            if product.snapshot.status.workers_queue:
                self.load(f"workers of {product.name}", product.line.workers, partial(self._show_workers, product))

    def _show_workers(self, product: OpenProduct, workers: WorkerList | None) -> None:
        product.workers = workers
        self._show_runs()

    def _show_runs(self) -> None:
        rows = [*map(row, self.snapshot.in_progress), *map(_run_row, self.snapshot.runs)]
        if (workers := self.room.product.workers) and self.snapshot.status.workers_queue:
            rows.insert(0, row() + workers_row(workers))
        self.agents.show(Group(*rows) if rows else Text("no run", "dim"))


def _run_row(run: Run) -> Text:
    if run.state != "running":
        return row((f"{run.agent} {run.ticket} {run.doing}", "dim"))
    elapsed = duration(time.time() - run.since)
    return row((f"{run.agent} ", "cyan"), (f"{run.ticket} ", "bold"), (f"{elapsed} ", "dim"), run.doing)
