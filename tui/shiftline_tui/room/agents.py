"""The Agents screen: the runs, and the transcript of the selected one as it is written."""

import time
from dataclasses import dataclass
from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from shiftline.journal.views import Run, Spend
from shiftline_tui.room.menu import Menu
from shiftline_tui.room.pager import Pager
from shiftline_tui.room.place import Place
from shiftline_tui.text import cost, duration, row, short
from shiftline_tui.transcript import NOTHING_KEPT, Said, transcript_lines

_MOST_RUNS = 200
_STYLES = {"running": "green", "suspended": "yellow", "failed": "red"}
_LESSON = "No run yet.\n\nThe planner, the developer and the reviewer each make a run on a ticket."


@dataclass(frozen=True)
class Costed:
    run: Run
    spend: Spend


class Transcript(Pager):
    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.border_subtitle = "following" if self.at_end else "not following"


class AgentsScreen(Place):
    places = ("Agents",)
    AUTO_FOCUS = "#list"

    def __init__(self) -> None:
        super().__init__()
        self.runs = Menu[Costed]("list", self._row, lambda one: one.run.id, self._show_selected, "3 Agents")
        self.runs.border_subtitle = "turns, time, tokens, cost"
        self.detail = Transcript("detail", follows_end=True)
        self._wanted, self._title, self._unfolded, self._at = "", "", False, -1
        self._lines: list[Said] = []
        self._asked_for: object = None

    @property
    def run(self) -> Run:
        assert self.runs.selected
        return self.runs.selected.run

    def body(self) -> ComposeResult:
        yield from (self.runs, self.detail)

    def on_mount(self) -> None:
        self._ticker = self.set_interval(1, self.runs.refresh, pause=True)

    def update(self) -> None:
        self.load("runs", self._read_runs, self.runs.show)
        self._ticker.resume() if any(run.state == "running" for run in self.now.runs) else self._ticker.pause()

    def notice(self) -> Text:
        found = sum(bool(line.found) for line in self._lines)
        return row((f" /{self._wanted}: {found} found" * bool(self._wanted), "cyan"))

    def labels(self) -> dict[str, str]:
        return super().labels() | {"next": "next" * bool(self._wanted)}

    def why_not_search(self) -> str | None:
        return None if self.runs.selected else "There is no run yet."

    why_not_copy = why_not_unfold = why_not_follow = why_not_context = why_not_search

    def why_not_message(self) -> str | None:
        return self.why_not_search() or (None if self.run.live else f"{self.run.id} has ended.")

    why_not_stop_run = why_not_message

    def why_not_retry(self) -> str | None:
        return self.why_not_search() or (
            None if self.run.state in ("failed", "stopped") else "It has not failed or stopped."
        )

    def do_message(self) -> None:
        self.room.actions.message(self.run.ticket)

    def do_stop_run(self) -> None:
        self.room.actions.stop_run(self.run.ticket)

    def do_retry(self) -> None:
        self.room.actions.retry(self.run.ticket)

    def do_context(self) -> None:
        self.room.open("context", self.run.id)

    def do_copy(self) -> str:
        return self.room.actions.copy(
            self._lines[self._at].text.strip() if 0 <= self._at < len(self._lines) else self.run.id
        )

    def do_search(self) -> None:
        self.room.actions.ask("Search the transcript", "Folded lines are searched too.", self._search, self._wanted)

    def do_unfold(self) -> None:
        self._unfolded = not self._unfolded
        self._show_selected()

    def do_follow(self) -> None:
        self.detail.go_to(self.detail.virtual_size.height)

    def why_not_next(self) -> str | None:
        return None if self._stops() else "Nothing matches." if self._wanted else "No call was blocked."

    why_not_previous = why_not_next

    def do_next(self, direction: int = 1) -> None:
        if stops := self._stops()[::direction]:
            self._at = next((stop for stop in stops if (stop - self._at) * direction > 0), stops[0])
            self.detail.go_to(self.detail.line_of(self._at) - 2)

    def do_previous(self) -> None:
        self.do_next(-1)

    def do_back(self) -> None:
        self._search("") if self._wanted and not self.zoomed else super().do_back()

    def _stops(self) -> list[int]:
        return [number for number, line in enumerate(self._lines) if (line.found if self._wanted else line.blocked)]

    def _search(self, text: str) -> None:
        self._wanted, self._at = text, -1
        self._show_selected()

    def _read_runs(self) -> list[Costed]:
        going = {run.id: run for state in ("running", "suspended") for run in self.line.runs(state=state)}
        runs = [*going.values(), *(run for run in self.line.runs(_MOST_RUNS)[::-1] if run.id not in going)]
        return [Costed(run, self.line.spend(run=run.id)) for run in runs]

    def _show_selected(self) -> None:
        if not self.runs.selected:
            return self.detail.show(Text(_LESSON, "dim"))
        if (asked := (self.runs.selected, self._unfolded, self._wanted)) != self._asked_for:
            self._asked_for, name = asked, self.run.id
            self.load(
                "transcript",
                lambda: transcript_lines(self.line.run_record(name).entries, *asked[1:]),
                partial(self._show, self.run),
            )
        return self.frame()

    def _show(self, run: Run, lines: list[Said]) -> None:
        title = f"{run.id} {run.agent} {run.ticket}"
        is_another, self.detail.border_title, self._lines = title != self._title, title, lines
        self.detail.show(rows=lines or [Said(NOTHING_KEPT, "dim")] * (not run.live))
        if is_another:
            self._title, self._at = title, -1
            self.do_follow()
        if self._wanted and self._at < 0:
            self.do_next()

    def _row(self, one: Costed) -> Text:
        run, spend = one.run, one.spend
        state = "suspended" if run.state == "running" and not self.now.status.on_duty else run.state
        taken = duration((time.time() if state == "running" else run.since) - run.started)
        return row(
            (f"{run.ticket:<6} ", "bold"),
            (f"{run.agent:<9}", "cyan"),
            (f"{spend.calls:>4}{taken:>5}{short(spend.input_tokens + spend.output_tokens):>6}", "dim"),
            f" {cost(spend.usd, spend.unpriced_calls):>7}  ",
            ("● " if state == "running" else f"{state}{': ' * bool(run.doing)}", _STYLES.get(state, "dim")),
            run.doing,
        )
