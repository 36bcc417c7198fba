"""Copies of a tree between the steps of set-up, so that after an edit set-up goes on from the last step that stands.

A copy holds everything that later steps can see: the checkout, the home, temporary files and the shell's state.
"""

import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from shiftline.journal.record import Record
from shiftline.log import ignoring
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.base import Sandbox, Tree
from shiftline.sandbox.files import read_untrusted
from shiftline.sandbox.locks import holding, named_lock
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.setup_files import setup_names_files
from shiftline.shell.parsing import beginnings, steps, with_markers
from shiftline.trees.checking_out import files_of
from shiftline.trees.inputs import inputs_of_setup
from shiftline.trees.variables import cannot_be_read, may_be_read, only_install

SAVED_STEPS = "saved-steps"
_RECORD = "saved.json"
# A copy that takes longer than this is made only after steps that took twice as long as the last copy.
_QUICK_COPY_SECONDS = 0.5
_WORTH_SAVING_SECONDS = 2

# `_pause N STATUS` waits until the host has copied the tree. It does not after a failed step, or while a step's
# process is still running. `_shell_state` prints commands that restore the shell, each ended by a zero byte.
_PAUSING = r"""_shell_state() (
    set +o; set +efux; IFS=$' \t\n'; shopt -p; umask -p; trap -p; printf '\0cd %q\0' "$PWD"
    for _name in $(compgen -v); do
        case $_name in
        _|_name|_status|BASH*|EPOCH*|*RANDOM|SECONDS|LINENO|PIPESTATUS|FUNCNAME|SHELLOPTS|IFS|PWD|DIRSTACK) ;;
        *) declare -p "$_name"; printf '\0' ;;
        esac
    done
    for _name in $(compgen -A function); do declare -f "$_name"; printf '\0'; done
)
_temporary() (cd / && command -p find /tmp /var/tmp /dev/shm -mindepth 1 -maxdepth 1)
_pause() {
    [ "$2" = 0 ] && [ "${#DIRSTACK[@]}" = 1 ] || : >"$SHIFTLINE_STEPS/unsavable"
    [ ! -e "$SHIFTLINE_STEPS/unsavable" ] && (set +f; set -- /proc/[0-9]*; [ "$#" -le "$_processes" ]) || return 0
    { _shell_state; printf 'IFS=%q\0' "${IFS-$' \t\n'}"; } >|"$SHIFTLINE_STEPS/$1.shell"
    _temporary | { command -p grep -vxFf "$SHIFTLINE_STEPS/temporary" || true; } |
        command -p tar -cPf "$SHIFTLINE_STEPS/temporary.tar" -T - || return 0
    : >"$SHIFTLINE_STEPS/$1.paused"
    while [ -e "$SHIFTLINE_STEPS/$1.paused" ]; do command -p sleep 0.01; done
}
_processes=$(set -- /proc/[0-9]*; echo "$#")
_temporary >"$SHIFTLINE_STEPS/temporary"; _shell_state >"$SHIFTLINE_STEPS/start.shell"
"""
_RESTORING = '(cd / && tar -xpPf "$SHIFTLINE_STEPS/temporary.tar") && . "$SHIFTLINE_STEPS/restore" || exit\n'
_SETS_A_VARIABLE = re.compile(rb"(?m)^declare \S+ (?!OLDPWD)")


class SavedStep(Record):
    """The state after `count` steps, which opened the files `opened`. `assumed` are the variables that some of them
    ran with other values of than those in `env`."""

    count: int = 0
    env: dict[str, str] = {}
    assumed: list[str] = []
    opened: dict[str, int] = {}


def keys_of_steps(mirror: Mirror, sandbox: Sandbox, commit: str) -> list[str]:
    """For each step, the key of its inputs and those of the steps before it.

    It leaves out `product.env`. If set-up sees the vault's `setup/`, any step may read it, so every key has it.
    """
    config, keys = sandbox.config, []
    seen = sandbox.setup_files.name if sandbox.setup_files and setup_names_files(config) else ""
    for script in beginnings(config.product.setup):
        product = config.product.model_copy(update={"setup": script, "generate": "", "env": {}})
        shortened = replace(sandbox, config=config.model_copy(update={"product": product}))
        keys.append(replace(inputs_of_setup(mirror, shortened, commit), tree=(commit, seen)).key)
    return keys


