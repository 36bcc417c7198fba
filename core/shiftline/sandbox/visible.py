"""What of the host every sandbox shows: system folders and the operator's toolchains."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from shiftline.config import Config, ConfigError
from shiftline.config.values import expand_home

SYSTEM = tuple(
    map(Path, ("/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"))
)
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


def own_python() -> tuple[Path, tuple[Path, ...]]:
    """The Python that runs Shiftline, and what a sandbox must show besides the system for it to run there."""
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    needed = dict.fromkeys([python, *(Path(sys.base_prefix, name).resolve() for name in ("lib", sys.platlibdir))])
    return python, tuple(path for path in needed if not any(map(path.is_relative_to, SYSTEM)))


def readable(config: Config) -> list[Path]:
    folders = [Path(os.path.normpath(expand_home(folder))) for folder in config.boundary.readable]
    for folder in folders:
        if not folder.is_absolute() or Path.home().resolve().is_relative_to(folder.resolve()):
            raise ConfigError(f"boundary.readable: `{folder}` must be an absolute path, and not hold your home folder.")
    return folders


def search_path(config: Config, visible: list[Path], prefixes: Sequence[Path] = ()) -> str:
    shown = tuple(f"{folder}/" for folder in (*SYSTEM, *visible))
    usable = [folder for folder in os.environ.get("PATH", "").split(":") if f"{folder}/".startswith(shown)]
    named = [str(expand_home(folder)) for folder in config.boundary.path]
    return ":".join(dict.fromkeys([*(str(prefix / "bin") for prefix in prefixes), *named, *usable, *SYSTEM_PATH]))
