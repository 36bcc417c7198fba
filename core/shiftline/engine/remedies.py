"""How a ticket's reason words what the operator can do."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Remedies:
    """The defaults are for a shell. `move` takes a ticket and a lane."""

    move: Callable[[str, str], str] = lambda ticket, lane: f"`shiftline move {ticket} {lane}`"
    start: str = "`shiftline tick` or `run` takes it"
