"""The commands that update a product's lock file or add a package to it, found from the files that it has."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from shiftline.config import Config
from shiftline.log import ignoring
from shiftline.repo.mirror import Mirror


@dataclass(frozen=True)
class Manager:
    """`lock` and `add` are command lines. `dev` makes `add` add a development package.

    `versioned` joins a package's name to its version, and `then` runs after `add`.
    """

    manifest: str
    lock_file: str
    lock: str
    add: str
    dev: str
    versioned: str = "{name}@{version}"
    then: str = ""

    @property
    def program(self) -> str:
        return self.add.split()[0]


_NPM = "npm install --package-lock-only --ignore-scripts"
_YARN = "--ignore-scripts --non-interactive"
_PNPM = "--lockfile-only --ignore-scripts"
_COMPOSER = "--no-install --no-scripts --no-interaction"
# Poetry 1 upgrades every package unless it is told not to. Poetry 2 does not, and has dropped the option.
_POETRY = "if poetry lock --help | grep -q -e --no-update; then poetry lock --no-update; else poetry lock; fi"
_BERRY = Manager(
    "package.json", "yarn.lock", "yarn install --mode update-lockfile", "yarn add --mode update-lockfile", "--dev"
)
_MANAGERS = (
    Manager(
        "package.json",
        "pnpm-lock.yaml",
        f"pnpm install {_PNPM}",
        f"pnpm add {_PNPM} --ignore-workspace-root-check",
        "--save-dev",
    ),
    Manager(
        "package.json", "yarn.lock", f"yarn install {_YARN}", f"yarn add {_YARN} --ignore-workspace-root-check", "--dev"
    ),
    Manager("package.json", "package-lock.json", _NPM, _NPM, "--save-dev"),
    Manager("package.json", "npm-shrinkwrap.json", _NPM, _NPM, "--save-dev"),
    Manager("pyproject.toml", "uv.lock", "uv lock", "uv add --no-sync", "--dev", "{name}{version}"),
    Manager("pyproject.toml", "poetry.lock", _POETRY, "poetry add --lock", "--group dev", "{name}{version}"),
    Manager("Cargo.toml", "Cargo.lock", "cargo fetch", "cargo add", "--dev", then="cargo fetch"),
    Manager("go.mod", "go.mod", "go get", "go get", ""),
    Manager(
        "Gemfile", "Gemfile.lock", "bundle lock", "bundle add --skip-install", "--group development", then="bundle lock"
    ),
    Manager(
        "composer.json",
        "composer.lock",
        f"composer update {_COMPOSER} --with-dependencies",
        f"composer require {_COMPOSER}",
        "--dev",
        "{name}:{version}",
    ),
)
# For a product that commits no lock file.
_UNLOCKED = (
    Manager("package.json", "", "", "npm install --no-package-lock --ignore-scripts", "--save-dev"),
    Manager("Cargo.toml", "", "", "cargo add", "--dev"),
    Manager("Gemfile", "", "", "bundle add --skip-install", "--group development"),
    Manager("composer.json", "", "", "composer require --no-update --no-interaction", "--dev", "{name}:{version}"),
)
# A manager refuses to work on packages that were installed with other values of these.
_SETUP_OPTIONS = {"npm": r"--legacy-peer-deps", "pnpm": r"--store-dir[ =][\w./-]+"}


def manager_of(config: Config, mirror: Mirror, commit: str, manifest: str) -> tuple[Manager, str] | None:
    """A manifest's manager, and the path of the nearest lock file at or above it. That is empty if there is none."""
    listing = mirror.listing(commit)
    name = PurePosixPath(manifest).name
    name = "Gemfile" if name.endswith(".gemspec") else name
    candidates = [manager for manager in _MANAGERS if manager.manifest == name]
    # Where a product has two lock files, the one that set-up uses is the one that counts.
    candidates.sort(key=lambda manager: not re.search(rf"\b{manager.program}\b", config.product.setup))
    for folder in PurePosixPath(manifest).parents:
        for manager in candidates:
            lock = str(folder / manager.lock_file)
            if lock in listing:
                is_berry = manager.program == "yarn" and "__metadata:" in (mirror.text(commit, lock) or "")
                return _BERRY if is_berry else manager, lock
    return next(((manager, "") for manager in _UNLOCKED if manager.manifest == name), None)


def lock_command(config: Config, mirror: Mirror, base: str, commit: str) -> str:
    """What brings the lock files in line with the manifests that `commit` changes. It is empty if they have none."""
    commands = []
    for change in mirror.changes(base, commit):
        manager, lock = manager_of(config, mirror, base, change.path) or (None, "")
        if not (manager and lock):
            continue
        command = manager.lock
        # These two would upgrade every package unless they were told which ones have changed.
        if manager.program in ("go", "composer"):
            before, after = (_required(mirror, side, change.path) for side in (base, commit))
            changed = [name for name in after if before.get(name) != after[name]]
            command = f"{command} {shlex.join(changed)}"
            if not changed:
                command = "go mod download" if manager.program == "go" else f"composer update {_COMPOSER} --lock"
        commands.append(in_product(config, manager, posixpath.dirname(lock), [command]))
    return " && ".join(dict.fromkeys(commands))


def in_product(config: Config, manager: Manager, folder: str, commands: Sequence[str]) -> str:
    """A manager's commands as one line that starts at the repository's root, and gets the manager as set-up does."""
    setup = config.product.setup
    option = re.search(_SETUP_OPTIONS[manager.program], setup) if manager.program in _SETUP_OPTIONS else None
    steps = [f"{command} {option[0]}" if option else command for command in commands]
    if re.search(rf"pip install[^&;|]* {manager.program}\b", setup):
        install = f'python3 -m venv "$tool" && "$tool"/bin/pip install -q {manager.program}'
        steps.insert(0, f'tool=$(mktemp -d) && {install} && PATH="$PATH:$tool/bin"')
    line = " && ".join(steps)
    return f"(cd {shlex.quote(f'./{folder}')} && {line})" if folder else line


def _required(mirror: Mirror, commit: str, path: str) -> dict[str, object]:
    """The packages of a go.mod or a composer.json, each under the word that names it on a command line."""
    text = mirror.text(commit, path) or ""
    if path.endswith("go.mod"):
        lines = re.findall(r"(?m)^\s*(?:require\s+)?(\w[\w./~-]*)\s+(v\d[\w.+-]*)\s*(?://.*)?$", text)
        return {f"{name}@{version}": version for name, version in lines}
    with ignoring(ValueError, TypeError, AttributeError, doing=f"read the packages of {path}"):
        manifest = json.loads(text)
        required = {**manifest.get("require", {}), **manifest.get("require-dev", {})}
        return {name: version for name, version in required.items() if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)}
    return {}
