"""Whether a change was pushed, and what staging and its preview showed."""

from collections.abc import Iterator
from typing import Any

from shiftline.journal.evidence import Sighting
from shiftline.journal.results.base import StageFinished
from shiftline.rows import PASSED, UNKNOWN, CardRow


class Previewed(StageFinished, name="Previewed"):
    """The commit was pushed and shown on staging, as far as that was allowed. `held` is why it was not pushed."""

    held: str = ""
    live: list[Sighting] = []

    def rows(self) -> Iterator[CardRow]:
        yield CardRow("Preview", [[PASSED if seen.passed else UNKNOWN, (f" {seen.text}", "")] for seen in self.live])

    def obstacles(self) -> Iterator[str]:
        if not all(seen.passed for seen in self.live):
            yield "it was not seen live"

    def json_fields(self) -> dict[str, Any]:
        return {"pushed": not self.held, **super().json_fields()}
