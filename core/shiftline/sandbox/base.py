"""The interface of a sandbox, and the code that all sandboxes share."""

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from shiftline.config import Config
from shiftline.config.product import ServiceSettings
from shiftline.config.values import expand_home
from shiftline.errors import ShiftlineError
from shiftline.git import LINE_IDENTITY
from shiftline.sandbox.live_output import LiveOutput
from shiftline.sandbox.prefixes import installed_prefix, package_sets
from shiftline.sandbox.process import Result, run_bounded
from shiftline.sandbox.scratch import scratch_folder
from shiftline.secrets import Secrets

SHELL = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"
SERVICE_FAILED = 125
_SERVICE_TENTHS = 600

_QUIET = {
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_CONFIG_NOSYSTEM": "1",
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class Tree:
    """A checkout and its scratch home. A sandbox can write to only these two folders."""

    folder: Path

    @property
    def repo(self) -> Path:
        return self.folder / "repo"

    @property
    def home(self) -> Path:
        return self.folder / "home"


@dataclass(frozen=True)
class Command:
    """A shell script. Each of `files` is a host file that it may read and write, named by that variable.

    `visible` are further host paths to read, and `home_files` the user's files to lend to the scratch home.
    `hosts` may be reached without the `network`, in a sandbox that filters it. It then sees only stand-ins
    for its `keys`, which are variables like those of `env`. A `title` is shown to the operator in place of the script.
    """

    script: str
    seconds: float | None = None
    writable: bool = True
    network: bool = False
    hosts: tuple[str, ...] = ()
    services: bool = False
    output_chars: int | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    keys: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)
    visible: tuple[Path, ...] = ()
    home_files: tuple[str, ...] = ()
    cancelled: Callable[[], bool] = lambda: False
    title: str = ""


@dataclass(frozen=True)
class Launch:
    """`temporary` are the folders on disk that the command can write, besides those of its tree."""

    argv: list[str]
    env: Mapping[str, str]
    folder: Path
    temporary: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Sandbox(ABC):
    """`private` are the folders that stay hidden even where they lie inside a visible one.

    A sandbox that `filters` the network can let a command reach some hosts and no others.
    """

    config: Config
    secrets: Secrets
    state: Path
    private: tuple[Path, ...]
    name: ClassVar[str]
    filters: ClassVar[bool] = False

    def inside(self, tree: Tree) -> Path:
        """The checkout's path as a command sees it."""
        return tree.repo

    def path_to(self, name: str, file: Path) -> Path:
        """The path at which a command finds one of its `files`."""
        return file

    def prefixes(self, cancelled: Callable[[], bool] = lambda: False) -> list[Path]:
        """The shared programs that every command can read and has on its PATH. Missing ones are installed first."""
        return [installed_prefix(specs, self.secrets, cancelled) for specs in package_sets(self.config)]

    @abstractmethod
    def launching(self, tree: Tree, command: Command) -> AbstractContextManager[Launch]:
        """How to start a command in here."""

    def run(self, tree: Tree, command: Command) -> Result:
        with (
            self.launching(tree, command) as launch,
            closing(LiveOutput(command.title or command.script, self.secrets)) as live,
        ):
            watch = None
            if self.config.boundary.has_limits:
                # Importing psutil would slow down every command of the CLI.
                from shiftline.sandbox.limits import Watch

                watch = Watch(self.config.boundary, [tree.repo, tree.home, *launch.temporary])
            return run_bounded(
                launch.argv,
                cwd=launch.folder,
                env=launch.env,
                seconds=command.seconds or self.config.boundary.command_seconds,
                limit=command.output_chars or self.config.boundary.output_chars,
                secrets=self.secrets,
                cancelled=command.cancelled,
                watch=watch,
                on_output=live.feed,
            )

    def try_out(self, script: str, seconds: float | None = None) -> Result:
        """Run a script in an empty tree."""
        with scratch_folder(self.state) as folder:
            tree = Tree(folder.resolve())
            tree.repo.mkdir()
            tree.home.mkdir()
            return self.run(tree, Command(script, seconds))

    def run_script(self, tree: Tree, command: Command) -> str:
        """Run one of the line's own scripts, which must not fail. Returns what it printed."""
        result = self.run(tree, replace(command, seconds=self.config.boundary.setup_seconds))
        if not result.ok:
            raise ShiftlineError(
                f"git failed in the sandbox ({result.ending}): {' '.join(result.output.split())[-400:]}"
            )
        return result.output

    def run_script_on(self, tree: Tree, script: str, content: bytes) -> None:
        """As `run_script`, with `content` in the file `$INPUT`."""
        with scratch_folder(self.state) as folder:
            (folder / "input").write_bytes(content)
            self.run_script(tree, Command(script, files={"INPUT": folder / "input"}))

    def _script(self, command: Command) -> str:
        services = self.config.services if command.services else {}
        return _with_services(services, command.script) if services else command.script

    def _environment(self, command: Command, own: Mapping[str, str]) -> dict[str, str]:
        product = self.config.product
        # Some package managers refuse to start if their settings name a variable that does not exist.
        defaults = dict.fromkeys(product.setup_secrets, "")
        if product.ci:
            defaults["CI"] = "true"
        return {**defaults, **_QUIET, **LINE_IDENTITY, **own, **product.env, **command.env}


class NoSandbox(Sandbox):
    """Commands run with the operator's rights. They still get a scratch home and no secret variables."""

    name = "none"

    @contextmanager
    def launching(self, tree: Tree, command: Command) -> Iterator[Launch]:
        path = [*(str(expand_home(folder)) for folder in self.config.boundary.path), os.environ.get("PATH", "")]
        path = [*(str(prefix / "bin") for prefix in self.prefixes(command.cancelled)), *path]
        env = {"PATH": ":".join(path), "HOME": str(Path.home() if command.home_files else tree.home)}
        env |= {name: str(file) for name, file in command.files.items()}
        command = replace(command, env={**command.env, **command.keys})
        yield Launch([SHELL, "-c", self._script(command)], self._environment(command, env), tree.repo)


def _with_services(services: Mapping[str, ServiceSettings], script: str) -> str:
    """Start each service, wait until it is ready, then run the script. A service may stay in front or detach."""
    lines = ["logs=$(mktemp -d)"]
    for name, service in services.items():
        start, ready, log = shlex.quote(service.start), shlex.quote(service.ready), f'"$logs"/{name}'
        lines += [
            f"({SHELL} -c {start} || touch {log}.failed) >{log} 2>&1 &",
            f"tries=0; until {SHELL} -c {ready} >{log}.ready 2>&1; do",
            f'  if [ -e {log}.failed ] || [ "$((tries += 1))" -gt {_SERVICE_TENTHS} ]; then',
            f"    echo 'The service {name} did not start:'; tail -qn 20 {log} {log}.ready; exit {SERVICE_FAILED}",
            "  fi; sleep 0.1",
            "done",
        ]
    return "\n".join([*lines, f"{SHELL} -c {shlex.quote(script)}"])
