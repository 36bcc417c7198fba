"""Bar plots in block characters, which need neither colour nor a special font."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_MAX_BAR_WIDTH = 4


@dataclass(frozen=True)
class Bars:
    """One bar per value. If they do not fit, a bar shows the largest of several. None is a gap, not a zero."""

    title: str
    values: Sequence[float | None]
    format_value: Callable[[float], str]
    axis_labels: tuple[str, str]
    marked: Collection[int] = ()
    height: int = 4

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        top = _largest(self.values)
        if top is None:
            yield Text(self.title, "bold")
            yield Text("nothing to show", "dim")
            return
        yield Text(self.title, "bold") + Text(f"  up to {self.format_value(top)}", "dim")

        total = len(self.values)
        per_bar = math.ceil(total / options.max_width)
        groups = [range(start, min(start + per_bar, total)) for start in range(0, total, per_bar)]
        bars = [_largest(self.values[group.start : group.stop]) for group in groups]
        width = min(options.max_width // len(bars), _MAX_BAR_WIDTH)
        filled_width = max(width - 1, 1)
        heights = [math.ceil(8 * self.height * bar / top) if bar else 0 for bar in bars]
        for row in reversed(range(self.height)):
            cells = (_EIGHTHS[min(max(eighths - 8 * row, 0), 8)] * filled_width for eighths in heights)
            yield Text("".join(cell.ljust(width) for cell in cells), "cyan", no_wrap=True)

        axis = "".join(self._axis_under(group, bar, width) for group, bar in zip(groups, bars, strict=True))
        yield Text(axis, "dim", no_wrap=True)
        first, last = self.axis_labels
        labels = first
        if last != first:
            labels += f" {last}".rjust(width * len(bars) - len(first))
        yield Text(labels, "dim", no_wrap=True)

    def _axis_under(self, group: range, bar: float | None, width: int) -> str:
        if any(index in self.marked for index in group):
            return "▲".ljust(width, "─")
        return "·".ljust(width) if bar is None else "─" * width


def _largest(values: Sequence[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)
