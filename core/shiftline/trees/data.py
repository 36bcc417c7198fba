"""A tree's data: what `product.migrate` and `product.seed` made on the base, with the tree's own migrations on top.

A change's checks never run on its own seed. It migrates the base's rows, as it would in production.
"""

import os
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from shiftline.disk import remove_tree
from shiftline.ecosystems import every
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.files import read_untrusted
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.old_folders import HOUR, remove_old
from shiftline.sandbox.process import Result
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.services import SAVED, SQLITE_ARCHIVE, SQLITE_LIST, SQLITE_SUFFIXES
from shiftline.trees.checking_out import files_of
from shiftline.trees.file_states import await_next_tick
from shiftline.trees.generation import Generated, generate
from shiftline.trees.inputs import inputs_of_run
from shiftline.trees.installing import SetupFailed
from shiftline.trees.making import Trees
from shiftline.trees.manifests import is_read_by_name
from shiftline.trees.reads import Reads, ReadWatch

_KEPT = 4
_MOST_LIST_BYTES = 10_000_000
# The other files that were written, such as uploads, and the committed files that were changed and then put back.
_FILES_ARCHIVE, FILES_LIST, REWRITTEN_LIST = "files.tar", "files.list", "rewritten.list"
_READS = "reads.json"
_NOT_DATA = [
    ".git",
    "*cache",
    "*.log",
    *(name for name in every(lambda ecosystem: ecosystem.packages.folders) if not name.startswith("~")),
    *(name.rstrip("/") for name in every(lambda ecosystem: ecosystem.files.litter)),
]
_COLLECT = rf"""set -e -o pipefail; export LC_ALL=C; out=${SAVED}; work=$(mktemp -d); trap 'rm -r "$work"' EXIT
find . -mindepth 1 \( {" -o ".join(f"-name {shlex.quote(name)}" for name in _NOT_DATA)} \) -prune \
    -o \( -type f -o -type l \) -newerct "@$SINCE" -printf '%P\0' | sort -z >"$work/written"
git ls-files -z --recurse-submodules | sort -z >"$work/tracked"
git diff --name-only --ignore-submodules -z | sort -z | comm -z -12 - "$work/written" >"$out/{REWRITTEN_LIST}"
xargs -0r git --literal-pathspecs checkout -q -- <"$out/{REWRITTEN_LIST}"
comm -z -23 "$work/written" "$work/tracked" >"$work/new"
while IFS= read -rd '' file; do
    if [ ! -L "$file" ] && IFS= read -rd '' -n 16 header <"$file" && [ "$header" = 'SQLite format 3' ]; then
        for suffix in {shlex.join(SQLITE_SUFFIXES)}; do printf '%s\0' "$file$suffix"; done
    fi
done <"$work/new" | sort -z >"$out/{SQLITE_LIST}"
comm -z -23 "$work/new" "$out/{SQLITE_LIST}" >"$out/{FILES_LIST}"
comm -z -12 "$work/new" "$out/{SQLITE_LIST}" >"$work/sqlite"
[ ! -s "$work/sqlite" ] || tar -cf "$out/{SQLITE_ARCHIVE}" --null -T "$work/sqlite"
[ ! -s "$out/{FILES_LIST}" ] || tar -cf "$out/{_FILES_ARCHIVE}" --null -T "$out/{FILES_LIST}"
"""
# A file that the tree has committed is the tree's own, whatever the base's seed wrote at that path.
_UNPACK = r"""set -e; git ls-files -z | LC_ALL=C sort -z | LC_ALL=C comm -z -12 - "$DATA/{listed}" |
    {{ tar -xf "$DATA/{archive}"; xargs -0r git --literal-pathspecs checkout -q --; }}"""


class DataFailed(SetupFailed):
    """The `step` migrate, seed or generate failed on the base."""

    def __init__(self, step: str, command: str, key: str, commit: str, result: Result) -> None:
        self.step = step
        self.command = command
        super().__init__(
            f"setup:data:{key}", f"product.{step} failed on {commit[:7]} ({result.ending}).", result.output
        )


def data_name(trees: Trees, setup: str, cancelled: Callable[[], bool]) -> str:
    """A name for the data that trees on `setup` start from, or "" if the product has none."""
    if not (trees.config.product.migrate or trees.config.product.seed):
        return ""
    base = trees.mirror.real_base(setup)
    archives = [server.archive for server in trees.sandbox.servers(cancelled)]
    installed = trees.config.product.setup and trees.installation_name(base, cancelled)
    return inputs_of_run(trees.mirror, trees.sandbox, base, base, (archives, installed)).key


def provide_data(trees: Trees, tree: Tree, setup: str, cancelled: Callable[[], bool]) -> None:
    """Give a new tree the base's data, which is made first if need be. Raises `DataFailed` if it cannot be."""
    if not (name := data_name(trees, setup, cancelled)):
        return
    kept = trees.state / "data" / name
    with holding(named_lock(trees.state, _lock_name(kept)), cancelled):
        if not kept.exists():
            _make(trees, trees.mirror.real_base(setup), kept, cancelled)
            remove_old(kept.parent, keep=_KEPT, idle_seconds=HOUR, lock=_lock_name)
        kept.touch()
    copy_data(kept, tree)
    if (tree.data / _READS).exists():
        # The tree's own migrations replace its data.
        (tree.data / _READS).rename(tree.folder / _READS)
    if (tree.data / _FILES_ARCHIVE).exists():
        script = _UNPACK.format(listed=FILES_LIST, archive=_FILES_ARCHIVE)
        trees.sandbox.run_script(tree, Command(script, env={"DATA": str(tree.data)}, visible=(tree.data,)))


