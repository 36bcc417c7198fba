"""The History screen: past decisions, the newest first, and the card that each was made on."""

from rich.text import Text

from shiftline_tui.render.requests import decision_row, request_card, request_heading
from shiftline_tui.room.open_product import Owned
from shiftline_tui.room.screens.filtering import FilteredScreen, matches_filter
from shiftline_tui.room.widgets.menu import Menu
from shiftline_tui.room.widgets.pager import Pager

_MOST_PER_PRODUCT = 200


class HistoryScreen(FilteredScreen):
    key_groups = ("History",)
    filter_title = "Filter the history"
    filter_hint = "By name, product, ticket, verdict or title."
    spans_products = True

    def __init__(self) -> None:
        super().__init__()
        self.decisions = Menu[Owned]("list", self._row, lambda item: item.key, self._show_selected, "9 History")
        self.decisions.empty_text = "No decision yet."
        self.detail = Pager("detail")
        self.panes = [self.decisions, self.detail]

    def update_panes(self) -> None:
        self.load("history", self._read, self.decisions.show)

    def _read(self) -> list[Owned]:
        products = [product for product in self.room.shown_products if not product.problem]
        items = (Owned(product, request) for product in products for request in product.line.history(_MOST_PER_PRODUCT))
        matching = (item for item in items if matches_filter(self._filter, self._row(item).plain))
        return sorted(matching, key=lambda item: -(item.request.decided_at or 0))

    def _row(self, item: Owned) -> Text:
        return decision_row(item.request, item.product.name if self.room.shows_all else "")

    def _show_selected(self) -> None:
        item = self.decisions.selected
        self.detail.set_title(f"{item.product.name} · {request_heading(item.request)}" if item else "")
        self.detail.show(request_card(item.request) if item else None)
