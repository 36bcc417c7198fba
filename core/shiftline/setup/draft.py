"""A config and its files, while they are not yet the vault's."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from shiftline.agents.stops import Rejected
from shiftline.disk import replace_file
from shiftline.sandbox.setup_files import SETUP_FOLDER, SETUP_VARIABLE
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

    def with_files(self, given: Iterable[tuple[str, str]], folder: Path) -> "SetupDraft":
        """This draft with further files. `folder` is the vault's. Raises `Rejected` for a name that it cannot hold."""
        files = dict(self.files)
        for name, text in given:
            name = name.removeprefix(f"${SETUP_VARIABLE}/").removeprefix(f"{SETUP_FOLDER}/")
            if not re.fullmatch(rf"{_PART}(/{_PART}){{0,4}}", name, re.ASCII | re.IGNORECASE):
                raise Rejected(f"`{name[:100]}` cannot be a file in {SETUP_FOLDER}/. Use a name such as seed.sh.")
            file = folder / name
            if file.resolve() != folder.resolve() / name or file.is_dir():
                raise Rejected(f"{SETUP_FOLDER}/{name} is a link or a folder of the operator's. Choose another name.")
            files[name] = text
            if text.encode() == (file.read_bytes() if file.is_file() else b""):
                del files[name]
        for name in files:
            for parent in PurePosixPath(name).parents:
                if str(parent) in files or (folder / parent).is_file():
                    raise Rejected(f"`{parent}` is a file, so it cannot hold `{name}`.")
        if len(files) > _MOST_FILES:
            raise Rejected(f"The operator must read every file, so there may be at most {_MOST_FILES}.")
        return SetupDraft(self.settings, files)

    def copy_files(self, folder: Path, target: Path) -> None:
        """Make `target` what the vault's `folder` would be with this draft."""
        if folder.is_dir():
            shutil.copytree(folder, target, symlinks=True)
        target.mkdir(exist_ok=True)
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


def files_in(folder: Path) -> dict[str, Path]:
    """The plain files of a vault's `setup/`, by name."""
    found = sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path for path in found}
