"""Results of runs, kept in the state folder for a day by the key of their inputs. Losing one costs only time."""

import time
from pathlib import Path

from pydantic import ValidationError

from shiftline.checks.check_run import CheckRunResult
from shiftline.disk import replace_file
from shiftline.log import ignoring

_REUSE_SECONDS = 86400
# Any other code says that a signal ended the command.
_OWN_EXITS = range(128)


def keep(state: Path, key: str, outcome: CheckRunResult) -> None:
    if all(run.result.code in _OWN_EXITS and not run.result.exceeded for run in outcome.runs):
        replace_file(_file(state, key), outcome.model_dump_json().encode())


def recall(state: Path, key: str) -> CheckRunResult | None:
    file = _file(state, key)
    if file.exists() and file.stat().st_mtime > time.time() - _REUSE_SECONDS:
        with ignoring(OSError, ValidationError, doing="read an earlier run"):
            return CheckRunResult.model_validate_json(file.read_bytes())
    return None


def _file(state: Path, key: str) -> Path:
    return state / "results" / f"{key}.json"
