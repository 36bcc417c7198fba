"""Opening pages of the product in one tree, and reading what the driver saw there."""

import hashlib
import json
import re
import shlex
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from PIL.Image import Image
from pydantic import BaseModel, ValidationError

from shiftline.browser.finding import NoBrowser, find_browser
from shiftline.browser.templates import MARK
from shiftline.config.browser import Browser
from shiftline.config.pages import Page, PageStep, parse_step
from shiftline.disk import ensure_room
from shiftline.errors import ShiftlineError
from shiftline.log import ignoring
from shiftline.sandbox.base import SERVICE_FAILED, SHELL, Command, Tree
from shiftline.sandbox.files import read_untrusted
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.process import Result, clip
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.clean import clean_tree
from shiftline.trees.making import Trees
from shiftline.vault.pictures import MAX_FILE_BYTES, BadPicture, open_picture

_FOLDER = "SHIFTLINE_BROWSER"
_DRIVE = """import pathlib, sys; sys.path.append(sys.argv[1])
from driver.serving import main; main(pathlib.Path(sys.argv[1]))"""
STILL_LOADING = "it stayed blank, or kept showing a sign of loading"
LOG_IN = (PageStep("log in"),)
_LOG_CHARS = 3000
_MAX_TREE_LINES = 5000
_LONGEST_UP_SECONDS = 24 * 3600


class NotStarted(ShiftlineError):
    """The product did not come to answer at its address. `output` is what it printed."""

    def __init__(self, reason: str, output: str) -> None:
        super().__init__(reason)
        self.output = output


class Reached(BaseModel):
    """The page at `path`, which the address `asked` led to. `text` and `picture` are digests."""

    asked: str
    path: str
    status: int
    marks: list[int]
    errors: list[str]
    text: str
    picture: str


class Seen(BaseModel):
    """What the driver reports of one load. `offline` has the kind of each request that needed the network."""

    status: int = 0
    errors: list[str] = []
    offline: dict[str, str] = {}
    failed_step: str = ""
    # How many steps it took, besides those that only look.
    actions: int = 0
    # What each `log in` and `expect` found.
    observed: list[str] = []
    # The login failed, or the page led to it.
    is_logged_out: bool = False
    tree: str = ""
    height: int = 0
    # It was blank, or showed a sign of loading, even after a wait.
    loading: bool = False
    # The numbers of the marks of templates and style sheets that it showed.
    marks: list[int] = []
    # One sentence for each text or control that cannot be read or reached.
    obscured: list[str] = []
    reached: list[Reached] = []
    # What the product printed since the load before, or since its start.
    log: str = ""


class _DriverReport(BaseModel):
    not_started: str = ""
    log: str = ""
    loads: list[Seen] = []


@dataclass(frozen=True)
class Load:
    """There is no `picture` where the page never finished loading."""

    seen: Seen
    picture: Image | None

    def is_intended_refusal(self, page: Page) -> bool:
        """Whether it answers 404 or the like, and the page's steps found what they `expect` there."""
        expects = any(step.action == "expect" for step in page.steps)
        return expects and 400 <= self.seen.status < 500 and not self.seen.failed_step

    @cached_property
    def digest(self) -> str:
        """It is the same for two loads with the same status, text and pixels."""
        size, pixels = (self.picture.size, self.picture.tobytes()) if self.picture else (None, b"")
        return hashlib.sha256(json.dumps([self.seen.status, self.tree, size]).encode() + pixels).hexdigest()

    @property
    def log(self) -> str:
        return clip(self.seen.log, _LOG_CHARS)

    @property
    def tree(self) -> list[str]:
        # A page with nothing but text, such as JSON, has it on the document's own line.
        lines = re.sub(r"^- document: ", "- text: ", self.seen.tree).splitlines()
        return [line.removeprefix("  ") for line in lines if not line.startswith("- document")][:_MAX_TREE_LINES]


@dataclass
class Serving:
    """The product and a browser, in one sandbox. The product can write to `folder`, so nothing there is trusted."""

    trees: Trees
    settings: Browser
    folder: Path
    running: Future[Result]
    _asked: int = 0

    def open(self, pages: Sequence[Page], now: float, *, hides: bool = True, shares_login: bool = False) -> list[Load]:
        """Load each page in turn. The pages' clocks start at `now`. It `hides` the parts in `browser.hide`.

        With `shares_login`, a page whose first step is `log in` may begin with the session of an earlier one.
        """
        number = self._asked
        seen = self._ask([{**self._wanted(page, now, shares_login), "hides": hides} for page in pages])
        return [Load(one, _picture(self.folder / f"{number}-{index}.png")) for index, one in enumerate(seen)]

    def follow_links(self, start: Page, paths: Sequence[str], most: int, now: float) -> list[Reached]:
        """Load `start`, and then up to `most` addresses in its session: `paths`, and those that links lead to."""
        return self._reach(start, {"paths": paths, "most": most, "goes_further": True}, now)

    def reach(self, start: Page, paths: Sequence[str], now: float) -> list[Reached]:
        """As `follow_links`, for just these `paths`."""
        return self._reach(start, {"paths": paths, "most": len(paths), "goes_further": False}, now)

    def _reach(self, start: Page, follow: dict[str, object], now: float) -> list[Reached]:
        return self._ask([{**self._wanted(start, now, shares_login=True), "hides": True, "follow": follow}])[0].reached

    def _wanted(self, page: Page, now: float, shares_login: bool) -> dict[str, object]:
        steps = list(_steps(self.settings, page))
        shared = len(self.settings.login) + 1 if shares_login and page.steps[:1] == LOG_IN else 0
        return {"path": page.path, "phone": page.phone, "steps": steps, "login_steps": shared, "now": now}

    def _ask(self, wanted: list[dict[str, object]]) -> list[Seen]:
        number, self._asked = self._asked, self._asked + 1
        # Written outside the folder and moved in, so that no link in there is followed.
        (self.folder.parent / "ask").write_text(json.dumps(wanted))
        with ignoring(IsADirectoryError, doing="ask the browser for pages"):
            (self.folder.parent / "ask").replace(self.folder / f"ask-{number}.json")
        file, report = self.folder / f"report-{number}.json", None
        deadline = time.monotonic() + self.settings.seconds * (2 * len(wanted) + 2)
        while not (file.exists() or self.running.done() or time.monotonic() > deadline):
            wait([self.running], 0.03)
        with ignoring(OSError, ValidationError, doing="read the browser's report"):
            report = _DriverReport.model_validate_json(self.trees.secrets.redact(_text(file)))
        if report and report.not_started:
            raise NotStarted(report.not_started, clip(report.log, _LOG_CHARS))
        if report and len(report.loads) == len(wanted):
            return report.loads
        ensure_room(self.trees.state)
        if not self.running.done():
            raise NoBrowser("The browser failed in the sandbox (it did not answer).")
        result = self.running.result()
        if result.code == SERVICE_FAILED or result.exceeded:
            raise NotStarted(result.exceeded or "a service did not start", result.output)
        raise NoBrowser(f"The browser failed in the sandbox ({result.ending}).\n{clip(result.output, _LOG_CHARS)}")


