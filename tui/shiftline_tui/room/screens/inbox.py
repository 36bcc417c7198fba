"""The part of the home screen that lists the requests of one product or all, and decides them."""

from collections.abc import Iterator, Sequence
from functools import partial

from rich.text import Text
from textual.content import Content

from shiftline import ShiftlineError, Verdict, type_of
from shiftline_tui.render.merge_request import unexpected_flags
from shiftline_tui.render.requests import choices, clipboard_text, follow_up_body, kind_colour
from shiftline_tui.render.stacks import as_tree, feature_row
from shiftline_tui.render.text import row, safe
from shiftline_tui.room.open_product import OpenProduct, Owned
from shiftline_tui.room.screens.base import BaseScreen
from shiftline_tui.room.screens.filtering import FilteredScreen, matches_filter
from shiftline_tui.room.screens.reading import ReadingScreen
from shiftline_tui.room.snapshot import last_event_number
from shiftline_tui.room.stopwatch import Stopwatch
from shiftline_tui.room.widgets.menu import Menu

_Key = tuple[OpenProduct, str]
_NO_REQUEST = "No request is on screen."


class InboxScreen(FilteredScreen, ReadingScreen):
    key_groups = ("Inbox", "Diff")
    filter_title = "Filter the inbox"
    filter_hint = "By product, kind, ticket, title or flag."

    def __init__(self) -> None:
        super().__init__()
        self.inbox = Menu[Owned]("inbox", self._row, lambda item: item.key, self._show_selected, "1 Inbox")
        self.stopwatch = Stopwatch(self._record_view)
        self._marked: list[_Key] = []
        # The last event's number when each request was decided here. It is hidden until a newer snapshot arrives.
        self._decided_at: dict[_Key, int] = {}
        self._inbox_is_sorted = False
        self._branches: dict[_Key, str] = {}

    def update_panes(self) -> None:
        products = self.room.shown_products
        self._branches = {}
        headings: dict[object, list[Text]] = {}
        items = [item for product in products for item in self._items_of(product, headings)]
        self._marked = [key for key in self._marked if key in self._branches]
        subtitle = [f"/{self._filter}"] if self._filter else []
        if self._marked:
            subtitle.append(f"{len(self._marked)} marked")
        self.inbox.border_subtitle = Content(safe(" ".join(subtitle)))
        self.inbox.empty_text = "nothing matches" if self._filter else "empty"
        # The inbox is sorted once the board has been read. Its new first row is then selected, unless a key came first.
        is_sorted = all(product.snapshot.board for product in products)
        select_first = is_sorted and not self._inbox_is_sorted and not self.stopwatch.touched
        self._inbox_is_sorted = is_sorted
        self.inbox.headings = headings
        self.inbox.show(items, 0 if select_first else None)

    def footer_labels(self) -> dict[str, str]:
        labels = super().footer_labels()
        if self.detail.request is None:
            return labels
        words = type_of(self.request).card().key_labels
        labels |= {"approve": words.get("approved", "approve"), "reject": words.get("rejected", "reject")}
        if "approved" not in choices(self.request):
            labels["approve"] = "answer"
        elif "answered" in choices(self.request):
            labels["advise"] = words.get("answered", "answer")
        if self.request.stacked_on:
            labels["approve"] = "approve to here"
        return labels

    def select_ticket(self, product: OpenProduct, ticket: str) -> bool:
        self.set_filter("")
        self.room.product = product
        own = (n for n, item in enumerate(self.inbox.items) if (item.product, item.request.ticket) == (product, ticket))
        if (position := next(own, None)) is not None:
            self.inbox.select(position)
        return position is not None

    def on_unmount(self) -> None:
        self.stopwatch.watch(None)

    def update_stopwatch(self) -> None:
        """Time the request on screen, unless another screen covers it or the room is read-only."""
        covered = any(isinstance(screen, BaseScreen) for screen in self.app.screen_stack[1:])
        self.stopwatch.watch(None if covered or self.room.read_only else self.detail.shown)

    def why_not_approve(self) -> str | None:
        return None if self.detail.request else _NO_REQUEST

    why_not_copy = why_not_approve

    def why_not_reject(self) -> str | None:
        if self.detail.request and "rejected" not in choices(self.request):
            return f"{self.request.id} cannot be rejected."
        return self.why_not_approve()

    def do_approve(self) -> None:
        from shiftline_tui.room.widgets.decision_dialogs import approval_dialog

        waiting = {item.key: item for item in self.inbox.items}
        # A request that fills the screen hides the list and its marks.
        marked = [] if self.zoomed else [waiting[key] for key in self._marked]
        chosen = _with_stacks(marked or [self.shown])
        if "approved" not in choices(chosen[0].request):
            self._ask_for_reply("answered")
            return

        def on_close(confirmed: bool | None) -> None:
            if confirmed:
                self._decide(chosen, "approved", "")

        self.app.push_screen(approval_dialog(chosen), on_close)

    def why_not_follow_up(self) -> str | None:
        if self.detail.request and not self.request.merge:
            return "Only a merge takes a follow-up ticket."
        return self.why_not_approve()

    def do_follow_up(self) -> None:
        from shiftline_tui.room.widgets.decision_dialogs import approval_dialog
        from shiftline_tui.room.widgets.ticket_form import Filled, TicketForm

        shown = self.shown
        chosen = _with_stacks([shown])
        heading = self.actions.titled(f"Follow-up to {shown.request.ticket}")
        written = [
            Filled(
                body=follow_up_body(shown.request, shown.line.merges.comments(shown.request)),
                after=shown.request.ticket or "",
            )
        ]

        def open_form() -> None:
            self.app.push_screen(TicketForm(heading, keep, written[-1], confirm, "follow-up"))

        def keep(filled: Filled) -> str:
            if not filled.title.strip():
                raise ShiftlineError("The ticket needs a title.")
            written.append(filled)
            return filled.title

        def confirm(title: str) -> None:
            self.app.push_screen(approval_dialog(chosen, title), on_close)

        def approve() -> str:
            filled = written[-1]
            names = [item.id for item in chosen]
            card = shown.line.approve_with_follow_up(names, filled.title, lane=filled.lane, **filled.fields)
            self._await_outcomes(chosen)
            return f"Added {card.id} to {card.lane}."

        def on_close(confirmed: bool | None) -> None:
            if not (confirmed and self.room.attempt(approve)):
                open_form()
            self.update_panes()

        open_form()

    def do_reject(self) -> None:
        self._ask_for_reply("rejected")

    def why_not_advise(self) -> str | None:
        if self.detail.request and "answered" not in choices(self.request):
            return f"{self.request.id} can only be approved or rejected."
        return self.why_not_approve()

    def do_advise(self) -> None:
        self._ask_for_reply("answered")

    def why_not_mark(self) -> str | None:
        if self.detail.request and (self.request.result or not type_of(self.request).card().in_batch):
            return "Only facts and unflagged merges can be approved in a batch."
        return self.why_not_approve()

    def do_mark(self) -> None:
        key = self.shown.key
        if key in self._marked:
            self._marked.remove(key)
        else:
            self._marked.append(key)
        self.update_panes()
        self.inbox.action_step(1)

    def why_not_take(self) -> str | None:
        if self.detail.request and not self.request.ticket:
            return f"{self.request.id} is not about a ticket."
        return self.why_not_approve()

    why_not_related = why_not_take

    def do_take(self) -> None:
        self.actions.take(self.request.ticket or "")

    def do_related(self) -> None:
        self.room.open_screen("board", self.request.ticket or "")

    def why_not_edit(self) -> str | None:
        request = self.detail.request
        if request and (request.ticket or type_of(request).card().notes):
            return None
        return "There is no note to edit here."

    def do_edit(self) -> None:
        request = self.request
        actions = self.actions
        paths = type_of(request).card().notes
        if len(paths) > 1:
            actions.choose(
                "Edit", "Which note?", [row(path) for path in paths], lambda index: actions.edit(paths[index])
            )
        elif paths:
            actions.edit(paths[0])
        elif request.ticket:
            card = actions.line.card(request.ticket)
            actions.edit_ticket(card, partial(actions.edit, card.path))

    def do_copy(self) -> str:
        diff_line = self.detail.line_at_cursor
        if diff_line and diff_line.path:
            return self.actions.copy(diff_line.location)
        return self.actions.copy(clipboard_text(self.request))

    def _items_of(self, product: OpenProduct, headings: dict[object, list[Text]]) -> Iterator[Owned]:
        """A product's requests as a tree. This also records each row's branch and headings."""
        snapshot = product.snapshot
        requests = [
            request
            for request in snapshot.inbox
            if snapshot.last_event > self._decided_at.get((product, request.id), -1)
            and matches_filter(self._filter, _filter_text(Owned(product, request), self.room.shows_all))
        ]
        for number, place in enumerate(as_tree(requests, snapshot.board)):
            item = Owned(product, place.request)
            self._branches[item.key] = place.branch
            if self.room.shows_all and not number:
                headings[item.key] = [row((product.name, "bold cyan"), (f" {len(requests)}", "dim"))]
            if snapshot.board and place.feature:
                headings.setdefault(item.key, []).append(feature_row(place.feature, snapshot.board))
            yield item

    def _show_selected(self) -> None:
        item = self.inbox.selected
        if item is None:
            self.detail.show_hint(self._empty_hint())
        else:
            previous = self.detail.shown
            if self.detail.show_request(item, item.product.snapshot.unblocks.get(item.id, 0)):
                self.load_new_diff()
            elif item != previous:
                self.load_diff(self.detail.diff_options)
            self.follow_product(item.product)
        self.update_stopwatch()
        self.update_bars()

    def follow_product(self, product: OpenProduct) -> None:
        """Called with the product of the selected request."""

    def _empty_hint(self) -> str:
        if self._filter:
            return f"No request matches.\n\n{self.key_for('back')} clears the filter."
        hint = "Nothing waits for you.\n\nMerges, questions and failures arrive here.\n"
        hint += f"Press {self.key_for('new')} to write a ticket."
        if not self.snapshot.status.on_duty:
            hint += f"\n\nThe engine of {self.room.product.name} is stopped. Press {self.key_for('start')} to start it."
        return hint

    def _ask_for_reply(self, verdict: Verdict) -> None:
        from shiftline_tui.room.widgets.decision_dialogs import reply_dialog

        shown = self.shown

        def on_close(text: str | None) -> None:
            if text is not None:
                self._decide([shown], verdict, text)

        self.app.push_screen(reply_dialog(shown, verdict), on_close)

    def _decide(self, chosen: Sequence[Owned], verdict: Verdict, text: str) -> None:
        """The decision is recorded on the UI thread, so that leaving the room straight afterwards cannot lose it."""
        self.stopwatch.watch(None)
        for product in dict.fromkeys(item.product for item in chosen):
            own = [item for item in chosen if item.product is product]
            if self.room.attempt(partial(product.line.decide_all, [item.id for item in own], verdict, text)):
                self._await_outcomes(own)
        # The next request opens on its card, and not in the middle of a diff.
        if self.zoomed:
            self.toggle_zoom()
        self.update_panes()

    def _await_outcomes(self, decided: Sequence[Owned]) -> None:
        """`decided` are all of one product."""
        room = self.room
        product = decided[0].product
        prefix = f"{product.name}: " if room.products[1:] else ""

        def report() -> None:
            for item in decided:
                try:
                    room.toast(prefix + product.line.outcome(item.id, room.closing))
                except ShiftlineError as error:
                    room.toast(f"{prefix}{error}", failed=True)

        self._decided_at |= dict.fromkeys((item.key for item in decided), last_event_number(product.line))
        room.change_in_background(report, product)

    def _record_view(self, item: Owned, seconds: float) -> None:
        self.room.attempt(lambda: item.line.merges.viewed(item.request, seconds))

    def _row(self, item: Owned) -> Text:
        request = item.request
        return row(
            (self._branches.get(item.key, ""), "dim"),
            ("● " if item.key in self._marked else "", "cyan"),
            (f"{request.asks.kind:<5} ", kind_colour(request)),
            (f"{request.ticket} " if request.ticket else "", "bold"),
            ("! " if unexpected_flags(request) or request.result else "", "yellow"),
            request.asks.title,
        )


def _with_stacks(chosen: Sequence[Owned]) -> list[Owned]:
    """Each request after those that it is built on."""
    steps = (Owned(item.product, step) for item in chosen for step in item.line.stack(item.request))
    return list({step.key: step for step in steps}.values())


def _filter_text(item: Owned, with_product: bool) -> str:
    request = item.request
    words = [request.id, request.asks.kind, request.ticket or "", request.asks.title, *request.asks.flags]
    return " ".join([*words, item.product.name] if with_product else words)
