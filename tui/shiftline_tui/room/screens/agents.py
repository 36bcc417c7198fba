"""The Agents screen: the runs, with the selected one's transcript or context, and the bus."""

import time
from dataclasses import dataclass
from functools import partial

from rich.console import Group
from rich.text import Text

from shiftline import Ledger, Run, RunningCommand, Spend, cost
from shiftline_tui.render.context import ledger_lines
from shiftline_tui.render.text import duration, row, short_number
from shiftline_tui.render.transcript import NO_TRANSCRIPT, TranscriptLine, running_lines, transcript_lines
from shiftline_tui.room.screens.bus import BusRow, read_bus
from shiftline_tui.room.screens.filtering import FilteredScreen
from shiftline_tui.room.widgets.menu import Menu
from shiftline_tui.room.widgets.pager import Pager

_TRANSCRIPT, _CONTEXT, _BUS = "Transcript", "Context", "Bus"
_MAX_RUNS = 200
_STYLES = {"running": "green", "suspended": "yellow", "failed": "red"}
_EMPTY_HINT = "No run yet.\n\nEach agent that works on a ticket makes a run."


@dataclass(frozen=True)
class RunWithSpend:
    run: Run
    spend: Spend


class TranscriptPane(Pager):
    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.border_subtitle = "" if self.at_end else "G goes to the end" if self.has_focus else "more below"


