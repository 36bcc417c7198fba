"""Which changed files make a result of set-up wrong, and from which of its steps."""

import posixpath
import re
from collections.abc import Mapping

from shiftline.config import Config
from shiftline.config.globs import matcher
from shiftline.repo.mirror import Mirror
from shiftline.shell.parsing import steps
from shiftline.trees.generators import Generator
from shiftline.trees.installing import Installation
from shiftline.trees.manifests import is_description, is_manifest, manifests_in, named_by

# These take files from git's objects, and open none in the checkout.
_READS_THROUGH_GIT = re.compile(
    r"\bgit (archive|show|cat-file|checkout-index|worktree|clone( -\S+)* \./?)\s|git\+file:"
)


def outdating(
    config: Config, mirror: Mirror, installation: Installation, commit: str, generator: Generator
) -> dict[str, int]:
    """The paths that make an installation wrong for `commit`, each with the first step of set-up that it affects."""
    if commit == installation.commit:
        return {}
    differences = mirror.git.differences(installation.commit, commit)
    changed = {path: before is None for path, (before, _) in differences.items()}
    if descriptions := [path for path, (_, after) in differences.items() if after and is_description(path)]:
        # Inside a package, a file of such a name may be data or a template.
        packages = {"", *map(posixpath.dirname, manifests_in(mirror.git, config.product, commit))}
        for path in descriptions:
            if posixpath.dirname(path) in packages or path.endswith(".md"):
                del changed[path]
    return outdated_by(config, mirror, installation, generator, changed)


def outdated_by(
    config: Config, mirror: Mirror, installation: Installation, generator: Generator, changed: Mapping[str, bool]
) -> dict[str, int]:
    """Like `outdating`, for the given paths. `changed` maps each path to whether the file is new."""
    product = config.product
    is_declared = matcher(product.manifests).match_file
    script = steps(product.setup)
    named = [named_by(step, product.folder) for step in script]
    through_git = _steps_that_read_through_git(config, mirror, installation)
    found = {}
    for path, is_new in changed.items():
        step = installation.reads.step_for(path, is_new=is_new)
        if step is None and (is_declared(path) or (is_new and is_manifest(config.product, path))):
            step = 0
        if step is None and is_new:
            # A step may have looked for it and found nothing to open.
            step = next((number for number, names in enumerate(named) if path in names), None)
        step = min([*through_git, *([] if step is None else [step])], default=None)
        if step is None:
            continue
        # The generator runs in every tree, which is enough unless a later step may use what it wrote.
        is_last = product.generate or all(later in generator.command for later in script[step + 1 :])
        if is_manifest(config.product, path) or not (is_last and generator.uses(path, is_new=is_new)):
            found[path] = step
    return found


def _steps_that_read_through_git(config: Config, mirror: Mirror, installation: Installation) -> list[int]:
    """The steps that read files from git's objects, directly or in a script. Any changed file may affect them."""
    product = config.product
    found = []
    for number, step in enumerate(steps(product.setup)):
        scripts = named_by(step, product.folder) & installation.reads.files.keys()
        texts = (mirror.text(installation.commit, path) or "" for path in scripts if path.endswith(".sh"))
        if any(map(_READS_THROUGH_GIT.search, (step, *texts))):
            found.append(number)
    return found