@contextmanager
def serving(trees: Trees, tree: Tree, cancelled: Callable[[], bool] = lambda: False) -> Iterator[Serving]:
    """Start the product, with its services and a fresh copy of its data. It ends with the block, or with the engine."""
    settings = trees.config.browser
    assert settings
    found = find_browser(settings.chromium)
    plan = {
        **settings.model_dump(include={"url", "hide", "seconds"}),
        "start": [SHELL, "-c", settings.start],
        "chromium": str(found.chromium),
        "packages": str(found.packages),
        "login_paths": settings.login_paths,
        "mark": MARK,
    }
    port = nullcontext() if trees.sandbox.has_own_ports else holding(named_lock(trees.state, "browser"), cancelled)
    ended = threading.Event()
    with scratch_folder(trees.state) as private, port, ThreadPoolExecutor(1, "product") as thread:
        folder = private / "shared"
        folder.mkdir()
        shutil.copytree(Path(__file__).with_name("driver"), folder / "driver", ignore=shutil.ignore_patterns("*.pyc"))
        (folder / "plan.json").write_text(json.dumps(plan))
        command = Command(
            f'{shlex.quote(str(found.python))} -I -S -B -c {shlex.quote(_DRIVE)} "${_FOLDER}"',
            seconds=_LONGEST_UP_SECONDS,
            services=True,
            files={_FOLDER: folder},
            visible=found.visible,
            cancelled=lambda: ended.is_set() or cancelled(),
            title=settings.start,
        )
        context = copy_context()
        try:
            running = thread.submit(lambda: context.run(trees.sandbox.run, tree, command))
            yield Serving(trees, settings, folder, running)
        finally:
            ended.set()


@contextmanager
def built_tree(trees: Trees, commit: str, setup: str, cancelled: Callable[[], bool]) -> Iterator[Tree]:
    """A throw-away checkout to start the product in. Its assets are built only the first time for these files."""
    with clean_tree(trees, commit, setup, cancelled, reuse_build=True) as tree:
        if tree.generated and not tree.generated.result.ok:
            raise NotStarted(f"`{tree.generated.command}` failed", tree.generated.result.output)
        yield tree


def visit(
    trees: Trees,
    tree: Tree,
    pages: Sequence[Page],
    now: float,
    cancelled: Callable[[], bool] = lambda: False,
) -> list[Load]:
    """Start the product once, and load each page in turn. The pages' clocks start at `now`."""
    with serving(trees, tree, cancelled) as product:
        return product.open(pages, now)


def visit_commit(
    trees: Trees,
    commit: str,
    setup: str,
    pages: Sequence[Page],
    now: float,
    cancelled: Callable[[], bool] = lambda: False,
) -> list[Load]:
    """Load each page of `commit`. One whose steps may store something gets a checkout, data and start of its own."""
    sharing = [number for number, page in enumerate(pages) if not page.may_store]
    alone = [[number] for number, page in enumerate(pages) if page.may_store]
    loads: dict[int, Load] = {}
    for numbers in filter(None, [sharing, *alone]):
        with built_tree(trees, commit, setup, cancelled) as tree:
            loads |= zip(numbers, visit(trees, tree, [pages[one] for one in numbers], now, cancelled), strict=True)
    return [loads[number] for number in range(len(pages))]


def _steps(settings: Browser, page: Page) -> Iterator[dict[str, str]]:
    """The page's steps for the driver. `log in` expands to the login's steps, and then returns to the page."""
    for step in page.steps:
        if step.action != "log in":
            yield {**vars(step), "text": str(step)}
            continue
        for number, own in enumerate(settings.login, 1):
            yield {**vars(parse_step(own)), "text": f"log in, step {number}"}
        yield {"action": "return", "target": page.path, "text": "log in"}


def _text(path: Path) -> str:
    return read_untrusted(path, MAX_FILE_BYTES).decode(errors="replace")


def _picture(path: Path) -> Image | None:
    with ignoring(OSError, BadPicture, doing="read a screenshot"):
        return open_picture(read_untrusted(path, MAX_FILE_BYTES))
    return None
