"""Everything that the room shows, read in one go and away from the screen's thread."""

from contextlib import suppress
from dataclasses import dataclass

from shiftline.config import ConfigError
from shiftline.journal.views import BusLine, Request, Run
from shiftline.line import Line, Status
from shiftline.vault.tickets import Card

BUS_LINES = 200


@dataclass(frozen=True)
class Snapshot:
    status: Status
    inbox: list[Request]
    cards: list[Card]
    reasons: dict[str, str]
    runs: list[Run]
    bus: list[BusLine]


def take(line: Line) -> Snapshot:
    status, reasons = line.status(), {}
    with suppress(ConfigError):
        reasons = line.why()
    runs = line.runs(state="running") if status.on_duty else []
    return Snapshot(
        status, line.inbox(), line.tickets(), reasons, runs + line.runs(state="suspended"), line.bus(last=BUS_LINES)
    )
