"""The user's list of vaults, one for each product. Each entry is a file, so commands cannot undo each other."""

import hashlib
import os
from pathlib import Path

from shiftline.config import CONFIG_NAME, ConfigError, load_config
from shiftline.disk import replace_file, state_home
from shiftline.errors import ShiftlineError, suggest
from shiftline.log import ignoring


def listed_vaults(*also: Path) -> dict[str, Path]:
    """Each vault by its product's name, in that order. Two products of one name are told apart by their vaults."""
    roots = {Path(os.fsdecode(entry.read_bytes())) for entry in _folder().glob("[!.]*")} | set(also)
    names = {root: _product_name(root) for root in roots}
    for form in ("{name} ({root.name})", "{root}"):
        taken = list(names.values())
        names |= {root: form.format(name=name, root=root) for root, name in names.items() if taken.count(name) > 1}
    return {name: root for root, name in sorted(names.items(), key=lambda pair: pair[1].casefold())}


def list_vault(root: Path) -> None:
    root = root.expanduser().resolve()
    if not (root / CONFIG_NAME).is_file():
        raise ShiftlineError(f"{root} is not a vault: it has no {CONFIG_NAME}. `shiftline init` makes one.")
    replace_file(_entry(root), os.fsencode(root))


def unlist_vault(name: str) -> Path:
    """Take a vault off the list, by its product's name or its path. The vault itself stays as it is."""
    listed = listed_vaults()
    root = listed.get(name) or Path(name).expanduser().resolve()
    if root not in listed.values():
        raise ShiftlineError(f"{name} is not on your list. {suggest(name, listed) if listed else ''}".strip())
    _entry(root).unlink(missing_ok=True)
    return root


def follow_move(old: Path, new: Path) -> None:
    """A listed vault stays on the list when its folder is moved."""
    with ignoring(OSError, doing="update the list of products"):
        if _entry(old).exists() and not (old / CONFIG_NAME).exists():
            replace_file(_entry(new), os.fsencode(new))
            _entry(old).unlink()


def _product_name(root: Path) -> str:
    with ignoring(ConfigError, doing="read a listed vault's config"):
        return load_config(root).product_name
    return root.name


def _folder() -> Path:
    return state_home() / "vaults"


def _entry(root: Path) -> Path:
    return _folder() / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