def copy_data(data: Path, tree: Tree) -> None:
    """Replace a tree's data. No sandbox can write to that, so trees can share its files."""
    remove_tree(tree.data)
    shutil.copytree(data, tree.data, symlinks=True, copy_function=_link_or_copy)


def run_on_data(trees: Trees, tree: Tree, script: str, cancelled: Callable[[], bool]) -> Result:
    """Run a script in a throw-away tree. If it passes, what it leaves becomes the tree's data."""
    return _advance(trees, tree, script, _now(), cancelled)


def migrate(trees: Trees, tree: Tree, commit: str, setup: str, cancelled: Callable[[], bool]) -> Generated | None:
    """Run `product.migrate` on the data of a throw-away tree, unless it holds the base. Returns only a failure."""
    command, git = trees.config.product.migrate, trees.mirror.git
    if not command or git.resolve(commit, "tree") == git.resolve(trees.mirror.real_base(setup), "tree"):
        return None
    result = run_on_data(trees, tree, command, cancelled)
    return None if result.ok else Generated(command, result)


def listed_in(tree: Tree, *lists: str) -> list[str]:
    """The paths in some of the lists that come with a tree's data."""
    files = filter(Path.exists, (tree.data / name for name in lists))
    return [os.fsdecode(path) for file in files for path in read_untrusted(file, _MOST_LIST_BYTES).split(b"\0") if path]


def reads_of_data(tree: Tree) -> list[Reads]:
    """What each command read to make the base's data, given a tree that has that data."""
    file = tree.folder / _READS
    return TypeAdapter(list[Reads]).validate_json(file.read_bytes()) if file.exists() else [Reads()]


def fill_from_empty(
    trees: Trees, tree: Tree, commit: str, setup: str, cancelled: Callable[[], bool]
) -> tuple[str, Generated] | None:
    """Generate, migrate and seed in a new tree that holds `commit`. Returns the step that failed, if one did."""
    product, files = trees.config.product, files_of(trees.mirror, commit)
    reads: list[Reads] = []

    @contextmanager
    def noting_reads() -> Iterator[None]:
        watch = ReadWatch(tree.repo, files)
        with watch.watching():
            yield
        reads.append(watch.reads(partial(is_read_by_name, product)))

    with noting_reads():
        generated = generate(trees, tree, commit, setup, cancelled)
    if generated and not generated.result.ok:
        return "generate", generated
    since = _now()
    rewritten = b""
    for step, command in (("migrate", product.migrate), ("seed", product.seed)):
        if not command:
            continue
        if not (result := _advance(trees, tree, command, since, cancelled, noting_reads)).ok:
            return step, Generated(command, result)
        rewritten += read_untrusted(tree.data / REWRITTEN_LIST, _MOST_LIST_BYTES)
    for name, content in ((REWRITTEN_LIST, rewritten), (_READS, TypeAdapter(list[Reads]).dump_json(reads))):
        (tree.data / name).unlink(missing_ok=True)
        (tree.data / name).write_bytes(content)
    return None


def _lock_name(kept: Path) -> str:
    return f"data-{kept.name}"


def _make(trees: Trees, base: str, kept: Path, cancelled: Callable[[], bool]) -> None:
    with trees.laid_out(base, base, cancelled) as tree:
        if failure := fill_from_empty(trees, tree, base, base, cancelled):
            step, failed = failure
            raise DataFailed(step, failed.command, kept.name, base, failed.result)
        kept.parent.mkdir(exist_ok=True)
        tree.data.rename(kept)


def _advance(
    trees: Trees,
    tree: Tree,
    script: str,
    since: float,
    cancelled: Callable[[], bool],
    around_script: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Result:
    """Run a script on the tree's data. If it passes, what it leaves becomes that data, with the files from `since`."""
    with scratch_folder(trees.state) as folder:
        saved, collected = folder / "saved", folder / "data"
        saved.mkdir()
        collected.mkdir()
        seconds = trees.config.boundary.setup_seconds
        command = Command(script, seconds, services=True, files={SAVED: saved}, cancelled=cancelled)
        with around_script():
            result = trees.sandbox.run(tree, command)
        if not result.ok:
            return result
        trees.sandbox.run_script(tree, Command(_COLLECT, env={"SINCE": f"{since:.3f}"}, files={SAVED: collected}))
        for server in trees.sandbox.servers(cancelled):
            (saved / server.archive).rename(collected / server.archive)
        remove_tree(tree.data)
        collected.rename(tree.data)
    return result


def _now() -> float:
    """A time after that of every file written so far, and before that of any written from here on."""
    await_next_tick()
    now = time.time()
    await_next_tick()
    return now


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
