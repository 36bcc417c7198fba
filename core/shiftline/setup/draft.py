"""A config and its files, while they are not yet the vault's."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from shiftline.agents.stops import Rejected
from shiftline.config import Config
from shiftline.disk import replace_file
from shiftline.sandbox.setup_files import (
    LITTER,
    SETUP_FOLDER,
    SETUP_VARIABLE,
    SetupFiles,
    config_names_files,
    read_setup_files,
)
from shiftline.setup.settings import Settings

_MOST_FILES = 30
# Git would act on a name such as `.gitattributes`, outside the sandbox.
_PART = r"(?!\.git|\.\.?(/|$))[\w.][\w.-]{0,99}"


@dataclass(frozen=True)
class SetupDraft:
    """`files` holds the text of each file of `setup/` that differs from the vault's. An empty text removes one."""

    settings: Settings
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.settings, sorted(self.files.items())]).encode()).hexdigest()[:16]

    def with_files(self, given: Iterable[tuple[str, str]], folder: Path, in_use: SetupFiles) -> "SetupDraft":
        """This draft with further files. Raises `Rejected` for a name that the vault's `folder` cannot take."""
        files = dict(self.files)
        for name, text in given:
            name = name.removeprefix(f"${SETUP_VARIABLE}/").removeprefix(f"{SETUP_FOLDER}/")
            if not re.fullmatch(rf"{_PART}(/{_PART}){{0,4}}", name, re.ASCII | re.IGNORECASE):
                raise Rejected(f"`{name[:100]}` cannot be a file in {SETUP_FOLDER}/. Use a name such as seed.sh.")
            file = folder / name
            if file.resolve() != folder.resolve() / name or (file.exists() and name not in in_use):
                raise Rejected(f"{SETUP_FOLDER}/{name} is the operator's, and is not yours to edit. Use another name.")
            files[name] = text
            if text.encode() == (in_use[name][1] if name in in_use else b""):
                del files[name]
        for name in files:
            for parent in PurePosixPath(name).parents:
                if str(parent) in files or (folder / parent).is_file():
                    raise Rejected(f"`{parent}` is a file, so it cannot hold `{name}`.")
        if len(files) > _MOST_FILES:
            raise Rejected(f"The operator must read every file, so there may be at most {_MOST_FILES}.")
        return SetupDraft(self.settings, files)

    def file_names(self, in_use: SetupFiles) -> list[str]:
        return sorted(name for name in {*in_use, *self.files} if self.files.get(name) != "")

    def copy_files(self, in_use: SetupFiles, target: Path) -> None:
        """Fill `target` with the vault's files that are `in_use`, as this draft would leave them."""
        target.mkdir(exist_ok=True)
        for name, (runs, content) in in_use.items():
            replace_file(target / name, content)
            (target / name).chmod(0o755 if runs else 0o644)
        for name, text in self.files.items():
            write_file(target / name, text.encode() or None)


def write_file(path: Path, content: bytes | None) -> None:
    """Write a file, or with None remove it. A new script is made executable."""
    if content is None:
        return path.unlink(missing_ok=True)
    is_new = not path.exists()
    replace_file(path, content)
    if is_new and content.startswith(b"#!"):
        path.chmod(0o755)
    return None


def files_in_use(vault: Path, config: Config) -> SetupFiles:
    """The files of the vault's `setup/`, or none if the config does not name it: they may then be private notes."""
    return read_setup_files(vault / SETUP_FOLDER) if config_names_files(config) else {}


def newly_visible(vault: Path, config: Config, current: Config) -> list[str]:
    """What is in `setup/` that no command sees now, and that all would see with `config`."""
    folder = vault / SETUP_FOLDER
    if config_names_files(current) or not (config_names_files(config) and folder.is_dir()):
        return []
    return sorted(f"{SETUP_FOLDER}/{path.name}" for path in folder.iterdir() if path.name != LITTER)
