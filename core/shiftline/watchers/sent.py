"""What has been sent to each address, so that nothing is sent twice."""

from shiftline.journal.events import Notified
from shiftline.journal.store import Journal


class Sent:
    """`keys` holds pairs of an address's hash and what it was told of."""

    def __init__(self, journal: Journal) -> None:
        self.keys: set[tuple[str, str]] = set()
        self._journal = journal
        self._read = 0

    def catch_up(self) -> None:
        """Take in the events since the last call."""
        head = self._journal.head()
        for event in self._journal.events(Notified, after=self._read):
            self.keys |= {(event.target, name) for name in event.requests}
        self._read = head
