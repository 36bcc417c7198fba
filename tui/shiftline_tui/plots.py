"""Bar plots in block characters, which need neither colour nor a special font."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_WIDEST_BAR = 4


@dataclass(frozen=True)
class Bars:
    """One bar a value; where there are too many, a bar is the largest of several. None is a gap, and is not zero."""

    title: str
    values: Sequence[float | None]
    spell: Callable[[float], str]
    ends: tuple[str, str]
    marked: Collection[int] = ()
    height: int = 4

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        top = max((value for value in self.values if value is not None), default=None)
        yield Text(self.title, "bold") + Text("" if top is None else f"  up to {self.spell(top)}", "dim")
        if top is None:
            yield Text("nothing to show", "dim")
            return
        each = math.ceil(len(self.values) / options.max_width)
        groups = [range(start, min(start + each, len(self.values))) for start in range(0, len(self.values), each)]
        bars = [max((v for n in group if (v := self.values[n]) is not None), default=None) for group in groups]
        width = min(options.max_width // len(bars), _WIDEST_BAR)
        solid = max(width - 1, 1)
        eighths = [math.ceil(8 * self.height * bar / top) if bar else 0 for bar in bars]
        for row in reversed(range(self.height)):
            cells = (_EIGHTHS[min(max(one - 8 * row, 0), 8)] * solid for one in eighths)
            yield Text("".join(cell.ljust(width) for cell in cells), "cyan", no_wrap=True)
        axis = (
            "▲" if any(n in self.marked for n in group) else "·" if bar is None else "─"
            for group, bar in zip(groups, bars, strict=True)
        )
        yield Text("".join(mark.ljust(width, " " if mark == "·" else "─") for mark in axis), "dim", no_wrap=True)
        first, last = self.ends
        yield Text(first + f" {last}".rjust(width * len(bars) - len(first)) * (last != first), "dim", no_wrap=True)
