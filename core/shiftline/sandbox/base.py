"""The interface of a sandbox, and the code that all sandboxes share."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

from shiftline.config import Config
from shiftline.config.values import expand_home
from shiftline.disk import state_home
from shiftline.ecosystems import every
from shiftline.errors import SharedFailure, ShiftlineError
from shiftline.git import LINE_IDENTITY
from shiftline.sandbox import services
from shiftline.sandbox.live_output import LiveOutput
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.prefixes import installed_prefix, packages_in
from shiftline.sandbox.process import Result, run_bounded
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.setup_files import SETUP_VARIABLE
from shiftline.sandbox.toolchain import toolchain_sets, toolchain_variables
from shiftline.sandbox.visible import SYSTEM, readable
from shiftline.secrets import Secrets

SHELL = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"
SERVICE_FAILED = services.SERVICE_FAILED
EMPTY_DATABASES = "empty-databases"

_NO_RETRIES = dict(every(lambda ecosystem: ecosystem.packages.downloads.no_retries.items()))
_QUIET = {
    "LANG": "C.UTF-8",
    "SHELL": SHELL,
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

    @property
    def data(self) -> Path:
        """What the databases hold at the start of each command with `services`. They are empty if it is missing."""
        return self.folder / "data"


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
    sees_setup_files: bool = True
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

    A sandbox that `filters` the network can let a command reach some hosts and no others. A command that
    `sees_setup_files` can read `setup_files`, the copy of the vault's `setup/`.
    """

    config: Config
    secrets: Secrets
    state: Path
    private: tuple[Path, ...]
    setup_files: Path | None = field(default=None, kw_only=True)
    name: ClassVar[str]
    filters: ClassVar[bool] = False
    # Every tree is seen at one path, so what was installed or built in one also works in another.
    has_fixed_path: ClassVar[bool] = False
    # Commands that run at once can listen on the same port.
    has_own_ports: ClassVar[bool] = False

    def inside(self, tree: Tree) -> Path:
        """The checkout's path as a command sees it."""
        return tree.repo

    def path_to(self, name: str, file: Path) -> Path:
        """The path at which a command finds one of its `files`."""
        return file

    def plain(self) -> "Sandbox":
        """This sandbox without the product's variables, and with no folder of the tree on its PATH."""
        config, shown = self.config, (*SYSTEM, *readable(self.config))
        path = [folder for folder in config.boundary.path if any(map(expand_home(folder).is_relative_to, shown))]
        product = config.product.model_copy(update={"env": {}})
        boundary = config.boundary.model_copy(update={"path": path})
        return replace(self, config=config.model_copy(update={"product": product, "boundary": boundary}))

    def prefixes(self, cancelled: Callable[[], bool] = lambda: False) -> list[Path]:
        """The shared programs that every command can read and has on its PATH. Missing ones are installed first."""
        sets = toolchain_sets(self.config.toolchain).values()
        return [installed_prefix(specs, self.secrets, cancelled) for specs in sets]

    def servers(self, cancelled: Callable[[], bool]) -> list[services.KnownServer]:
        """The services that have a `kind`. Missing programs are installed first."""
        found = []
        for name, service in self.config.services.items():
            if service.kind:
                prefix = installed_prefix(services.packages_for(service), self.secrets, cancelled)
                found.append(services.KnownServer(name, service, prefix, packages_in(prefix)))
        return found

    @abstractmethod
    def shares_network(self, command: Command) -> bool:
        """Whether a port that the command opens is one of the host's."""

    @abstractmethod
    def _entering(self, tree: Tree, command: Command) -> AbstractContextManager[Launch]:
        """How to start a script in here, as it is."""

    @contextmanager
    def launching(self, tree: Tree, command: Command) -> Iterator[Launch]:
        """How to start a command in here, with its services and data if it asks for them."""
        with ExitStack() as stack:
            if command.services:
                command = self._with_services(tree, command, stack)
            if self.setup_files:
                os.utime(self.setup_files)
            sandbox = self if command.sees_setup_files else replace(self, setup_files=None)
            yield stack.enter_context(sandbox._entering(tree, command))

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
            return self.run(_empty_tree(folder), Command(script, seconds))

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

    def _with_services(self, tree: Tree, command: Command, stack: ExitStack) -> Command:
        script, visible = command.script, [*command.visible, *filter(Path.exists, [tree.data])]
        if own := {name: service for name, service in self.config.services.items() if service.start}:
            script = services.with_own_services(own, script, SHELL)
        if command.writable and (tree.data / services.SQLITE_ARCHIVE).exists():
            script = services.with_sqlite_files(tree.data, script, SHELL)
        if servers := self.servers(command.cancelled):
            archives = [(server, self._archive_for(tree, server, command.cancelled)) for server in servers]
            script = services.with_servers(archives, script, SHELL, own_tmp=not self.shares_network(command))
            visible += [server.prefix for server in servers]
            visible += [file for _, file in archives if file.parent != tree.data]
            command = self._with_room_for_servers(command, stack)
        return replace(command, script=script, visible=tuple(visible))

    def _archive_for(self, tree: Tree, server: services.KnownServer, cancelled: Callable[[], bool]) -> Path:
        """The tree's data for a server, or else an empty database, which is made once."""
        if (tree.data / server.archive).exists():
            return tree.data / server.archive
        empty = self.state / EMPTY_DATABASES / server.archive
        with holding(named_lock(self.state, server.archive), cancelled), ExitStack() as stack:
            if not empty.exists():
                scratch, saved = (stack.enter_context(scratch_folder(self.state)) for _ in range(2))
                command = Command(
                    services.creating(server, own_tmp=False),
                    self.config.boundary.setup_seconds,
                    files={services.SAVED: saved},
                    visible=(server.prefix,),
                    cancelled=cancelled,
                    title=f"create the database of {server.name}",
                )
                # Every config with this server shares the result, so no config's variables may affect it.
                result = self.plain().run(_empty_tree(scratch), self._with_room_for_servers(command, stack))
                if not result.ok:
                    text = f"The service {server.name} could not be created. {result.output.strip()[-900:]}"
                    raise SharedFailure(f"service:{server.archive}", text)
                empty.parent.mkdir(exist_ok=True)
                (saved / server.archive).rename(empty)
            os.utime(empty)
        return empty

    def _with_room_for_servers(self, command: Command, stack: ExitStack) -> Command:
        """On the host's network, wait for the turn to use the ports, and give the servers a folder that is removed."""
        if not self.shares_network(command):
            return command
        deadline = time.monotonic() + self.config.boundary.setup_seconds

        def gives_up() -> bool:
            if time.monotonic() > deadline:
                raise ShiftlineError(
                    "Another command still has the services' ports. Under bubblewrap each has its own."
                )
            return command.cancelled()

        state_home().mkdir(parents=True, exist_ok=True)
        stack.enter_context(holding(named_lock(state_home(), "service-ports"), gives_up))
        # A socket's path must be short, which one in the state folder is not.
        folder = stack.enter_context(TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
        return replace(command, files={**command.files, services.RUN: Path(folder).resolve()})

    def _environment(self, command: Command, own: Mapping[str, str]) -> dict[str, str]:
        product = self.config.product
        # Some package managers refuse to start if their settings name a variable that does not exist.
        defaults = dict.fromkeys(product.setup_secrets, "") | toolchain_variables(self.config.toolchain)
        if not (command.network or self.name == "none"):
            defaults |= _NO_RETRIES
        if product.ci:
            defaults["CI"] = "true"
        if self.setup_files:
            defaults[SETUP_VARIABLE] = str(self.path_to(SETUP_VARIABLE, self.setup_files))
        return {**defaults, **_QUIET, **LINE_IDENTITY, **own, **product.env, **command.env}


class NoSandbox(Sandbox):
    """Commands run with the operator's rights. They still get a scratch home and no secret variables."""

    name = "none"

    def shares_network(self, command: Command) -> bool:
        return True

    @contextmanager
    def _entering(self, tree: Tree, command: Command) -> Iterator[Launch]:
        path = [*(str(expand_home(folder)) for folder in self.config.boundary.path), os.environ.get("PATH", "")]
        path = [*(str(prefix / "bin") for prefix in self.prefixes(command.cancelled)), *path]
        env = {"PATH": ":".join(path), "HOME": str(Path.home() if command.home_files else tree.home)}
        env |= {name: str(file) for name, file in command.files.items()}
        command = replace(command, env={**command.env, **command.keys})
        yield Launch([SHELL, "-c", command.script], self._environment(command, env), tree.repo)


def _empty_tree(folder: Path) -> Tree:
    tree = Tree(folder.resolve())
    tree.repo.mkdir()
    tree.home.mkdir()
    return tree
