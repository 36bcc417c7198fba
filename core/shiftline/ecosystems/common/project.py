"""One ecosystem's part of the product. The ecosystem's `plan` reads it, and adds set-up and checks to it."""

import re
import shlex
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from shiftline.ecosystems.common.product_files import ProductFiles
from shiftline.shell.calls import Call
from shiftline.shell.paths import join, upwards

Kind = Literal["tests", "lint", "format", "types", "build", "migrations"]
HOST = "127.0.0.1"
_MOST_OF_A_KIND = 3
# Variables that are about CI itself, its tools' versions or its servers. The rest may matter to a check.
_CI_ONLY = re.compile(
    r"CI|PATH|HOME|TERM|OS|CARGO|TARGET\w*|PYTHON|NODE|GO(PATH|BIN|PROXY|TOOLCHAIN|OS|ARCH)|\w*(COLORS?|VERSIONS?|FORMAT)"
    r"|\w*(TOKEN|CACHE|COVER|CODECOV|PREFIX)\w*|(GITHUB|GH|PIP|UV|TOX|POETRY|BUNDLE|COMPOSER|YARN|TURBO|HUSKY)\w*"
    r"|PG\w+|POSTGRES\w+|DATABASE_URL|RUST_BACKTRACE|CARGO_\w+|RUST(DOC)?FLAGS|\w*[a-z]\w*"
)
_GENERATED = re.compile(r"^[^#!\n]*(generated|\bgen\b|_gen\b|_pb2|\.pb\.|codegen)", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class ProposedCheck:
    kind: Kind
    command: str
    source: str
    job: str = ""


@dataclass(frozen=True)
class Site:
    """`start` serves the pages on `HOST`. `hide` has selectors of elements that are not the product's."""

    start: str
    port: int
    hide: tuple[str, ...] = ()


@dataclass
class Project:
    """A project for `plan` to fill in. `calls` are CI's commands in `folder`. Proposed commands start at the root.
    `follow` gives the commands behind a call of make or of a script. `understood` are the calls that the operator need
    not be told of. `tools` must be installed. `path` has folders for the search path, from the sandbox's home."""

    files: ProductFiles
    folder: str
    calls: list[Call]
    follow: Callable[[Call], Iterable[Call]]
    is_alone: bool = True
    has_toolchain: bool = False
    setup: list[str] = field(default_factory=list)
    checks: list[ProposedCheck] = field(default_factory=list)
    generate: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    path: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    understood: list[Call] = field(default_factory=list)

    def at(self, name: str) -> str:
        return join(self.folder, name)

    def has(self, *names: str) -> bool:
        return any(self.at(name) in self.files for name in names)

    def text(self, *names: str) -> str:
        return "\n".join(self.files.text(self.at(name)) for name in names)

    def matching(self, pattern: str) -> list[str]:
        return self.files.matching(pattern, self.folder)

    def host_tool(self, name: str) -> str | None:
        """Where this machine has a tool. A project with a toolchain uses none, as it may run on another runtime."""
        return None if self.has_toolchain else shutil.which(name)

    def checks_for(self, kind: Kind) -> list[ProposedCheck]:
        return [check for check in self.checks if check.kind == kind]

    def ignores_generated_code(self) -> bool:
        rules = (self.files.text(join(folder, ".gitignore")) for folder in upwards(self.folder))
        return any(map(_GENERATED.search, rules))

    def add_setup(self, command: str, folder: str | None = None) -> None:
        folder = self.folder if folder is None else folder
        self.setup.append(f"({within(folder, command)})" if folder else command)

    def add_generator(self, command: str) -> None:
        """Add a command that generates code. Set-up runs it too, so that it can download what it needs."""
        self.add_setup(command)
        self.generate.append(self.setup[-1])

    def add_check(self, kind: Kind, command: str, call: Call | None = None, folder: str | None = None) -> None:
        """`call` is the CI command that the check stands for. Without one, the check comes from the manifests."""
        folder = self.folder if folder is None else folder
        is_repeat = any(check.command.endswith(command) for check in self.checks_for(kind))
        if not is_repeat and len(self.checks_for(kind)) >= _MOST_OF_A_KIND:
            return
        if call:
            self.understood.append(call)
        if not is_repeat:
            settings = _settings(call) if call and kind not in ("lint", "format") else ""
            origin = call or Call()
            self.checks.append(ProposedCheck(kind, within(folder, settings + command), origin.source, origin.job))

    def leave_out(self, call: Call, reason: str) -> None:
        self.understood.append(call)
        self.unknown.append(f"`{shortened(call)}` is not a check, because {reason}.")


def within(folder: str, command: str) -> str:
    if not folder:
        return command
    return f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {command}"


def shortened(call: Call) -> str:
    text = " ".join(re.sub(r"\$\{UNKNOWN\}", "…", str(call)).split())
    return text if len(text) <= 60 else f"{text[:59]}…"


def _settings(call: Call) -> str:
    kept = {
        name: value
        for name, value in call.env.items()
        if re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) and not _CI_ONLY.fullmatch(name) and value and "$" not in value
    }
    return "".join(f"{name}={shlex.quote(value)} " for name, value in kept.items())
