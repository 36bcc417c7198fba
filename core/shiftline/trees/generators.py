"""The record of which steps of set-up generate code, kept for each result of set-up."""

from pathlib import Path

from shiftline.journal.record import Record
from shiftline.trees.reads import Reads


class Generator(Record):
    """`outputs` are the files of set-up that `command` writes again. They are removed first, so that none is stale.

    `reads` has what each of its steps read to write them.
    """

    command: str = ""
    outputs: list[str] = []
    reads: list[Reads] = []

    def uses(self, path: str, *, is_new: bool) -> bool:
        return any(reads.known and reads.step_for(path, is_new=is_new) is not None for reads in self.reads)


def known_generator(state: Path, installation_name: str) -> Generator:
    """The cached generator of an installation, or an empty generator if none has been found yet."""
    record = generator_file(state, installation_name)
    return Generator.model_validate_json(record.read_bytes()) if record.exists() else Generator()


def generator_file(state: Path, installation_name: str) -> Path:
    return state / "generators" / f"{installation_name}.json"
