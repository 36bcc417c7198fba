"""The card: a request, and under it its change, with a cursor for comments."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.strip import Strip

from shiftline.evidence.code import lexer_for
from shiftline.journal.views import Request
from shiftline.line import Line
from shiftline_tui.card import card, heading
from shiftline_tui.diff import DiffLine, View, diff_lines
from shiftline_tui.room.pager import Pager
from shiftline_tui.text import safe

if TYPE_CHECKING:
    from shiftline.desk import Reading


@dataclass(frozen=True)
class Change:
    """`hunks` and `files` are the lines on which each begins."""

    request: Request
    reading: "Reading"
    lines: list[DiffLine]
    hunks: list[int]
    files: list[int]
    left_to_you: str


def prepared(line: Line, request: Request, view: View) -> Change:
    """All that takes time, for a thread to do."""
    reading, evidence = line.merges.reading(request), request.asks.evidence
    lines = list(diff_lines(reading, evidence.findings if evidence else [], view))
    hunks = [number for number, one in enumerate(lines) if one.opens]
    files = [
        now
        for before, now in zip([None, *hunks], hunks, strict=False)
        if before is None or lines[before].path != lines[now].path
    ]
    for number in files[:100]:
        lexer_for(lines[number].path or "")
    return Change(request, reading, lines, hunks, files, line.merges.left_to_you(request))


class Reader(Pager):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "step(1)", show=False),
        Binding("k,up", "step(-1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__("detail")
        self.request: Request | None = None
        self.view, self.has_folds = View(), False
        self._change: Change | None = None
        self._wanted = self._frees = 0

    @property
    def reading(self) -> "Reading | None":
        return self._change.reading if self._change else None

    @property
    def patch(self) -> str:
        reading = self.reading
        return "" if reading is None else reading.interdiff if reading.since and not self.view.whole else reading.diff

    @property
    def cursor(self) -> int | None:
        """The line of the change that keys act on. It stays in view, however the card is scrolled."""
        top = self.scroll_offset.y
        last = min(self.row_at(top + self.room.height - 1), len(self.rows) - 1)
        return min(max(self._wanted, self.row_at(top - 1) + 1), last) if last >= 0 else None

    @property
    def under_cursor(self) -> DiffLine | None:
        cursor = self.cursor if self.screen.focused is self else None
        return self._change.lines[cursor] if self._change and cursor is not None else None

    def show_nothing(self, lesson: str) -> None:
        self.request, self._change, self.has_folds, self.border_title = None, None, False, ""
        self.show(Text(lesson, "dim"))

    def show_request(self, request: Request, frees: int) -> bool:
        """Whether it is another than was on screen."""
        is_new = not self._is_on_screen(request)
        is_news = frees != self._frees or request != self.request
        if is_new:
            self._change, self.has_folds, self._wanted = None, False, 0
            self.border_title = Content(safe(heading(request)))
            self.go_to(0)
        self.request, self._frees = request, frees
        if is_new or is_news:
            self._draw()
        return is_new

    def show_change(self, change: Change) -> None:
        if self._is_on_screen(change.request):
            self._change, self.has_folds = change, any(one.folded for one in change.reading.passages)
            self._draw()

    def jump(self, direction: int, *, by_file: bool = False) -> None:
        """The hunk or file comes to the top. Before the first is the card."""
        if self._change:
            places = self._change.files if by_file else self._change.hunks
            now = self.cursor if self.has_focus and self.cursor is not None else self._wanted
            index = bisect_right(places, now) if direction > 0 else bisect_left(places, now) - 1
            if index < len(places):
                self._wanted = places[index] if index >= 0 else 0
                self.go_to(self.line_of(self._wanted) - 1 if index >= 0 else 0)
                self.refresh()

    def action_step(self, direction: int) -> None:
        now, top = self.cursor, self.scroll_offset.y
        if now is None or not 0 <= now + direction < len(self.rows):
            return self.go_to(top + direction)
        self._wanted = now + direction
        line = self.line_of(self._wanted)
        self.go_to(max(min(top, line), line - self.room.height + 1))
        self.refresh()
        return None

    def render_line(self, y: int) -> Strip:
        strip, cursor = super().render_line(y), self.cursor if self.has_focus else None
        if cursor is None or self.line_of(cursor) != self.scroll_offset.y + y:
            return strip
        return Strip.join([self.drawn(Text("▸", "bold cyan")).crop(0, 1), strip.crop(1)])

    def _is_on_screen(self, request: Request) -> bool:
        return self.request is not None and (self.request.id, self.request.result) == (request.id, request.result)

    def _draw(self) -> None:
        if self.request:
            left_to_you, lines = (self._change.left_to_you, self._change.lines) if self._change else ("", ())
            self.show(card(self.request, left_to_you, self._frees), lines)
