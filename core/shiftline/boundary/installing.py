"""Running set-up: the one step with the network and `product.setup_secrets`, whose values must not outlast it."""

import os
import shlex
import subprocess
from base64 import b64encode
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from shiftline.boundary.package_settings import with_package_settings
from shiftline.boundary.sandbox import Command, Tree
from shiftline.disk import replace_file
from shiftline.environment import SHORTEST_NAMED_SECRET, setup_secrets
from shiftline.errors import SharedFailure
from shiftline.log import log

if TYPE_CHECKING:
    from shiftline.boundary.checkouts import Checkouts


class SetupFailed(SharedFailure):
    """`detail` is what set-up printed."""


def installer(checkouts: "Checkouts", script: str, cancelled: Callable[[], bool]) -> Command:
    """A command that may reach package registries, private ones included."""
    config = checkouts.config
    secrets = setup_secrets(config, checkouts.secrets)
    for name, value in secrets.items():
        if not value:
            remedy = f"Put it in {config.clock.env_file}, or take it out of product.setup_secrets."
            raise SetupFailed(f"setup:{name}", f"Set-up needs ${name}, which is not set.", remedy)
    command = with_package_settings(
        Command(script, config.boundary.setup_seconds, cancelled=cancelled), checkouts.secrets
    )
    return replace(command, env={**command.env, **secrets})


def run_setup(checkouts: "Checkouts", tree: Tree, commit: str, cancelled: Callable[[], bool]) -> list[str]:
    """Run set-up in a tree that has `commit` checked out. Returns the paths that it made."""
    command = installer(checkouts, checkouts.config.product.setup, cancelled)
    result = checkouts.sandbox.run(tree, command)
    if not result.ok:
        raise SetupFailed(
            f"setup:{checkouts.setup_key(commit)}", f"Set-up failed on {commit[:7]} ({result.ending}).", result.output
        )
    listing = tree.folder / "installed"
    listing.touch()
    # Mounting the lent settings left empty files in their place.
    placeholders = shlex.join(command.home_files)
    script = f'git ls-files -z --others --directory >"$LIST" && cd && rm -f {placeholders}'
    checkouts.run_script(tree, Command(script, files={"LIST": listing}))
    _mask_secrets(checkouts, tree)
    return [name for name in listing.read_text(errors="replace").split("\0") if name]


def _mask_secrets(checkouts: "Checkouts", tree: Tree) -> None:
    """Package managers write tokens into settings and logs. Each file keeps its length, so a binary still works."""
    forms = {
        form
        for value in setup_secrets(checkouts.config, checkouts.secrets).values()
        for text in (*value.splitlines(), quote(value, safe=""), b64encode(value.encode()).decode())
        if min(len(value), len(form := text.strip().encode())) >= SHORTEST_NAMED_SECRET
    }
    if not forms:
        return
    # grep follows no link, and is many times faster than reading a folder of packages in Python.
    search = ["grep", "-rlF", "--null", "--devices=skip", "-f", "/dev/stdin", str(tree.folder)]
    found = subprocess.run(search, input=b"\n".join(forms), capture_output=True, env={**os.environ, "LC_ALL": "C"})
    if found.returncode > 1:
        cause = found.stderr.decode(errors="replace")
        raise SetupFailed("setup:secrets", "What set-up wrote could not be searched for its secrets.", cause)
    for file in (Path(os.fsdecode(name)) for name in found.stdout.split(b"\0") if name):
        log.warning("set-up wrote a secret to %s, where it is now masked", file.relative_to(tree.folder))
        content, mode = file.read_bytes(), file.parent.stat().st_mode
        for form in sorted(forms, key=len, reverse=True):
            content = content.replace(form, b"x" * len(form))
        file.parent.chmod(0o700)
        replace_file(file, content)
        file.parent.chmod(mode)
