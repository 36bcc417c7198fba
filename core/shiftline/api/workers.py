"""Running a worker, and listing those of a line."""

import os
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from shiftline.config import Config
from shiftline.config.integrations import Workers
from shiftline.errors import ShiftlineError, extra
from shiftline.secrets import without_login

if TYPE_CHECKING:
    from shiftline.trees.making import Trees


@dataclass(frozen=True)
class WorkerList:
    """A line's workers. `problem` says why the server could not be asked, and `command` starts one more worker."""

    queue: str
    names: list[str]
    problem: str
    command: str


def list_workers(config: Config, trees: "Trees") -> WorkerList:
    assert config.workers
    settings = config.workers.model_copy(update={"queue": config.workers.queue_for(trees.state.name)})
    words = ["shiftline", "worker"]
    for name, value in settings.model_dump(exclude_defaults=True).items():
        words += [f"--{name.replace('_', '-')}", *([] if value is True else [without_login(value)])]
    words += [word for name in config.product.setup_secrets for word in ("--secret", name)]
    words += ["--no-sandbox"] if config.boundary.sandbox == "none" else []
    try:
        names, problem = extra("shiftline.workers.client", "workers").server_of(trees).workers(), ""
    except ShiftlineError as error:
        names, problem = [], str(error)
    return WorkerList(settings.queue or "", names, problem, shlex.join(words))


def run_worker(
    settings: Workers,
    *,
    folder: Path,
    slots: int = 1,
    setup_secrets: Collection[str] = (),
    may_run_unsandboxed: bool = False,
    started: Callable[[str], None] = lambda name: None,
    variable: Callable[[str], str | None] = os.environ.get,
) -> None:
    """Take runs from `settings.queue` until the process is told to stop. Relative paths start at `folder`.

    `variable` gives the value of the API key and of each set-up secret.
    """
    from shiftline.checks.check_run import CheckRun, perform
    from shiftline.checks.named_runs import FreshTrees

    def perform_json(trees: "Trees", work: str, cancelled: Callable[[], bool]) -> str:
        asked = CheckRun.model_validate_json(work)
        return perform(FreshTrees(trees, asked.setup, lambda: None, cancelled), asked).model_dump_json()

    if settings.queue is None:
        raise ShiftlineError("A worker needs --queue. `shiftline status` on the line's machine shows the command.")
    module = extra("shiftline.workers.worker", "workers")
    secrets = module.WorkerSecrets(
        {name: variable(name) or "" for name in (*setup_secrets, settings.api_key_env) if name}
    )
    server = module.Server(settings, settings.queue, secrets, folder)
    module.CheckWorker(server, perform_json, setup_secrets, may_run_unsandboxed).serve(slots, started)