class AgentsScreen(FilteredScreen):
    key_groups = ("Agents",)
    tab_names = (_TRANSCRIPT, _CONTEXT, _BUS)
    filter_title = "Search"
    filter_hint = "A transcript's folded lines are searched too. The bus also takes a ticket or an agent."

    def __init__(self, ticket: str = "") -> None:
        super().__init__()
        # The ticket whose latest run is to be selected, once the runs have been read.
        self._wanted = ticket
        self._commands: list[RunningCommand] = []
        self.runs = Menu[RunWithSpend]("list", self._row, lambda item: item.run.id, self._show_selected, "Runs")
        self.runs.border_subtitle = "turns, time, tokens, cost"
        self.detail = TranscriptPane("detail", follows_end=True)
        self.panes = [self.runs, self.detail]
        self._unfolded = False
        self._lines: list[TranscriptLine] = []
        # The line that the last jump went to, or -1.
        self._jump_position = -1
        self._shown_title = ""
        # What the transcript was last loaded for, so that it is not loaded again until that changes.
        self._loaded_for: object = None

    @property
    def run(self) -> Run:
        assert self.runs.selected
        return self.runs.selected.run

    @property
    def ticket_id(self) -> str:
        return self.run.ticket if self.runs.selected and self.tab != _BUS else ""

    def on_mount(self) -> None:
        self._ticker = self.set_interval(0.5, self._tick, pause=True)

    def update_panes(self) -> None:
        self.load("runs", self._read_runs, self._show_runs)
        if self._commands or self.snapshot.in_progress or any(run.state == "running" for run in self.snapshot.runs):
            self._ticker.resume()
        else:
            self._ticker.pause()

    def notice(self) -> Text:
        found = f": {len(self._jump_targets())} found" if self._filter and self.tab == _TRANSCRIPT else ""
        return super().notice() + row((found, "cyan"))

    def open_tab(self, tab: str) -> None:
        if self.zoomed:
            self.toggle_zoom()
        self.set_class(tab == _BUS, "on-bus")
        self.set_focus(self.detail if tab == _BUS else self.runs)
        self.detail.follows_end = tab != _CONTEXT
        self.detail.show()
        self.detail.go_to(0)
        self._filter = self._shown_title = ""
        self._lines = []
        self._loaded_for = None
        super().open_tab(tab)
        self._show_selected()

    def footer_labels(self) -> dict[str, str]:
        return super().footer_labels() | {"next": "next" if self._filter else ""}

    def why_not_related(self) -> str | None:
        return None if self.ticket_id else "No ticket's run is selected."

    why_not_copy = why_not_related

    def why_not_unfold(self) -> str | None:
        return None if self.runs.selected and self.tab == _TRANSCRIPT else "No transcript is on screen."

    def why_not_filter(self) -> str | None:
        return None if self.tab == _BUS else self.why_not_unfold()

    def why_not_message(self) -> str | None:
        if self.ticket_id and not self.run.live:
            return f"{self.run.id} has ended."
        return self.why_not_related()

    why_not_stop_run = why_not_message

    def why_not_retry(self) -> str | None:
        if self.ticket_id and self.run.state not in ("failed", "stopped"):
            return "It has not failed or stopped."
        return self.why_not_related()

    def do_related(self) -> None:
        if not self.room.show_request_of(self.run.ticket):
            self.room.open_screen("board", self.run.ticket)

    def do_copy(self) -> str:
        if 0 <= self._jump_position < len(self._lines):
            return self.actions.copy(self._lines[self._jump_position].text.strip())
        return self.actions.copy(self.run.id)

    def do_unfold(self) -> None:
        self._unfolded = not self._unfolded
        self._show_selected()

    def why_not_next(self) -> str | None:
        if self._jump_targets():
            return None
        return "Nothing matches." if self._filter else "No call was blocked."

    def do_next(self, direction: int = 1) -> None:
        if targets := self._jump_targets()[::direction]:
            ahead = (target for target in targets if (target - self._jump_position) * direction > 0)
            self._jump_position = next(ahead, targets[0])
            self.detail.go_to(self.detail.line_of(self._jump_position) - 2)

    def _jump_targets(self) -> list[int]:
        """The lines that match the search, or with no search, the blocked calls."""
        if self._filter:
            return [number for number, line in enumerate(self._lines) if line.match]
        return [number for number, line in enumerate(self._lines) if line.blocked]

    def set_filter(self, text: str) -> None:
        self._filter = text
        self._jump_position = -1
        self._show_selected()

    def _tick(self) -> None:
        self.runs.refresh()
        if self.runs.selected and self.tab == _TRANSCRIPT:
            self.load("output", partial(self.line.running_commands, self.run.ticket), self._show_output)

    def _show_output(self, running: list[RunningCommand]) -> None:
        if running != self._commands and self.tab == _TRANSCRIPT:
            self._commands = running
            self.detail.show(rows=[*self._lines, *running_lines(running)])

    def _show_runs(self, runs: list[RunWithSpend]) -> None:
        """Show the runs. When the screen opens on a ticket, its live run or its developer's run is selected."""
        own = [number for number, item in enumerate(runs) if item.run.ticket == self._wanted]
        writing = [number for number in own if runs[number].run.live or runs[number].run.role.writes]
        self._wanted = ""
        self.runs.show(runs, next(iter([*writing, *own]), None))

    def _read_runs(self) -> list[RunWithSpend]:
        live = {run.id: run for state in ("running", "suspended") for run in self.line.runs(state=state)}
        runs = [*live.values(), *(run for run in self.line.runs(_MAX_RUNS)[::-1] if run.id not in live)]
        if self._wanted and all(run.ticket != self._wanted for run in runs):
            runs += self.line.runs(ticket=self._wanted)[::-1]
        return [RunWithSpend(run, self.line.spend(run=run.id)) for run in runs]

    def _show_selected(self) -> None:
        """Load the current tab. Every tab loads under one name, so that a slow one cannot cover a newer one."""
        if self.tab == _BUS:
            self.load("detail", partial(read_bus, self.line, self._filter), self._show_bus)
            return
        if not self.runs.selected:
            self.detail.set_title("")
            self.detail.show(Text(_EMPTY_HINT, "dim"))
            return
        run = self.run
        unfolded = self._unfolded
        search = self._filter

        def read() -> list[TranscriptLine]:
            return transcript_lines(self.line.run_record(run.id).entries, unfolded, search)

        if self._loaded_for != (self.runs.selected, unfolded, search):
            self._loaded_for = (self.runs.selected, unfolded, search)
            if self.tab == _CONTEXT:
                self.load("detail", partial(self.line.context, run.id), self._show_context)
            else:
                self.load("detail", read, partial(self._show_transcript, run))
        self.update_bars()

    def _show_bus(self, rows: list[BusRow]) -> None:
        if self.tab == _BUS:
            hint = "Nothing matches." if self._filter else "Each move of a ticket adds a line here."
            self.detail.set_title("Moves, decisions and messages")
            self.detail.show(None if rows else Text(hint, "dim"), rows)

    def _show_context(self, ledger: Ledger) -> None:
        self.detail.set_title("What the run sent to its model, and what that cost")
        self.detail.show(Group(*ledger_lines(ledger, ledger.turns)))

    def _show_transcript(self, run: Run, lines: list[TranscriptLine]) -> None:
        title = f"{run.id} {run.agent} {run.ticket}"
        self.detail.set_title(title)
        self._lines = lines
        self._commands = self._commands if title == self._shown_title else []
        rows = [*lines, *running_lines(self._commands)]
        self.detail.show(rows=rows if lines or run.live else [TranscriptLine(NO_TRANSCRIPT, "dim")])
        if title != self._shown_title:
            self._shown_title = title
            self._jump_position = -1
            self.detail.go_to(self.detail.virtual_size.height)
        if self._filter and self._jump_position < 0:
            self.do_next()

    def _row(self, item: RunWithSpend) -> Text:
        run = item.run
        spend = item.spend
        state = "suspended" if run.state == "running" and not self.snapshot.status.on_duty else run.state
        if state == "running":
            elapsed = time.time() - run.started
            state_text = "● "
        else:
            elapsed = run.since - run.started
            state_text = f"{state}: " if run.doing else state
        tokens = short_number(spend.input_tokens + spend.output_tokens)
        return row(
            (f"{run.ticket:<6} ", "bold"),
            (f"{run.agent.removesuffix(' reviewer'):<9.9} ", "cyan"),
            (f"{spend.calls:>4}{duration(elapsed):>5}{tokens:>6}", "dim"),
            f" {cost(spend.usd, spend.unpriced_calls):>7}  ",
            (state_text, _STYLES.get(state, "dim")),
            run.activity if state == "running" else run.doing,
        )
