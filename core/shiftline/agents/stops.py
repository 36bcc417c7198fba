"""The exceptions that end a run without a hand-off, and those that send a tool call back to the model."""

from shiftline.errors import ShiftlineError
from shiftline.journal.events import RequestOpened

# A run gives up after this many refused hand-offs.
MAX_BAD_HANDOFFS = 3


class GaveUp(ShiftlineError):
    """The run reached a limit. The message says which, in the operator's words."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class NeedsOperator(Exception):
    """The run waits for a decision, and will be resumed with it."""

    def __init__(self, request: RequestOpened) -> None:
        self.request = request


class Rejected(ShiftlineError):
    """A tool call or hand-off is not valid. The message goes back to the model."""


class LookAgain(Exception):
    """A hand-off is valid, but the model must see something before it is accepted. This does not count as a refusal."""


class Failed(ShiftlineError):
    """A command ran and did not succeed. The message is its output."""
