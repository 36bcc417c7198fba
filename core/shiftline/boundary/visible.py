"""What of the host every sandbox shows: system folders less their secrets, and the operator's toolchains."""

import os
import stat
from functools import cache
from pathlib import Path

from shiftline.config import Config, ConfigError

SYSTEM = tuple(
    map(Path, ("/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"))
)
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


def readable(config: Config) -> list[Path]:
    folders = [Path(os.path.normpath(Path(folder).expanduser())) for folder in config.boundary.readable]
    for folder in folders:
        if not folder.is_absolute() or Path.home().resolve().is_relative_to(folder.resolve()):
            raise ConfigError(f"boundary.readable: `{folder}` must be an absolute path, and not hold your home folder.")
    return folders


def search_path(config: Config, visible: list[Path]) -> str:
    shown = tuple(f"{folder}/" for folder in (*SYSTEM, *visible))
    usable = [folder for folder in os.environ.get("PATH", "").split(":") if f"{folder}/".startswith(shown)]
    named = [str(Path(folder).expanduser()) for folder in config.boundary.path]
    return ":".join(dict.fromkeys([*named, *usable, *SYSTEM_PATH]))


@cache
def restricted_settings() -> list[Path]:
    """What in /etc is not for everyone to read, and an operator who is root or in its group could."""
    found = []
    for parent, folders, files in os.walk("/etc"):
        for name in [*folders, *files]:
            path = Path(parent, name)
            if os.access(path, os.R_OK) and not path.lstat().st_mode & stat.S_IROTH:
                found.append(path)
                if name in folders:
                    folders.remove(name)
    return found
