"""How set-up reaches registries, and what it downloaded. That is kept beside the snapshot, to repeat set-up offline."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from shiftline.ecosystems import ECOSYSTEMS, any_of, every
from shiftline.sandbox.base import Command, Sandbox, Tree
from shiftline.secrets import Secrets

_DOWNLOADS = [ecosystem.packages.downloads for ecosystem in ECOSYSTEMS]
_CACHES = every(lambda ecosystem: ecosystem.packages.downloads.caches)
_FOR_ANY_TOOL = r"(https?|all|no)_proxy|ssl_cert_(file|dir)|(requests|curl)_ca_bundle|git_ssl_cainfo"
_VARIABLES = re.compile(any_of(lambda ecosystem: ecosystem.packages.downloads.variables, _FOR_ANY_TOOL), re.IGNORECASE)
_HOME_FILES = every(lambda ecosystem: ecosystem.packages.downloads.home_files)
_ENV = dict(every(lambda ecosystem: ecosystem.packages.downloads.env.items()))


def keeping_downloads(sandbox: Sandbox, command: Command, folder: Path) -> Command:
    """`command`, changed so that package managers keep their downloads. `folder` is an empty scratch folder."""
    if sandbox.name == "none":
        return command
    for hook in every(lambda ecosystem: ecosystem.packages.downloads.hooks):
        (folder / hook.name).write_bytes(hook.read_bytes())
    script = "\n".join([*(own.online for own in _DOWNLOADS if own.online), command.script])
    return replace(command, script=script, files={**command.files, "SHIFTLINE_HOOKS": folder})


def set_downloads_aside(tree: Tree) -> None:
    """Move the download caches to `downloads` in the tree's folder, so that they are not copied into every tree."""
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


def with_package_settings(command: Command, secrets: Secrets) -> Command:
    """`command` with the network and the user's package-mirror, proxy and certificate settings. For set-up only."""
    env = {name: value for name, value in secrets.environment.items() if _VARIABLES.fullmatch(name)}
    paths = [Path(word.removeprefix("file://")) for value in env.values() for word in value.split()]
    # A variable may name /dev/null to turn a file of settings off. Mounting that read-only would break the device.
    paths = [path for path in paths if not path.is_relative_to("/dev")]
    named = {path.resolve() for path in paths if path.is_absolute() and not Path.home().is_relative_to(path)}
    home_files = (name for name in _HOME_FILES if (Path.home() / name).is_file())
    return replace(
        command,
        network=True,
        env={**_ENV, **env},
        visible=tuple(filter(secrets.may_lend, named)),
        home_files=tuple(name for name in home_files if secrets.may_lend(Path.home() / name)),
    )
