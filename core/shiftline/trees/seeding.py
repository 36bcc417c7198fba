"""Trying `migrate` and `seed` from empty on a change. Once it merges they run that way, and every ticket needs them."""

from collections.abc import Callable
from dataclasses import replace

from shiftline.disk import replace_file
from shiftline.sandbox.base import Tree
from shiftline.trees.data import fill_from_empty, reads_of_data
from shiftline.trees.generation import Generated, find_generator
from shiftline.trees.inputs import inputs_of_run
from shiftline.trees.installing import installation_in
from shiftline.trees.making import Trees
from shiftline.trees.manifests import is_manifest
from shiftline.trees.outdating import outdating
from shiftline.trees.repeating import repeat_setup

_EXPLANATION = (
    "This ran on an empty database, as it will once the change has merged. It passes on the base. "
    "If a file under $SHIFTLINE_SETUP has to change, only the operator can do that."
)


def try_from_empty(
    trees: Trees, checkout: Tree, commit: str, setup: str, cancelled: Callable[[], bool]
) -> Generated | None:
    """Make the data anew on `commit`, if it can differ from the base's. Returns only a failure.

    `checkout` is a tree of `commit` with the base's data. It stays as it is.
    """
    product = trees.config.product
    if not ((product.migrate or product.seed) and _can_affect_data(trees, checkout, commit, setup, cancelled)):
        return None
    passed = trees.state / "results" / inputs_of_run(trees.mirror, trees.sandbox, commit, setup, "from empty").key
    if passed.exists():
        return None
    generator = find_generator(trees, setup, cancelled)
    with trees.laid_out(commit, setup, cancelled) as tree:
        if (repeated := repeat_setup(trees, tree, commit, setup, generator, cancelled)) and not repeated.ok:
            return Generated(product.setup, repeated)
        if failure := fill_from_empty(trees, tree, commit, setup, cancelled):
            _, failed = failure
            return replace(failed, result=replace(failed.result, output=f"{failed.result.output}\n{_EXPLANATION}"))
    passed.parent.mkdir(exist_ok=True)
    replace_file(passed, b"")
    return None


def _can_affect_data(trees: Trees, checkout: Tree, commit: str, setup: str, cancelled: Callable[[], bool]) -> bool:
    """Whether `commit` changes a file that making the base's data read, or what is installed."""
    mirror = trees.mirror
    before, after = mirror.listing(mirror.real_base(setup)), mirror.listing(commit)
    changed = {path for path, _ in before.items() ^ after.items()}
    if not changed:
        return False
    reads = reads_of_data(checkout)
    if any(own.step_for(path, is_new=path not in before) is not None for own in reads for path in changed):
        return True
    if not (installation := installation_in(checkout)):
        return False
    return any(is_manifest(trees.config.product, path) for path in changed) or bool(
        outdating(trees.config, mirror, installation, commit, find_generator(trees, setup, cancelled))
    )
