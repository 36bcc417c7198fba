"""Repeating set-up in a tree whose files differ from those that it read.

That code is not approved, so it runs offline and with no secrets, from the first step that it affects.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from shiftline.disk import replace_file
from shiftline.ecosystems import any_of
from shiftline.sandbox.base import Command, Sandbox, Tree
from shiftline.sandbox.process import Result
from shiftline.sandbox.setup_files import setup_names_files
from shiftline.shell.parsing import from_step
from shiftline.trees.downloads import offline, with_package_settings
from shiftline.trees.generators import Generator
from shiftline.trees.installing import Installation, NeedsNetwork, installation_in
from shiftline.trees.making import Trees
from shiftline.trees.outdating import outdating

_NEEDS_A_DOWNLOAD = re.compile(
    r"(?i)ENOTFOUND|EAI_AGAIN|offline mode|--offline|connection refused|name resolution"
    r"|network (is unreachable|was disabled|connectivity is disabled|disabled)|could(n't| not) (resolve host|connect)"
    rf"|{any_of(lambda ecosystem: ecosystem.packages.downloads.missing)}"
)
_UNDO = 'xargs -0 rm -rf -- <"$INPUT" && git ls-files -z --deleted | xargs -0r git --literal-pathspecs checkout -q --'


def repeat_setup(
    trees: Trees, tree: Tree, commit: str, setup: str, generator: Generator, cancelled: Callable[[], bool]
) -> Result | None:
    """Repeat set-up offline if `commit` outdates it, else return None. Raises `NeedsNetwork` if it needs that."""
    installation = installation_in(tree)
    paths = outdating(trees.config, trees.mirror, installation, commit, generator) if installation else {}
    if not (installation and paths):
        return None
    step = installation.restart_for(min(paths.values()))
    result = run_from(trees.sandbox, tree, step, cancelled)
    if result.ok or result.code is None:
        return result
    if _NEEDS_A_DOWNLOAD.search(result.output) or not works_offline(trees, installation, setup, step, cancelled):
        raise NeedsNetwork(sorted(paths), result.output)
    return result


def works_offline(
    trees: Trees, installation: Installation, setup: str, step: int, cancelled: Callable[[], bool]
) -> bool:
    """Whether set-up passes offline from `step` on the unchanged `setup` commit. The answer is cached."""
    record = Path(installation.folder) / f"offline-{step}"
    if not record.exists():
        with trees.laid_out(setup, setup, cancelled) as tree:
            result = run_from(trees.sandbox, tree, step, cancelled)
        if cancelled():
            return result.ok
        replace_file(record, b"works" if result.ok else b"")
    return bool(record.read_bytes())


def run_from(sandbox: Sandbox, tree: Tree, step: int, cancelled: Callable[[], bool]) -> Result:
    """Remove what `step` and the later steps made, then run them again."""
    installation = installation_in(tree)
    assert installation
    config = sandbox.config
    sandbox.run_script_on(tree, _UNDO, "\0".join(path for made in installation.made[step:] for path in made).encode())
    script = from_step(config.product.setup, step)
    if sandbox.name == "none":
        # Without a sandbox, nothing can keep a command offline.
        command = with_package_settings(Command(script), sandbox.secrets)
    else:
        command = offline(script, Path(installation.folder) / "downloads")
    command = replace(command, sees_setup_files=setup_names_files(config))
    return sandbox.run(tree, replace(command, seconds=config.boundary.setup_seconds, cancelled=cancelled))
