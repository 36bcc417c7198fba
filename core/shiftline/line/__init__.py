"""`Line`, the one face that every front end uses. Its parts import what they need on first use, to start quickly."""

from __future__ import annotations

from shiftline.errors import ShiftlineError
from shiftline.gate.requests import MAX_REPLY_CHARS
from shiftline.journal import views
from shiftline.journal.events import OPERATOR, Posted
from shiftline.journal.views import Run
from shiftline.line.deciding import Deciding
from shiftline.line.looking import Looking
from shiftline.line.running import AlreadyRunning, Running
from shiftline.status import Status
from shiftline.vault.board import FINISHED

__all__ = ["AlreadyRunning", "Line", "Status"]


class Line(Looking, Deciding, Running):
    """A vault and its journal. Only `tick`, `run` and `settle` act; everything else reads or records."""

    def stop_run(self, name: str) -> Run:
        """Stop one run, named by itself or its ticket. The ticket goes to the backlog, and its work is kept."""
        run = self._live_run(name)
        if run is None and not name.startswith("run-") and (card := self.card(name)).lane == "building":
            # Between two runs, its checks or its preview are what is stopped.
            run = next(iter(self.runs(1, ticket=card.id or "")), None)
        if run is None:
            raise ShiftlineError(f"{name} has no run to stop. `shiftline status` shows those that are going.")
        self.move(run.ticket, "backlog")
        return run

    def retry(self, name: str) -> str:
        """Try a ticket again that failed, or whose run was stopped."""
        card = self.card(name)
        waits_on = views.requests(self.journal, id=views.place(self.journal, card.id or "").request or "", state="open")
        if waits_on and waits_on[0].asks.kind == "failure":
            return self.approve(waits_on[0].id)
        if card.lane != "backlog" or not (runs := self.runs(1, ticket=card.id or "")):
            raise ShiftlineError(f"{card.id} has not failed or been stopped: {self.why([name])[card.id or card.path]}.")
        lane = "idea" if runs[0].agent == "planner" and runs[0].state != "handed off" else "ready"
        return f"{card.id} is back in {self.move(name, lane).lane}."

    def post(self, name: str, text: str) -> Run | None:
        """Send a message to a run, or to whoever works on a ticket next. Returns the run that will read it first."""
        run = self._live_run(name)
        if run is None and name.startswith("run-"):
            raise ShiftlineError(f"{name} is not going. Send the message to its ticket instead.")
        card = self.card(run.ticket if run else name)
        if card.lane in FINISHED or card.lane == "review":
            advice = " Reject its request to have it changed." * (card.lane == "review")
            raise ShiftlineError(f"{card.id} is in {card.lane}, where no agent would read it.{advice}")
        if not 0 < len(text.strip()) <= MAX_REPLY_CHARS:
            raise ShiftlineError(f"Write 1 to {MAX_REPLY_CHARS:,} characters.")
        self.config()
        self.journal.append(Posted(ticket=card.id, sender=OPERATOR, to=run and run.agent, text=text.strip()))
        return run

    def _live_run(self, name: str) -> Run | None:
        runs = self.runs(id=name) if name.startswith("run-") else self.runs(1, ticket=self.card(name).id or "")
        return next((run for run in runs if run.live), None)
