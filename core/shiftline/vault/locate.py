"""Finds the vault that a command means, and keeps the user's list of vaults. Nothing is written into the product.

Each entry of a list is a separate file, so concurrent commands cannot overwrite each other's entries.
"""

import hashlib
import os
from pathlib import Path

from shiftline.config import CONFIG_NAME, ConfigError, load_config
from shiftline.disk import replace_file, state_home
from shiftline.errors import ShiftlineError, suggest
from shiftline.git import Git
from shiftline.log import ignoring, log


class NoVault(ShiftlineError):
    """No vault was named, and none belongs to the current folder."""


def find_vault(given: Path | None = None) -> Path:
    """The vault that is `given` by path or product name, else $SHIFTLINE_VAULT, else the current folder's vault."""
    if named := given or os.environ.get("SHIFTLINE_VAULT"):
        root = Path(named).expanduser().resolve()
        if not (root / CONFIG_NAME).is_file():
            root = listed_vaults().get(str(named), root)
        return _checked(root)
    here = Path.cwd()
    for folder in (here, *here.parents):
        if found := folder if (folder / CONFIG_NAME).is_file() else _registered(str(folder)):
            return found
    if found := _registered(Git(here).attempt("config", "remote.origin.url").out.strip()):
        return found
    raise NoVault("No vault here. Name one with --vault, make one with `shiftline init`, or try `shiftline demo`.")


def register(root: Path, repo: str) -> None:
    """Let commands that are run in the product's checkout find this vault."""
    if not (entry := _entry(_product_folder(repo), root)).exists():
        try:
            replace_file(entry, os.fsencode(root))
        except OSError as error:
            log.warning("Commands in the product's folder will not find the vault %s: %s", root, error)


def listed_vaults(*also: Path) -> dict[str, Path]:
    """The listed vaults by product name, sorted. If two products have one name, their vaults' names are added."""
    roots = {*_roots_in(_list_folder()), *also}
    names = {root: _product_name(root) for root in roots}
    for form in ("{name} ({root.name})", "{root}"):
        taken = list(names.values())
        names |= {root: form.format(name=name, root=root) for root, name in names.items() if taken.count(name) > 1}
    return {name: root for root, name in sorted(names.items(), key=lambda pair: pair[1].casefold())}


def list_vault(root: Path) -> None:
    root = _checked(root.expanduser().resolve())
    replace_file(_entry(_list_folder(), root), os.fsencode(root))


def unlist_vault(name: str) -> Path:
    """Take a vault off the list, by its product's name or its path. The vault itself stays as it is."""
    listed = listed_vaults()
    root = listed.get(name) or Path(name).expanduser().resolve()
    if root not in listed.values():
        raise ShiftlineError(f"{name} is not on your list. {suggest(name, listed) if listed else ''}".strip())
    _entry(_list_folder(), root).unlink(missing_ok=True)
    return root


def follow_move(old: Path, new: Path) -> None:
    """Update the list after a listed vault's folder has moved."""
    with ignoring(OSError, doing="update the list of products"):
        if _entry(_list_folder(), old).exists() and not (old / CONFIG_NAME).exists():
            replace_file(_entry(_list_folder(), new), os.fsencode(new))
            _entry(_list_folder(), old).unlink()


def _registered(repo: str) -> Path | None:
    named = _roots_in(_product_folder(repo))
    roots = [root for root in named if (root / CONFIG_NAME).is_file() and _is_for(root, repo)]
    if len(roots) > 1:
        roots = _for_current_folder(roots) or roots
    if len(roots) > 1:
        raise ShiftlineError(f"This product has several vaults: {', '.join(map(str, roots))}. Choose with --vault.")
    return next(iter(roots), None)


def _is_for(root: Path, repo: str) -> bool:
    """Whether a registered vault is still for `repo`. A vault whose config cannot be read is assumed to be."""
    with ignoring(ConfigError, doing=f"read the config of {root}"):
        return load_config(root).product.repo == repo
    return True


def _for_current_folder(roots: list[Path]) -> list[Path]:
    """Of a monorepo's vaults, those whose `product.folder` is the nearest one around the current folder."""
    here = Git(Path.cwd()).attempt("rev-parse", "--show-prefix").out.strip()
    try:
        folders = {root: load_config(root).product.folder for root in roots}
    except ConfigError as error:
        log.debug("The product's vaults cannot be told apart: %s", error)
        return []
    around = [folder for folder in folders.values() if Path(here).is_relative_to(folder)]
    return [root for root in roots if around and folders[root] == max(around, key=len)]


def _product_folder(repo: str) -> Path:
    return state_home() / "products" / _key(repo)


def _key(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _product_name(root: Path) -> str:
    with ignoring(ConfigError, doing="read a listed vault's config"):
        return load_config(root).product_name
    return root.name


def _checked(root: Path) -> Path:
    if not (root / CONFIG_NAME).is_file():
        raise ShiftlineError(f"{root} is not a vault: it has no {CONFIG_NAME}. `shiftline init` makes one.")
    return root


def _list_folder() -> Path:
    return state_home() / "vaults"


def _entry(folder: Path, root: Path) -> Path:
    return folder / _key(str(root))


def _roots_in(folder: Path) -> list[Path]:
    return [Path(os.fsdecode(entry.read_bytes())) for entry in sorted(folder.glob("[!.]*"))]
