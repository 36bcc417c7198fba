"""The card: a request, and under it its change, with a cursor for comments."""

from bisect import bisect_right
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.strip import Strip

from shiftline.desk import Reading
from shiftline.journal.views import Request
from shiftline_tui.card import card, heading
from shiftline_tui.diff import DiffLine, View, diff_lines
from shiftline_tui.room.pager import Pager
from shiftline_tui.text import safe

_EMPTY = "Nothing waits for you.\n\nMerges, questions and failures arrive here.\nPress n to add a ticket."
_STOPPED = "\n\nThe engine is stopped. Press s to start it."


class RequestCard(Pager):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "step(1)", show=False),
        Binding("k,up", "step(-1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__("", "card")
        self.request: Request | None = None
        self.reading: Reading | None = None
        self._view, self._left_to_you = View(), ""
        self._diff: list[DiffLine] = []
        self._wanted = 0

    @property
    def cursor(self) -> int | None:
        """The line of the change that keys act on. It stays in view, however the card is scrolled."""
        top = self.scroll_offset.y
        last = bisect_right(self.code_rows, top + self.scrollable_content_region.height - 1) - 1
        return min(max(self._wanted, bisect_right(self.code_rows, top - 1)), last) if last >= 0 else None

    @property
    def under_cursor(self) -> DiffLine | None:
        return self._diff[self.cursor] if self.has_focus and self.cursor is not None else None

    def show_request(self, request: Request | None, engine_stopped: bool) -> None:
        if request is None or request != self.request:
            self.reading, self._view, self._left_to_you, self._diff, self._wanted = None, View(), "", [], 0
            self.border_title = Content(safe(heading(request))) if request else ""
            self.show(card(request) if request else Text(_EMPTY + _STOPPED * engine_stopped, "dim"))
            self.scroll_home(animate=False)
        self.request = request

    def show_reading(self, request: Request, reading: Reading, left_to_you: str) -> None:
        if request == self.request:
            self.reading, self._left_to_you = reading, left_to_you
            self._draw()

    def turn_view(self, name: str) -> None:
        self._view = replace(self._view, whole=self._view.whole != (name == "whole"))
        self._view = replace(self._view, unfolded=self._view.unfolded != (name == "unfolded"))
        self._draw()

    def jump(self, direction: int) -> None:
        """To the next or the last hunk, which comes to the top."""
        now = self.cursor if self.has_focus and self.cursor is not None else self._wanted
        hunks = [number for number, line in enumerate(self._diff) if line.opens and (number - now) * direction > 0]
        if hunks:
            self._wanted = hunks[0 if direction > 0 else -1]
        self.scroll_to(y=self.code_rows[self._wanted] - 1 if hunks else 0 if direction < 0 else None, animate=False)
        self._wanted *= bool(hunks or direction > 0)
        self.refresh()

    def action_step(self, direction: int) -> None:
        now, top = self.cursor, self.scroll_offset.y
        if now is None or not 0 <= now + direction < len(self._diff):
            self.scroll_relative(y=direction, animate=False)
            return
        self._wanted = now + direction
        row, height = self.code_rows[self._wanted], self.scrollable_content_region.height
        self.scroll_to(y=max(min(top, row), row - height + 1), animate=False, immediate=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        strip, cursor = super().render_line(y), self.cursor if self.has_focus else None
        if cursor is None or self.code_rows[cursor] != self.scroll_offset.y + y:
            return strip
        return Strip.join(
            [Strip(Text("▸", "bold cyan").render(self.app.console)).apply_style(self.rich_style), strip.crop(1)]
        )

    def _draw(self) -> None:
        if self.request and self.reading:
            evidence = self.request.asks.evidence
            self._diff = list(diff_lines(self.reading, evidence.findings if evidence else [], self._view))
            self.show(card(self.request, self._left_to_you), code=[(line.text, line.style) for line in self._diff])
