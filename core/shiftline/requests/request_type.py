"""What every type of request has, and the one function that finds the type of a stored request."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, ClassVar, Literal

from shiftline.journal import causes
from shiftline.journal.events import RequestOpened, Verdict
from shiftline.journal.store import Journal
from shiftline.journal.views import Request
from shiftline.lifecycle.lane import Lane
from shiftline.vault.store import Vault

if TYPE_CHECKING:
    from shiftline.agents.roles import Role
    from shiftline.requests.decision import Decision

_TYPES = "shiftline.requests.types"
# Release 0.1.0 began these causes with another word than their type's name.
_RENAMED = {
    "red": "red_base",
    "model": "model_unusable",
    "dropped": "dropped_dependency",
    "conflict": "note_conflict",
    "decision": "decision_changed",
    "yours": "own_commits",
    "surfaced": "found_instruction",
    "unknown": "unknown_outcome",
    "spend": "ticket_budget",
}

Queue = Literal["actions", "landings", "replies"]


@dataclass(frozen=True)
class Choice:
    """One thing that the operator can decide. `words` complete the sentence "This …", and `effect` makes them true.

    The engine carries out the choices of one `queue` in order, and different queues side by side.
    """

    words: str
    effect: "Callable[[Decision], None]"
    queue: Queue = "replies"


class RequestType(ABC):
    """Each module of `requests/types` holds one subclass. The module's name is the type's name."""

    # Whether `retry` on its ticket means approving it.
    retries: ClassVar[bool] = False
    # The lanes in which no ticket moves while it waits.
    stops_lanes: ClassVar[tuple[Lane, ...]] = ()

    def __init__(self, asks: RequestOpened) -> None:
        self.asks = asks

    @property
    def name(self) -> str:
        return type_name(self.asks)

    @abstractmethod
    def choices(self) -> dict[Verdict, Choice]:
        """All that can be decided. Any other verdict is refused."""

    def choice_words(self) -> dict[Verdict, str]:
        """Each verdict that it takes, with the words that say what the verdict does."""
        return {verdict: choice.words for verdict, choice in self.choices().items()}

    @property
    def undo(self) -> str:
        """How an approval is undone, or that it cannot be. It is empty where nothing would need undoing."""
        return ""

    @property
    def in_batch(self) -> bool:
        """Whether the room may approve it together with others."""
        return False

    def accept_reply(self, journal: Journal, request: Request, verdict: Verdict, text: str) -> str:
        """The text to record with a decision. Raises if the operator's text cannot be used."""
        return text

    def warning(self, vault: Vault) -> str:
        """Why approving it would not work just now, if that can be told from the notes."""
        return ""

    def still_stands(self, decision: "Decision") -> bool:
        """Asked before the effect, and again just before any step that cannot be undone.

        It returns False once it has settled the request in another way. It raises `ShiftlineError` to return the
        request to the inbox.
        """
        return True

    def told_to(self, role: "Role", request: Request) -> str:
        """What later runs on the ticket are told of the decision."""
        return f"Said: {request.reply}" if request.verdict == "answered" else ""


def type_name(asks: RequestOpened) -> str:
    """A cause begins with the name of its type. The requests that an agent's tool makes are told by their contents."""
    if asks.action:
        return "host_action" if asks.action.on_host else "dependency"
    if asks.kind == "question":
        return "question"
    if asks.dispute:
        return "tied_notes" if asks.dispute.holds is None else "ranked_notes"
    if asks.cause.startswith(causes.DAY_BUDGET):
        return "day_budget"
    first = asks.cause.partition(":")[0]
    name = _RENAMED.get(first, first)
    if re.fullmatch(r"[a-z][a-z_]*", name) and find_spec(f"{_TYPES}.{name}"):
        return name
    return "failure" if asks.kind == "failure" else "unsupported"


def type_of(asks: RequestOpened) -> RequestType:
    """Only the type's own module is imported, so that listing requests stays quick."""
    module = import_module(f"{_TYPES}.{type_name(asks)}")
    (found,) = (
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, RequestType) and value.__module__ == module.__name__
    )
    return found(asks)
