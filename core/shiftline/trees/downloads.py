"""What set-up downloaded. It is kept beside the snapshot, and not in it, so that set-up can run again offline."""

import shlex
from dataclasses import replace
from pathlib import Path

from shiftline.sandbox.base import Command, Sandbox, Tree

_PIP_HOOK = "SHIFTLINE_PIP_HOOK"
# Only an install reads these. The caches of Cargo, Go, Maven, Gradle and Yarn 2 are read by every build, and stay.
_CACHES = (
    "repo/.pnpm-store/v*/files", "home/.local/share/pnpm/store/v*/files", "home/.cache/pnpm", "home/.npm/_cacache",
    "home/.cache/yarn", "home/.bun/install/cache", "home/.bundle/cache", "home/.cache/composer", "home/.cache/uv",
    "home/.cache/pip-archives", "home/.cache/pipenv", "home/.cache/pypoetry/cache", "home/.cache/pypoetry/artifacts",
)  # fmt: skip
_OFFLINE = """export PIP_NO_INDEX=1 PIP_FIND_LINKS=~/.cache/pip-archives PIP_RETRIES=0 PIP_DISABLE_PIP_VERSION_CHECK=1
export UV_OFFLINE=1 UV_LINK_MODE=copy npm_config_offline=true YARN_ENABLE_NETWORK=0 COMPOSER_DISABLE_NETWORK=1
export CARGO_NET_OFFLINE=true GOPROXY=off MAVEN_ARGS="--offline $MAVEN_ARGS"
mkdir -p ~/.cache/pip-archives"""


def keeping_downloads(sandbox: Sandbox, command: Command, folder: Path) -> Command:
    """`folder` is an empty scratch folder."""
    if sandbox.name == "none":
        return command
    hook = Path(__file__).with_name("pip_hook") / "sitecustomize.py"
    (folder / hook.name).write_bytes(hook.read_bytes())
    script = f'export PYTHONPATH="${_PIP_HOOK}${{PYTHONPATH:+:$PYTHONPATH}}"\n{command.script}'
    return replace(command, script=script, files={**command.files, _PIP_HOOK: folder})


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
    return Command("\n".join([*copies, _OFFLINE, script]), visible=(downloads,) if copies else (), title=script)
