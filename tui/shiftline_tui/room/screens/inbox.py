"""The part of the home screen that lists the requests of one product or all, and decides them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rich.text import Text

from shiftline import Request, ShiftlineError, Verdict, type_of
from shiftline_tui.render.requests import choices, clipboard_text, follow_up_body, inbox_row
from shiftline_tui.render.stacks import as_tree, feature_row
from shiftline_tui.render.text import row
from shiftline_tui.room import programs
from shiftline_tui.room.open_product import OpenProduct, Owned, last_event_number
from shiftline_tui.room.screens.base import BaseScreen
from shiftline_tui.room.screens.filtering import matches_filter
from shiftline_tui.room.screens.reading import Reader
from shiftline_tui.room.stopwatch import Stopwatch
from shiftline_tui.room.widgets.menu import Menu

_Key = tuple[OpenProduct, str]
_Then = Callable[[], object] | None
_NO_REQUEST = "No request is on screen."


class Inbox:
    """The list of requests, and beneath them the changes that merged unread.

    Actions apply to the one that `reader` shows. `on_select` follows the selection.
    """

    def __init__(self, screen: BaseScreen, reader: Reader, on_select: Callable[[], None]) -> None:
        self._screen = screen
        self._reader = reader
        self.menu = Menu[Owned]("inbox", self._row, lambda item: item.key, on_select)
        self.stopwatch = Stopwatch(self._record_view)
        self._marked: list[_Key] = []
        # The journal's head when each request was decided here. The request is hidden until a newer snapshot arrives.
        self._decided_at: dict[_Key, int] = {}
        self._inbox_is_sorted = False
        self._branches: dict[_Key, str] = {}

    @property
    def marked(self) -> int:
        return len(self._marked)

    @property
    def _request(self) -> Request | None:
        return self._reader.detail.request

    def update(self, typed: str) -> None:
        """Fill the list from the latest snapshots, with `typed` as the filter."""
        products = self._screen.room.shown_products
        self._branches = {}
        headings: dict[object, list[Text]] = {}
        items = [item for product in products for item in self._items_of(product, typed, headings)]
        self._marked = [key for key in self._marked if key in self._branches]
        waiting = len(items)
        items += [item for product in products for item in self._unread_of(product, typed, headings)]
        if items and not waiting:
            headings[items[0].key].insert(0, row(("nothing matches" if typed else "Nothing waits for you.", "dim")))
        self.menu.empty_text = "nothing matches" if typed else "empty"
        # The inbox is sorted once the board has been read. The new first row is selected, unless a key was pressed.
        is_sorted = all(product.snapshot.board for product in products)
        select_first = is_sorted and not self._inbox_is_sorted and not self.stopwatch.touched
        self._inbox_is_sorted = is_sorted
        self.menu.headings = headings
        self.menu.show(items, 0 if select_first else None)

    def footer_labels(self) -> dict[str, str]:
        if self._request is None or self._request.state == "closed":
            return {}
        card = type_of(self._request).card()
        words = card.key_labels
        labels = {"approve": words.get("approved", "approve"), "reject": words.get("rejected", "reject")}
        if "approved" not in choices(self._request):
            labels["approve"] = "choose" if card.options else "answer"
        elif "answered" in choices(self._request):
            labels["advise"] = words.get("answered", "answer")
        if card.fix:
            labels["fix"] = card.fix.label
        if self._request.stacked_on:
            labels["approve"] = "approve to here"
        return labels

    def select_ticket(self, product: OpenProduct, ticket: str) -> bool:
        self._screen.room.product = product
        own = (n for n, item in enumerate(self.menu.items) if (item.product, item.request.ticket) == (product, ticket))
        if (position := next(own, None)) is not None:
            self.menu.select(position)
        return position is not None

    def why_not_approve(self) -> str | None:
        if self._request and self._request.state != "open":
            undo = "" if self._reader.why_not_revert() else f" {self._screen.key_for('revert')} reverts it."
            return f"{self._request.id} is already {self._request.verdict or 'closed'}.{undo}"
        return self.why_not_copy()

    def why_not_copy(self) -> str | None:
        return None if self._request else _NO_REQUEST

    def why_not_reject(self) -> str | None:
        if self._request and "rejected" not in choices(self._request):
            return f"{self._request.id} cannot be rejected."
        return self.why_not_approve()

    def do_approve(self) -> None:
        from shiftline_tui.room.widgets.decision_dialogs import approval_dialog

        waiting = {item.key: item for item in self.menu.items}
        # A request that fills the screen hides the list and its marks.
        marked = [] if self._screen.zoomed else [waiting[key] for key in self._marked]
        if not marked and self._reader.editor.offer_draft():
            return
        chosen = _with_stacks(marked or [self._reader.shown])
        if "approved" not in choices(chosen[0].request):
            self.answer(self._reader.shown)
            return

        self._screen.actions.open_dialog(approval_dialog(chosen), lambda _: self._decide(chosen, "approved", ""))

    def answer(self, item: Owned, then: _Then = None) -> None:
        """Offer a request's options, if it has any, and otherwise a field. `then` follows a recorded answer."""
        from shiftline_tui.room.widgets.decision_dialogs import options_dialog

        options = type_of(item.request).card().options

        def pick(index: int) -> None:
            if index < len(options):
                self._decide([item], "answered", str(index + 1), then)
            else:
                self.ask_for_reply("answered", item, then=then)

        if options:
            self._screen.actions.open_dialog(options_dialog(item), pick)
        else:
            pick(0)

    def why_not_agree(self) -> str | None:
        if self._request and not type_of(self._request).card().default:
            return f"{self._request.id} recommends no answer."
        return self.why_not_approve()

    def do_agree(self) -> None:
        shown = self._reader.shown
        self._decide([shown], "answered", str(type_of(shown.request).card().default))

    def why_not_follow_up(self) -> str | None:
        if self._request and not self._request.merge:
            return "Only a merge takes a follow-up ticket."
        return self.why_not_approve()

    def do_follow_up(self) -> None:
        from shiftline_tui.room.widgets.decision_dialogs import approval_dialog
        from shiftline_tui.room.widgets.ticket_form import Filled, TicketForm

        if self._reader.editor.offer_draft():
            return
        shown = self._reader.shown
        chosen = _with_stacks([shown])
        heading = self._screen.actions.titled(f"Follow-up to {shown.request.ticket}")
        body = follow_up_body(shown.request, shown.line.merges.comments(shown.request))
        written = [Filled(body=body, after=shown.request.ticket or "")]

        def open_form() -> None:
            decisions = self._screen.actions.decisions
            self._screen.app.push_screen(
                TicketForm(heading, keep, written[-1], confirm, "follow-up", decisions=decisions)
            )

        def keep(filled: Filled) -> str:
            if not filled.title.strip():
                raise ShiftlineError("The ticket needs a title.")
            written.append(filled)
            return filled.title

        def confirm(title: str) -> None:
            self._screen.app.push_screen(approval_dialog(chosen, title), on_close)

        def approve() -> str:
            filled = written[-1]
            names = [item.id for item in chosen]
            card = shown.line.approve_with_follow_up(names, filled.title, lane=filled.lane, **filled.fields)
            self._await_outcomes(chosen)
            return f"Added {card.id} to {card.lane}."

        def on_close(confirmed: bool | None) -> None:
            if not (confirmed and self._screen.room.attempt(approve)):
                open_form()
            self._screen.update_panes()

        open_form()

    def do_reject(self) -> None:
        self.ask_for_reply("rejected", self._reader.shown)

    def why_not_advise(self) -> str | None:
        if self._request and "answered" not in choices(self._request):
            return f"{self._request.id} can only be approved or rejected."
        return self.why_not_approve()

    def do_advise(self) -> None:
        self.ask_for_reply("answered", self._reader.shown)

    def why_not_fix(self) -> str | None:
        if self._request and not type_of(self._request).card().fix:
            return f"{self._request.id} offers no fix."
        return self.why_not_approve()

    def do_fix(self) -> None:
        shown = self._reader.shown
        programs.run_command(self._screen.room, shown.line, f"fix {shown.id}")

    def why_not_mark(self) -> str | None:
        if self._request and (self._request.result or not type_of(self._request).card().in_batch):
            return "Only facts, specs and unflagged merges with all their evidence can be approved in a batch."
        return self.why_not_approve()

    def do_mark(self) -> None:
        key = self._reader.shown.key
        if key in self._marked:
            self._marked.remove(key)
        else:
            self._marked.append(key)
        self._screen.update_panes()
        self.menu.action_step(1)

    def why_not_take(self) -> str | None:
        if self._request and not self._request.ticket:
            return f"{self._request.id} is not about a ticket."
        return self.why_not_approve()

    def why_not_related(self) -> str | None:
        return None if self._screen.ticket_id else self.why_not_take()

    def do_related(self) -> None:
        self._screen.room.open_screen("board", self._screen.ticket_id)

    def why_not_edit(self) -> str | None:
        request = self._request
        if request and (request.ticket or type_of(request).card().notes):
            return None
        return "There is no note to edit here."

    def do_edit(self) -> str | None:
        if self._reader.editor.can_edit:
            return self._reader.editor.edit(self._edit_note)
        self._edit_note()
        return None

    def _edit_note(self) -> None:
        request = self._reader.shown.request
        actions = self._screen.actions
        paths = type_of(request).card().notes
        if paths:
            actions.choose("Edit", "Which note?", list(map(row, paths)), lambda index: actions.edit(paths[index]))
        elif request.ticket:
            card = actions.line.card(request.ticket)
            actions.edit_ticket(card, partial(actions.edit, card.path))

    def do_copy(self) -> str:
        diff_line = self._reader.detail.line_at_cursor
        if diff_line and diff_line.path:
            return self._screen.actions.copy(diff_line.location)
        return self._screen.actions.copy(clipboard_text(self._reader.shown.request))

    def _items_of(self, product: OpenProduct, typed: str, headings: dict[object, list[Text]]) -> Iterator[Owned]:
        """A product's requests as a tree. This also records each row's branch and headings."""
        snapshot = product.snapshot
        requests = [
            request
            for request in snapshot.inbox
            if snapshot.last_event > self._decided_at.get((product, request.id), -1)
            and matches_filter(typed, _filter_text(Owned(product, request), self._screen.room.shows_all))
        ]
        for number, place in enumerate(as_tree(requests, snapshot.board)):
            item = Owned(product, place.request)
            self._branches[item.key] = place.branch
            if self._screen.room.shows_all and not number:
                headings[item.key] = [row((product.name, "bold cyan"), (f" {len(requests)}", "dim"))]
            if snapshot.board and place.feature:
                headings.setdefault(item.key, []).append(feature_row(place.feature, snapshot.board))
            yield item

    def _unread_of(self, product: OpenProduct, typed: str, headings: dict[object, list[Text]]) -> list[Owned]:
        """What a rule has merged since the summary began. This also records its heading."""
        digest, shows_all = product.snapshot.digest, self._screen.room.shows_all
        merged = (Owned(product, request) for request in digest.unread if request.state == "closed")
        items = [item for item in merged if matches_filter(typed, _filter_text(item, shows_all))]
        if items:
            number = f" {len(digest.unread)} of {digest.by_rule}" if digest.by_rule > len(digest.unread) else ""
            headings[items[0].key] = [
                row(("Merged unread", "bold cyan"), f" in {product.name}" * shows_all, (number, "dim"))
            ]
        return items

    def ask_for_reply(self, verdict: Verdict, item: Owned, text: str = "", then: _Then = None) -> None:
        from shiftline_tui.room.widgets.decision_dialogs import reply_dialog

        dialog = reply_dialog(item, verdict, text, self._screen.room.toast)
        self._screen.actions.open_dialog(dialog, partial(self._decide, [item], verdict, then=then))

    def _decide(self, chosen: Sequence[Owned], verdict: Verdict, text: str, then: _Then = None) -> None:
        """Record a decision on the UI thread, so that leaving the room straight afterwards cannot lose it."""
        self.stopwatch.watch(None)
        for product in dict.fromkeys(item.product for item in chosen):
            own = [item for item in chosen if item.product is product]
            decide = partial(product.line.decide_all, [item.id for item in own], verdict, text, batch=len(chosen) > 1)
            if self._screen.room.attempt(decide):
                self._await_outcomes(own)
                if then:
                    then()
        # The next request opens on its card, and not in the middle of a diff.
        if self._screen.zoomed:
            self._screen.toggle_zoom()
        self._screen.update_panes()

    def _await_outcomes(self, decided: Sequence[Owned]) -> None:
        """Show each decision's outcome as a toast when it arrives. The requests must all belong to one product."""
        room = self._screen.room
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
        self._screen.room.attempt(lambda: item.line.merges.viewed(item.request, seconds))

    def _row(self, item: Owned) -> Text:
        request = item.request
        if request.state == "closed":
            fault = item.product.snapshot.digest.faults.get(item.id)
            return row((f"{request.ticket} ", "bold"), (f"({fault}) " if fault else "", "yellow"), request.asks.title)
        start = row((self._branches.get(item.key, ""), "dim"), ("● " if item.key in self._marked else "", "cyan"))
        return start + inbox_row(request, self.menu.view_size.width - start.cell_len - 1)


def _with_stacks(chosen: Sequence[Owned]) -> list[Owned]:
    """The chosen requests with those that they are built on, in the order in which they land."""
    steps = (Owned(item.product, step) for item in chosen for step in item.line.stack(item.request))
    return list({step.key: step for step in steps}.values())


def _filter_text(item: Owned, with_product: bool) -> str:
    request = item.request
    words = [request.id, request.asks.kind, request.ticket or "", request.asks.title, *request.asks.flags]
    return " ".join([*words, item.product.name] if with_product else words)
