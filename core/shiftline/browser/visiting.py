"""Opening pages of the product in one tree, and reading what the driver saw there."""

import json
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from PIL.Image import Image
from pydantic import BaseModel, ValidationError

from shiftline.browser.finding import NoBrowser, find_browser
from shiftline.config.browser import Browser
from shiftline.config.pages import Page, parse_step
from shiftline.disk import ensure_room
from shiftline.errors import ShiftlineError
from shiftline.log import ignoring
from shiftline.sandbox.base import SERVICE_FAILED, SHELL, Command, Tree
from shiftline.sandbox.files import read_untrusted
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.process import Result, clip
from shiftline.sandbox.scratch import scratch_folder
from shiftline.secrets import Secrets
from shiftline.trees.making import Trees
from shiftline.vault.pictures import MAX_FILE_BYTES, BadPicture, open_picture

_FOLDER = "SHIFTLINE_BROWSER"
STILL_LOADING = "it stayed blank, or kept showing a sign of loading"
_LOG_CHARS = 3000
_MAX_TREE_LINES = 5000


class NotStarted(ShiftlineError):
    """The product did not come to answer at its address. `output` is what it printed."""

    def __init__(self, reason: str, output: str) -> None:
        super().__init__(reason)
        self.output = output


class Seen(BaseModel):
    """What the driver reports of one load. `offline` has the kind of each request that needed the network."""

    status: int = 0
    errors: list[str] = []
    offline: dict[str, str] = {}
    failed_step: str = ""
    # The login failed, or the page led to it.
    is_logged_out: bool = False
    tree: str = ""
    height: int = 0
    # It was blank, or showed a sign of loading, even after a wait.
    loading: bool = False


class _DriverReport(BaseModel):
    not_started: str = ""
    loads: list[Seen] = []


@dataclass(frozen=True)
class Load:
    """There is no `picture` where the page never finished loading. `log` is what the product printed."""

    seen: Seen
    picture: Image | None
    log: str

    @property
    def tree(self) -> list[str]:
        lines = self.seen.tree.splitlines()
        return [line.removeprefix("  ") for line in lines if not line.startswith("- document")][:_MAX_TREE_LINES]


def visit(
    trees: Trees,
    tree: Tree,
    pages: Sequence[Page],
    now: float,
    cancelled: Callable[[], bool] = lambda: False,
) -> list[Load]:
    """Start the product once, and load each page in turn. The pages' clocks start at `now`."""
    settings = trees.config.browser
    assert settings
    found = find_browser(settings.chromium)
    plan = {
        **settings.model_dump(include={"url", "hide", "seconds"}),
        "start": [SHELL, "-c", settings.start],
        "chromium": str(found.chromium),
        "packages": str(found.packages),
        "login_paths": [step.target for step in map(parse_step, settings.login) if step.action == "open"][:1],
        "now": now,
        "pages": [{"path": page.path, "phone": page.phone, "steps": list(_steps(settings, page))} for page in pages],
    }
    # Only bubblewrap gives each command a network of its own.
    port = (
        nullcontext() if trees.sandbox.name == "bubblewrap" else holding(named_lock(trees.state, "browser"), cancelled)
    )
    with scratch_folder(trees.state) as folder, port:
        shutil.copyfile(Path(__file__).with_name("driver.py"), folder / "driver.py")
        (folder / "plan.json").write_text(json.dumps(plan))
        command = Command(
            f'{shlex.quote(str(found.python))} -I -S "${_FOLDER}/driver.py"',
            seconds=settings.seconds * (2 * len(pages) + 2),
            services=True,
            files={_FOLDER: folder},
            visible=found.visible,
            cancelled=cancelled,
        )
        return _loads(trees.secrets, trees.state, folder, trees.sandbox.run(tree, command), len(pages))


def _steps(settings: Browser, page: Page) -> Iterator[dict[str, str]]:
    """The page's steps for the driver. `log in` expands to the login's steps, and then returns to the page."""
    for step in page.steps:
        if step.action != "log in":
            yield {**vars(step), "text": str(step)}
            continue
        for number, own in enumerate(settings.login, 1):
            yield {**vars(parse_step(own)), "text": f"log in, step {number}"}
        yield {"action": "return", "target": page.path, "text": "log in"}


def _loads(secrets: Secrets, state: Path, folder: Path, result: Result, wanted: int) -> list[Load]:
    """Read the driver's results. The product shares its sandbox, so anything in `folder` may be malformed."""
    log = ""
    report = None
    with ignoring(OSError, doing="read the product's output"):
        log = clip(secrets.redact(_text(folder / "product.log")), _LOG_CHARS)
    with ignoring(OSError, ValidationError, doing="read the browser's report"):
        report = _DriverReport.model_validate_json(secrets.redact(_text(folder / "report.json")))
    if report and report.not_started:
        raise NotStarted(report.not_started, log)
    if not report or len(report.loads) != wanted:
        ensure_room(state)
        if result.code == SERVICE_FAILED or result.exceeded:
            raise NotStarted(result.exceeded or "a service did not start", result.output)
        raise NoBrowser(f"The browser failed in the sandbox ({result.ending}).\n{clip(result.output, _LOG_CHARS)}")
    return [Load(seen, _picture(folder / f"{number}.png"), log) for number, seen in enumerate(report.loads)]


def _text(path: Path) -> str:
    return read_untrusted(path, MAX_FILE_BYTES).decode(errors="replace")


def _picture(path: Path) -> Image | None:
    with ignoring(OSError, BadPicture, doing="read a screenshot"):
        return open_picture(read_untrusted(path, MAX_FILE_BYTES))
    return None
