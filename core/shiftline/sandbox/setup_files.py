"""The files under `setup/` in the vault, such as a seed script. Commands read a copy that is named by its content."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from shiftline.config import Config
from shiftline.errors import ShiftlineError
from shiftline.sandbox.scratch import keep_as, scratch_folder

SETUP_FOLDER = "setup"
SETUP_VARIABLE = "SHIFTLINE_SETUP"
SETUP_COPIES = "setup-files"
LITTER = ".DS_Store"
# Each file's path in the folder, with whether it can be run, and its content.
SetupFiles = Mapping[str, tuple[bool, bytes]]


def read_setup_files(folder: Path) -> SetupFiles:
    """A folder's files. A link is refused, since it could show a command any file of the operator's."""
    files = {}
    for path in [folder, *sorted(folder.rglob("*"))]:
        if path.is_symlink():
            raise ShiftlineError(f"{path} is a link, which the sandbox does not follow. Put a copy there.")
        if path.is_file() and path != folder and path.name != LITTER:
            files[path.relative_to(folder).as_posix()] = (os.access(path, os.X_OK), path.read_bytes())
    return files


def stored_copy(state: Path, files: SetupFiles) -> Path | None:
    """A folder with these files that never changes, so a result belongs to the content it saw. None for no files."""
    if not files:
        return None
    listing = sorted((name, runs, hashlib.sha256(content).hexdigest()) for name, (runs, content) in files.items())
    copy = state / SETUP_COPIES / hashlib.sha256(repr(listing).encode()).hexdigest()[:24]
    if not copy.exists():
        with scratch_folder(state) as scratch:
            for name, (runs, content) in files.items():
                file = scratch / "copy" / name
                if not file.resolve().is_relative_to(scratch.resolve() / "copy"):
                    raise ShiftlineError(f"{name} is not a path inside {SETUP_FOLDER}/.")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
                file.chmod(0o755 if runs else 0o644)
            keep_as(scratch / "copy", copy)
    os.utime(copy)
    return copy


def config_names_files(config: Config) -> bool:
    """Whether any setting names the folder. If none does, it may hold private notes, so no command sees it."""
    return SETUP_VARIABLE in config.model_dump_json()


def setup_names_files(config: Config) -> bool:
    """Whether set-up or a variable names the folder. Only then can a command with set-up's secrets see it."""
    return any(SETUP_VARIABLE in text for text in (config.product.setup, *config.product.env.values()))


def install_reads_setup_files(config: Config) -> bool:
    """Whether set-up or generation names the folder. Otherwise an edit there does not repeat the install."""
    return setup_names_files(config) or SETUP_VARIABLE in config.product.generate
