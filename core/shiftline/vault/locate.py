"""Finds the vault that a command means. Nothing is written into the product to make that possible."""

import hashlib
import os
from pathlib import Path

from shiftline.config import CONFIG_NAME, ConfigError, load_config
from shiftline.disk import replace_file, state_home
from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.log import ignoring, log
from shiftline.vault.listing import listed_vaults


class NoVault(ShiftlineError):
    """No vault was named, and none belongs to the current folder."""


def find_vault(given: Path | None = None) -> Path:
    """The one given by its path or its product, else $SHIFTLINE_VAULT, else the one for the current folder."""
    if named := given or os.environ.get("SHIFTLINE_VAULT"):
        root = Path(named).expanduser().resolve()
        if not (root / CONFIG_NAME).is_file():
            root = listed_vaults().get(str(named), root)
        if not (root / CONFIG_NAME).is_file():
            raise ShiftlineError(f"{root} is not a vault: it has no {CONFIG_NAME}. `shiftline init` makes one.")
        return root
    here = Path.cwd()
    for folder in (here, *here.parents):
        if found := folder if (folder / CONFIG_NAME).is_file() else _registered(str(folder)):
            return found
    if found := _registered(Git(here).attempt("config", "remote.origin.url").out.strip()):
        return found
    raise NoVault("No vault here. Name one with --vault, make one with `shiftline init`, or try `shiftline demo`.")


def register(root: Path, repo: str) -> None:
    """Let commands that are run in the product's checkout find this vault."""
    if not _entry(repo, root).exists():
        try:
            replace_file(_entry(repo, root), os.fsencode(root))
        except OSError as error:
            log.warning("Commands in the product's folder will not find the vault %s: %s", root, error)


def _registered(repo: str) -> Path | None:
    named = [Path(os.fsdecode(entry.read_bytes())) for entry in sorted(_folder(repo).glob("[!.]*"))]
    roots = [root for root in named if (root / CONFIG_NAME).is_file() and _is_for(root, repo)]
    if len(roots) > 1:
        roots = _for_current_folder(roots) or roots
    if len(roots) > 1:
        raise ShiftlineError(f"This product has several vaults: {', '.join(map(str, roots))}. Choose with --vault.")
    return next(iter(roots), None)


def _is_for(root: Path, repo: str) -> bool:
    """A vault may have been pointed at another product since it was registered."""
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


def _folder(repo: str) -> Path:
    return state_home() / "products" / _key(repo)


def _entry(repo: str, root: Path) -> Path:
    return _folder(repo) / _key(str(root))


def _key(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
