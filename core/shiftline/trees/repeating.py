"""Repeating set-up in a tree whose files differ from those that it read.

That code is not approved, so it runs offline and with no secrets, from the first step that it affects.
"""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shiftline.disk import replace_file
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.process import Result
from shiftline.shell.parsing import from_step, steps
from shiftline.trees.downloads import offline
from shiftline.trees.generation import Generator
from shiftline.trees.installing import Installation, NeedsNetwork, installation_in
from shiftline.trees.manifests import declared_manifests, is_description, named_by
from shiftline.trees.package_settings import with_package_settings

if TYPE_CHECKING:
    from shiftline.trees.checkouts import Checkouts

_NEEDS_A_DOWNLOAD = re.compile(
    r"(?i)no matching distribution|ENOTCACHED|ENOTFOUND|EAI_AGAIN|NO_OFFLINE|offline mode|--offline|GOPROXY=off"
    r"|network (is unreachable|was disabled|connectivity is disabled|disabled)|could(n't| not) (resolve host|connect)"
    r"|connection refused|name resolution"
)
# These take files from git's objects, and open none in the checkout.
_READS_THROUGH_GIT = re.compile(
    r"\bgit (archive|show|cat-file|checkout-index|worktree|clone( -\S+)* \./?)\s|git\+file:"
)
_UNDO = 'xargs -0 rm -rf -- <"$MADE" && git ls-files -z --deleted | xargs -0r git --literal-pathspecs checkout -q --'


def outdating(checkouts: "Checkouts", installation: Installation, commit: str, generator: Generator) -> dict[str, int]:
    """The paths that make an installation wrong for `commit`, each with the first step of set-up that it affects."""
    if commit == installation.commit:
        return {}
    before, after = checkouts.mirror.listing(installation.commit), checkouts.mirror.listing(commit)
    changed = {path for path, _ in before.items() ^ after.items()}
    if descriptions := [path for path in changed if is_description(path) and path in after]:
        # Inside a package, a file of such a name may be data or a template.
        packages = {"", *(posixpath.dirname(path) for path in after if checkouts.is_manifest(path))}
        changed -= {path for path in descriptions if posixpath.dirname(path) in packages or path.endswith(".md")}
    return outdated_by(checkouts, installation, generator, {path: path not in before for path in changed})


def outdated_by(
    checkouts: "Checkouts", installation: Installation, generator: Generator, changed: Mapping[str, bool]
) -> dict[str, int]:
    """As `outdating`, for changed paths. Each comes with whether it is new."""
    product = checkouts.config.product
    is_declared = declared_manifests(product).match_file
    script = steps(product.setup)
    named = [named_by(step, product.folder) for step in script]
    through_git = _steps_that_read_through_git(checkouts, installation)
    found = {}
    for path, is_new in changed.items():
        step = installation.reads.step_for(path, is_new=is_new)
        if step is None and (is_declared(path) or (is_new and checkouts.is_manifest(path))):
            step = 0
        if step is None and is_new:
            # A step may have looked for it and found nothing to open.
            step = next((number for number, names in enumerate(named) if path in names), None)
        step = min([*through_git, *([] if step is None else [step])], default=None)
        if step is None:
            continue
        # The generator runs in every tree, which is enough unless a later step may use what it wrote.
        is_last = product.generate or all(later in generator.command for later in script[step + 1 :])
        if checkouts.is_manifest(path) or not (is_last and generator.uses(path, is_new=is_new)):
            found[path] = step
    return found


def _steps_that_read_through_git(checkouts: "Checkouts", installation: Installation) -> list[int]:
    """By the command itself, or by a script that it names. Any file may count for them."""
    product = checkouts.config.product
    found = []
    for number, step in enumerate(steps(product.setup)):
        scripts = named_by(step, product.folder) & installation.reads.files.keys()
        texts = (checkouts.mirror.text(installation.commit, path) or "" for path in scripts if path.endswith(".sh"))
        if any(map(_READS_THROUGH_GIT.search, (step, *texts))):
            found.append(number)
    return found


def repeat_setup(
    checkouts: "Checkouts", tree: Tree, commit: str, setup: str, generator: Generator, cancelled: Callable[[], bool]
) -> Result | None:
    """None if nothing had to be repeated. A failure is the change's own; any other raises `NeedsNetwork`."""
    installation = installation_in(tree)
    paths = outdating(checkouts, installation, commit, generator) if installation else {}
    if not (installation and paths):
        return None
    step = installation.restart_for(min(paths.values()))
    result = _run_from(checkouts, tree, step, cancelled)
    if result.ok or result.code is None:
        return result
    if _NEEDS_A_DOWNLOAD.search(result.output) or not works_offline(checkouts, installation, setup, step, cancelled):
        raise NeedsNetwork(sorted(paths), result.output)
    return result


def works_offline(
    checkouts: "Checkouts", installation: Installation, setup: str, step: int, cancelled: Callable[[], bool]
) -> bool:
    """Whether set-up can be repeated from this step on the files that it has passed with."""
    record = Path(installation.folder) / f"offline-{step}"
    if not record.exists():
        with checkouts.laid_out(setup, setup, cancelled) as tree:
            result = _run_from(checkouts, tree, step, cancelled)
        if cancelled():
            return result.ok
        replace_file(record, b"works" if result.ok else b"")
    return bool(record.read_bytes())


def _run_from(checkouts: "Checkouts", tree: Tree, step: int, cancelled: Callable[[], bool]) -> Result:
    """What these steps made is removed first, so that nothing of the other version stays."""
    installation = installation_in(tree)
    assert installation
    config = checkouts.config
    with checkouts.scratch() as folder:
        (folder / "made").write_text("\0".join(path for made in installation.made[step:] for path in made))
        checkouts.run_script(tree, Command(_UNDO, files={"MADE": folder / "made"}))
    script = from_step(config.product.setup, step)
    if checkouts.sandbox.name == "none":
        # Every command has the network here.
        command = with_package_settings(Command(script), checkouts.secrets)
    else:
        command = offline(script, Path(installation.folder) / "downloads")
    return checkouts.sandbox.run(tree, replace(command, seconds=config.boundary.setup_seconds, cancelled=cancelled))
