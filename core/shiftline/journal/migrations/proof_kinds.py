"""Release 0.1.0 did not record which commands of a proof failed, and 0.2.0 did not record what kind each is."""

import re

from shiftline.journal.migrations.stored import Data, StoredEvents

_SEARCH = re.compile(r"(!\s*)?([ef]?grep|git grep|rg|test|\[\[?|ls|cat)\s")


def migrate(stored: StoredEvents) -> None:
    for examined in stored.each("Examined"):
        _complete(examined.data["proof"])
    for opened in stored.each("RequestOpened"):
        if proof := (opened.data.get("evidence") or {}).get("proof"):
            _complete(proof)


def _complete(proof: Data) -> None:
    if proof.get("failing") is None:
        proof["failing"] = {result["command"]: [] for result in proof["on_base"] if not result["passed"]}
    guessed = {command: "search" if _SEARCH.match(command) else "test" for command in proof["failing"]}
    proof["kinds"] = guessed | proof.get("kinds", {})
