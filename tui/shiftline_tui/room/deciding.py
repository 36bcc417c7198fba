"""The inbox and its card: reading a request, and deciding it."""

from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.content import Content

from shiftline.gate.consequences import consequences
from shiftline.journal.events import Verdict
from shiftline.journal.views import Request
from shiftline_tui.diff import View
from shiftline_tui.room import outside
from shiftline_tui.room.attention import Stopwatch
from shiftline_tui.room.menu import Menu
from shiftline_tui.room.place import Place, matching
from shiftline_tui.room.reader import Reader, prepared
from shiftline_tui.text import KIND_STYLES, row, safe


class Deciding(Place):
    places = ("Inbox", "Diff")
    detail: Reader

    def __init__(self) -> None:
        super().__init__()
        self.inbox = Menu[Request]("inbox", self._row, lambda request: request.id, self._show_selected, "1 Inbox")
        self.detail, self.stopwatch = Reader(), Stopwatch(self._record_view)
        self._marks: list[str] = []
        # Each request that was decided here, with the event after which a snapshot can know what came of it.
        self._decided: dict[str, int] = {}
        self._filter, self._in_order = "", False

    @property
    def request(self) -> Request:
        """The one on screen."""
        assert self.detail.request
        return self.detail.request

    def update(self) -> None:
        requests = [
            one for one in self.now.inbox if one.id not in self._decided or self.now.head > self._decided[one.id]
        ]
        shown = [one for one in requests if matching(self._filter, self._words(one))]
        self._marks = [name for name in self._marks if name in (one.id for one in shown)]
        notes = [f"/{self._filter}" * bool(self._filter), f"{len(self._marks)} marked" * bool(self._marks)]
        self.inbox.border_subtitle = Content(safe(" ".join(filter(None, notes))))
        self.inbox.empty = "nothing matches" if requests else "empty"
        # The order is known only once the board has been read.
        to_the_top = self.now.board and not self._in_order and not self.stopwatch.touched
        self._in_order = self.now.board is not None
        self.inbox.show(shown, 0 if to_the_top else None)

    def labels(self) -> dict[str, str]:
        request, reading = self.detail.request, self.detail.reading
        labels = {"approve": "answer"} if request and "approved" not in consequences(request.asks) else {}
        if self.zoomed:
            labels |= {"zoom": "", "back": "back"}
        if self.zoomed and reading:
            labels |= {"next": "hunk", "comment": "comment", "whole": "whole" * bool(reading.since)}
            labels |= {"unfold": "unfold" * self.detail.has_folds, "pager": "pager" * (not reading.since)}
        return labels

    def place_in_focus(self) -> str:
        return "Diff" if self.detail.has_focus and self.detail.reading else "Inbox"

    def on_unmount(self) -> None:
        self.stopwatch.watch(None)

    def watch_time(self) -> None:
        away = self.room.read_only or any(isinstance(one, Place) for one in self.app.screen_stack[1:])
        self.stopwatch.watch(None if away else self.detail.request)

    def why_not_approve(self) -> str | None:
        return None if self.detail.request else "No request is on screen."

    why_not_reject = why_not_copy = why_not_approve

    def do_approve(self) -> None:
        from shiftline_tui.room import prompts

        waiting = {one.id: one for one in self.inbox.items}
        requests = [waiting[name] for name in self._marks] or [self.request]
        if "approved" not in consequences(requests[0].asks):
            return self._write("answered", "Answer")
        dialog = prompts.approval(requests, sum(len(self.line.merges.comments(one)) for one in requests))
        self.app.push_screen(dialog, lambda yes: self._decide(requests, "approved", "") if yes else None)
        return None

    def do_reject(self) -> None:
        self._write("rejected", "Reject")

    def why_not_advise(self) -> str | None:
        return self.why_not_approve() or (
            None if "answered" in consequences(self.request.asks) else f"{self.request.id} is approved or rejected."
        )

    def do_advise(self) -> None:
        self._write("answered", "Answer")

    def why_not_mark(self) -> str | None:
        if not (request := self.detail.request):
            return self.why_not_approve()
        clean = request.asks.kind == "fact" or (request.asks.evidence and not request.asks.evidence.unexpected)
        return None if clean and not request.result else "Only facts, and merges with no surprise, go together."

    def do_mark(self) -> None:
        name = self.request.id
        self._marks.remove(name) if name in self._marks else self._marks.append(name)
        self.update()
        self.inbox.action_step(1)

    def why_not_take(self) -> str | None:
        return self.why_not_approve() or (None if self.request.ticket else f"{self.request.id} is about no ticket.")

    def do_take(self) -> None:
        self.room.actions.take(self.request.ticket or "")

    def why_not_edit(self) -> str | None:
        asks = self.detail.request.asks if self.detail.request else None
        return None if asks and (asks.ticket or asks.path or asks.dispute) else "No note is behind what is on screen."

    def do_edit(self) -> None:
        asks, actions = self.request.asks, self.room.actions
        if asks.dispute:
            paths = [side.path for side in asks.dispute.sides]
            return actions.choose("Edit", "Which note?", list(map(row, paths)), lambda one: actions.edit(paths[one]))
        return actions.edit(self.line.card(asks.ticket).path if asks.ticket else asks.path or "")

    def do_copy(self) -> str:
        asks, line = self.request.asks, self.detail.under_cursor
        if line and line.path:
            return self.room.actions.copy(f"{line.path}:{line.number}" if line.number else line.path)
        if asks.evidence:
            previews = (one.text.split()[0] for one in asks.evidence.live if one.text.startswith("http"))
            return self.room.actions.copy(next(previews, asks.evidence.branch))
        return self.room.actions.copy(asks.action.command if asks.action else asks.detail or asks.title)

    def do_filter(self) -> None:
        self.room.actions.ask("Filter the inbox", "By kind, ticket, title or flag.", self._narrow, self._filter)

    def do_back(self) -> None:
        self._narrow("") if self._filter and not self.zoomed else super().do_back()

    def why_not_next(self) -> str | None:
        return None if self.detail.reading else "No change is on screen."

    why_not_previous = why_not_next_file = why_not_previous_file = why_not_pager = why_not_shell = why_not_next

    def do_next(self) -> None:
        self.detail.jump(1)

    def do_previous(self) -> None:
        self.detail.jump(-1)

    def do_next_file(self) -> None:
        self.detail.jump(1, by_file=True)

    def do_previous_file(self) -> None:
        self.detail.jump(-1, by_file=True)

    def why_not_whole(self) -> str | None:
        return None if self.detail.reading and self.detail.reading.since else "You have seen no earlier version of it."

    def do_whole(self) -> None:
        self._read(replace(self.detail.view, whole=not self.detail.view.whole))

    def why_not_unfold(self) -> str | None:
        return None if self.detail.has_folds else "Nothing is folded."

    def do_unfold(self) -> None:
        self._read(replace(self.detail.view, unfolded=not self.detail.view.unfolded))

    def do_pager(self) -> None:
        outside.page(self.app, self.detail.patch)

    def do_shell(self) -> str | None:
        return outside.shell(self.app, self.line, self.request)

    def why_not_comment(self) -> str | None:
        if not (self.detail.request and self.request.asks.evidence):
            return "Only a merge takes comments."
        line = self.detail.under_cursor
        return None if line and line.path else f"Press {self.key_for('zoom')}, and move to a line of the change."

    def do_comment(self) -> None:
        from shiftline_tui.room import prompts

        request, line, merges = self.request, self.detail.under_cursor, self.line.merges
        assert line

        def keep(text: str | None) -> None:
            if text is not None:
                self.room.reporting(partial(merges.comment, request.id, line.path or "", line.number, text))
                self._read(self.detail.view)

        self.app.push_screen(prompts.comment(line, merges.comments(request)), keep)

    def _narrow(self, text: str) -> None:
        self._filter = text
        self.update()

    def _show_selected(self) -> None:
        request = self.inbox.selected
        if request is None:
            self.detail.show_nothing(self._lesson())
        else:
            before = self.detail.request
            if self.detail.show_request(request, self.now.frees.get(request.id, 0)):
                self._read(View(whole_hint=self.key_for("whole"), unfold_hint=self.key_for("unfold")))
            elif request != before:
                self._read(self.detail.view)
        self.watch_time()
        self.frame()

    def _read(self, view: View) -> None:
        request = self.detail.request
        if request and (request.asks.evidence or request.asks.base):
            self.detail.view = view
            self.load("change", partial(prepared, self.line, request, view), self.detail.show_change)

    def _lesson(self) -> str:
        if self._filter:
            return f"No request matches.\n\n{self.key_for('back')} clears the filter."
        lesson = "Nothing waits for you.\n\nMerges, questions and failures arrive here.\n"
        lesson += f"Press {self.key_for('new')} to add a ticket."
        return lesson + f"\n\nThe engine is stopped. Press {self.key_for('start')} to start it." * (
            not self.now.status.on_duty
        )

    def _write(self, verdict: Verdict, verb: str) -> None:
        from shiftline_tui.room import prompts

        request = self.request
        dialog = prompts.reply(request, verdict, verb, self.line.merges.comments(request))
        self.app.push_screen(dialog, lambda text: None if text is None else self._decide([request], verdict, text))

    def _decide(self, requests: list[Request], verdict: Verdict, text: str) -> None:
        """The decision is recorded here, so that leaving the room straight afterwards cannot lose it."""
        names, room = [request.id for request in requests], self.room
        self.stopwatch.watch(None)
        if room.reporting(lambda: self.line.decide_all(names, verdict, text)):
            self._decided |= dict.fromkeys(names, self.line.journal.head())
            room.act(lambda: [room.reporting(partial(self.line.outcome, name, room.leaving)) for name in names])
        self.update()

    def _record_view(self, request: Request, seconds: float) -> None:
        self.room.reporting(lambda: self.line.merges.viewed(request, seconds))

    def _words(self, request: Request) -> str:
        return f"{request.id} {request.asks.kind} {request.ticket} {request.asks.title} {' '.join(request.asks.flags)}"

    def _row(self, request: Request) -> Text:
        asks = request.asks
        return row(
            ("● " * (request.id in self._marks), "cyan"),
            (f"{asks.kind:<5} ", KIND_STYLES.get(asks.kind, "yellow")),
            (f"{request.ticket} " if request.ticket else "", "bold"),
            ("! " if (asks.evidence and asks.evidence.unexpected) or request.result else "", "yellow"),
            asks.title,
        )