@dataclass
class Resumption:
    """One run of set-up that starts from a saved step if there is one. `room` is an empty scratch folder.

    Only a `quick` run saves steps, or takes one that ran with other variables that it might have read.
    """

    mirror: Mirror
    sandbox: Sandbox
    commit: str
    room: Path
    quick: bool = False
    start: SavedStep = field(default_factory=SavedStep)

    def __post_init__(self) -> None:
        self._keys = keys_of_steps(self.mirror, self.sandbox, self.commit)
        self._copy_seconds = 0.0
        self.markers = self.room / "markers"
        self.markers.mkdir()

    def script(self, marker: str) -> str:
        """The steps that are left, each after the command `marker N`, which must call `_pause`."""
        lines = [_PAUSING if self.quick else "", _RESTORING if self.start.count else ""]
        lines.append(with_markers(self.sandbox.config.product.setup, marker, self.start.count))
        if self.quick and self.start.count < len(self._keys):
            lines.append(f'\n_status=$?; [ "$_status" = 0 ] || exit "$_status"; {marker} {len(self._keys)}')
        return "\n".join(lines)

    def restore(self, tree: Tree, cancelled: Callable[[], bool]) -> bool:
        """Fill an empty tree from the latest saved step that stands. False if there is none."""
        tree.folder.mkdir(parents=True, exist_ok=True)
        with holding(named_lock(self.mirror.state, SAVED_STEPS), cancelled):
            for key in reversed(self._keys):
                folder = self.mirror.state / SAVED_STEPS / key
                if saved := self._usable(folder):
                    shutil.copytree(folder / "markers", self.markers, dirs_exist_ok=True)
                    self._copy([folder / "tree/temporary.tar"], self.markers)
                    self._copy([folder / "tree/repo", folder / "tree/home"], tree.folder)
                    folder.touch()
                    self.start = saved
                    return True
        return False

    def _usable(self, folder: Path) -> SavedStep | None:
        if not (folder / _RECORD).exists():
            return None
        saved = SavedStep.model_validate_json((folder / _RECORD).read_bytes())
        product = self.sandbox.config.product
        edited = {name for name, _ in saved.env.items() ^ product.env.items()}
        if saved.assumed and not self.quick:
            return None
        if not edited:
            return saved
        script = steps(product.setup)[: saved.count]
        files = set(files_of(self.mirror, self.commit))
        read = {path: step for path, step in saved.opened.items() if path in files}
        if not only_install(product, script, read):
            return None
        if cannot_be_read(edited, script, folder / "tree", read):
            return saved
        unread = {folder / "tree/repo" / path for path in files - read.keys()}
        if not self.quick or may_be_read(edited, "\n".join(script), folder / "tree", unread):
            return None
        return saved.model_copy(update={"assumed": sorted({*saved.assumed, *edited})})

    @contextmanager
    def saving(self, tree: Tree) -> Iterator[None]:
        """Copy the tree whenever the script pauses."""
        stop = threading.Event()
        copier = threading.Thread(target=self._copy_at_pauses, args=(tree, stop), name="saved steps", daemon=True)
        copier.start()
        try:
            yield
        finally:
            stop.set()
            copier.join()

    def _copy_at_pauses(self, tree: Tree, stop: threading.Event) -> None:
        copied_at = time.monotonic()
        while self.quick and not stop.wait(0.01):
            for pause in self.markers.glob("*.paused"):
                since = time.monotonic() - copied_at
                pays = self._copy_seconds < max(_QUICK_COPY_SECONDS, since / 2)
                # The last step is the one that is edited most.
                pays = pays or (pause.stem == str(len(self._keys) - 1) and since > _WORTH_SAVING_SECONDS)
                if pays and pause.stem in map(str, range(self.start.count + 1, len(self._keys) + 1)):
                    with ignoring(OSError, doing="save a step of set-up"), scratch_folder(self.mirror.state) as folder:
                        (folder / "new/tree").mkdir(parents=True)
                        self._copy([tree.repo, tree.home, self.markers / "temporary.tar"], folder / "new/tree")
                        (folder / "new").rename(self.room / pause.stem)
                    copied_at = time.monotonic()
                pause.unlink()

    def keep(self, opened: Mapping[str, int], holds_secret: Callable[[Path], bool]) -> None:
        """Store the copies for later runs, even if a later step failed. One that holds a secret is dropped."""
        state, product = self.mirror.state, self.sandbox.config.product
        for count, key in enumerate(self._keys, 1):
            copy = self.room / str(count)
            if not copy.exists():
                continue
            (copy / "markers").mkdir()
            for name in (f"{step}{suffix}" for step in range(count) for suffix in ("", ".stamps")):
                if (self.markers / name).exists():
                    (copy / "markers" / name).write_bytes(read_untrusted(self.markers / name))
            before, after = (read_untrusted(self.markers / f"{name}.shell") for name in ("start", count))
            script = _restoring_script(before, after)
            (copy / "markers/restore").write_bytes(script)
            # A variable that a step set may hold a secret in a form that no search would find.
            if holds_secret(copy) or (product.setup_secrets and _SETS_A_VARIABLE.search(script)):
                continue
            read = {path: step for path, step in opened.items() if step < count}
            record = SavedStep(count=count, env=product.env, assumed=self.start.assumed, opened=read)
            (copy / _RECORD).write_text(record.model_dump_json())
            folder = state / SAVED_STEPS / key
            with named_lock(state, SAVED_STEPS):
                folder.parent.mkdir(exist_ok=True)
                if folder.exists():
                    folder.rename(self.room / f"old-{count}")
                copy.rename(folder)

    def _copy(self, sources: list[Path], folder: Path) -> None:
        started = time.monotonic()
        done = subprocess.run(["cp", "-a", "--", *sources, folder], capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise OSError(f"A saved step of set-up could not be copied: {done.stderr[:200]}")
        self._copy_seconds = time.monotonic() - started


def _restoring_script(before: bytes, after: bytes) -> bytes:
    """The commands that take a shell from one state to the other. The first entry of a state has the options."""
    (_, *old), (options, *new) = before.split(b"\0"), after.split(b"\0")
    gone = [entry for entry in old if entry.startswith(b"declare ") and entry not in new]
    unset = [b"unset " + entry.split()[2].partition(b"=")[0] for entry in gone]
    return b"\n".join([*unset, *(entry for entry in new if entry not in old), options, b":"])
