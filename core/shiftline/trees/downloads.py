"""What set-up downloaded. It is kept beside the snapshot, and not in it, so that set-up can run again offline."""

import shlex
from dataclasses import replace
from pathlib import Path

from shiftline.ecosystems import ECOSYSTEMS, every
from shiftline.sandbox.base import Command, Sandbox, Tree

_DOWNLOADS = [ecosystem.packages.downloads for ecosystem in ECOSYSTEMS]
_CACHES = every(lambda ecosystem: ecosystem.packages.downloads.caches)


def keeping_downloads(sandbox: Sandbox, command: Command, folder: Path) -> Command:
    """`folder` is an empty scratch folder."""
    if sandbox.name == "none":
        return command
    for hook in every(lambda ecosystem: ecosystem.packages.downloads.hooks):
        (folder / hook.name).write_bytes(hook.read_bytes())
    script = "\n".join([*(own.online for own in _DOWNLOADS if own.online), command.script])
    return replace(command, script=script, files={**command.files, "SHIFTLINE_HOOKS": folder})


def set_downloads_aside(tree: Tree) -> None:
    """Move them to `downloads` in the tree's folder, so that they are not copied into every tree."""
    root = tree.folder.resolve()
    for cache in [path for pattern in _CACHES for path in root.glob(pattern) if path.resolve() == path]:
        target = root / "downloads" / cache.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        cache.rename(target)


def offline(script: str, downloads: Path) -> Command:
    """A command that installs from its own copy of the downloads, and fails at once if it needs another."""
    places = {downloads / "repo": ".", downloads / "home": "~"}
    copies = [f"cp -a {shlex.quote(str(source))}/. {target}/" for source, target in places.items() if source.is_dir()]
    settings = [own.offline for own in _DOWNLOADS if own.offline]
    return Command("\n".join([*copies, *settings, script]), visible=(downloads,) if copies else (), title=script)
