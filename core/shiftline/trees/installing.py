"""Running set-up: the one step with the network, `product.setup_secrets` and logins. No secret may outlast it."""

import os
import posixpath
import shlex
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from shiftline.disk import replace_file
from shiftline.ecosystems import every
from shiftline.environment import SHORTEST_NAMED_SECRET, setup_secrets
from shiftline.errors import SharedFailure
from shiftline.journal.record import Record
from shiftline.log import ignoring, log
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.base import Command, Sandbox, Tree
from shiftline.sandbox.files import read_untrusted
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.setup_files import setup_names_files
from shiftline.secrets import MASK, spellings
from shiftline.trees.checking_out import files_of
from shiftline.trees.downloads import keeping_downloads, with_package_settings
from shiftline.trees.inputs import inputs_of_setup
from shiftline.trees.logins import logins_lent_to
from shiftline.trees.manifests import is_read_by_name
from shiftline.trees.reads import Reads, ReadWatch
from shiftline.trees.saved_steps import Resumption

INSTALLATION = "installation.json"
# The listing leaves out `target` and `__pycache__`, since compilers know what is out of date there.
# The stamps leave out packages and caches, where a later step's write is no reason to install again.
_LIST_FILES = r"""_root=$PWD; _pause() { :; }; _list_files() {
    _status=$?
    { (
        cd "$_root" || exit
        command -p find . %s \( -name .git -o -name __pycache__ -o -path ./target \) -prune -o -print0
        command -p find . \( -name .git -o -name __pycache__ -o -name '*cache' -o -name '*.log' %s \) -prune \
            -o -type f -printf '%%T@:%%s:%%p\0' >"$SHIFTLINE_STEPS/$1.stamps"
    ) || true; _pause "$1" "$_status"; } >"$SHIFTLINE_STEPS/$1" 2>/dev/null
    return 0
}"""
_FOLDERS = every(lambda ecosystem: ecosystem.packages.folders)
_INSTALLED_AT_HOME = " ".join(path for path in _FOLDERS if path.startswith("~"))
_PACKAGE_FOLDERS = " ".join(f"-o -name {name}" for name in _FOLDERS if not name.startswith("~"))


class SetupFailed(SharedFailure):
    """`detail` is what set-up printed."""


class NeedsNetwork(SetupFailed):
    """Set-up reads these `paths`, which are not approved, and cannot be repeated offline with them."""

    def __init__(self, paths: Sequence[str], output: str) -> None:
        self.paths = list(paths)
        text = f"Set-up reads {', '.join(paths[:3])}, and cannot be repeated offline."
        super().__init__(f"setup:offline:{paths[0]}", text, output)


class Installation(Record):
    """What set-up did on a commit. Its downloads are in `folder`. `paths` are what it added to the checkout. For each
    step, `made` lists the outermost paths it added, and `needs` the earliest step whose files it changed.

    The first `reused` steps came from an earlier run, which had other values of the variables `assumed`.
    """

    commit: str
    folder: str
    paths: list[str]
    reads: Reads
    made: list[list[str]]
    needs: list[int]
    reused: int = 0
    assumed: list[str] = []

    def restart_for(self, step: int) -> int:
        """The step to restart from in order to repeat `step`: an earlier one, if later steps changed its files."""
        earliest = min(self.needs[step:], default=step)
        return self.restart_for(earliest) if earliest < step else step


def installation_in(tree: Tree) -> Installation | None:
    file = tree.folder / INSTALLATION
    return Installation.model_validate_json(file.read_bytes()) if file.exists() else None


def installer(sandbox: Sandbox, script: str, cancelled: Callable[[], bool]) -> Command:
    """A command that may reach package registries, private ones included."""
    config, secrets = sandbox.config, sandbox.secrets
    values = setup_secrets(config, secrets)
    for name, value in values.items():
        if not value:
            remedy = f"Put it in {config.clock.env_file}, or take it out of product.setup_secrets."
            raise SetupFailed(f"setup:{name}", f"Set-up needs ${name}, which is not set.", remedy)
    command = with_package_settings(Command(script, config.boundary.setup_seconds, cancelled=cancelled), secrets)
    return replace(command, env={**command.env, **values}, sees_setup_files=setup_names_files(config))


def run_setup(
    mirror: Mirror,
    sandbox: Sandbox,
    tree: Tree,
    commit: str,
    cancelled: Callable[[], bool],
    kept_in: Path | None = None,
    resumption: Resumption | None = None,
) -> None:
    """Run set-up in a tree that has `commit` checked out. `kept_in` is where the tree's folder will be moved."""
    list_files = _LIST_FILES % ("" if sandbox.name == "none" else _INSTALLED_AT_HOME, _PACKAGE_FOLDERS)
    with scratch_folder(mirror.state) as room, scratch_folder(mirror.state) as hook:
        resumption = resumption or Resumption(mirror, sandbox, commit, room)
        markers, start = resumption.markers, resumption.start
        # Git opens every file that is as new as its index, so `git status` in set-up would seem to read them all.
        script = f"touch -d '1 second' .git/index 2>/dev/null; {list_files}\n{resumption.script('_list_files')}"
        files = {"SHIFTLINE_STEPS": markers}
        command = replace(installer(sandbox, script, cancelled), files=files, title=sandbox.config.product.setup)
        watch = ReadWatch(tree.repo, files_of(mirror, commit), markers, start.opened)
        try:
            with watch.watching(), resumption.saving(tree):
                result = sandbox.run(tree, keeping_downloads(sandbox, command, hook))
        finally:
            if watch.opened is not None:
                with ignoring(OSError, doing="keep the saved steps of set-up"):
                    resumption.keep(watch.opened, lambda folder: bool(_holding(_secret_forms(sandbox), folder)))
        if not result.ok:
            cause = f"setup:{inputs_of_setup(mirror, sandbox, commit).key}"
            output = "\n".join(filter(None, [result.output, caveat(start.assumed)]))
            for form in sorted(_secret_forms(sandbox), key=len, reverse=True):
                output = output.replace(form.decode(), MASK)
            raise SetupFailed(cause, f"Set-up failed on {commit[:7]} ({result.ending}).", output)
        # Mounting `home_files` left empty files in the scratch home, so they are removed.
        closing = f"""{list_files}; _list_files end; git ls-files -z --others --directory >"$SHIFTLINE_STEPS/paths" &&
            cd && rm -f {shlex.join(command.home_files)}"""
        sandbox.run_script(tree, Command(closing, files=files))
        made, needs = _effects_of_steps(markers)
        paths = _names_in(markers / "paths")
    _mask_secrets(sandbox, tree)
    reads = watch.reads(partial(is_read_by_name, sandbox.config.product))
    folder = str(kept_in or tree.folder)
    installation = Installation(
        commit=commit,
        folder=folder,
        paths=paths,
        reads=reads,
        made=made,
        needs=needs,
        reused=start.count,
        assumed=start.assumed,
    )
    replace_file(tree.folder / INSTALLATION, installation.model_dump_json().encode())


def caveat(assumed: Sequence[str]) -> str:
    """What the operator is told of reused steps that ran with other values of these variables."""
    if not assumed:
        return ""
    return (
        f"The install was not repeated for your edit of {', '.join(assumed)}, since nothing in it names that. "
        "The line repeats it before its next ticket, and `shiftline doctor --exact` does so now."
    )


def _effects_of_steps(markers: Path) -> tuple[list[list[str]], list[int]]:
    """`Installation.made` and `needs`, from the listings taken before each step that ran, and at the end."""
    ran = sorted(int(file.name) for file in markers.iterdir() if file.name.isdecimal())
    made: list[list[str]] = [[] for _ in range(ran[-1] + 1)]
    needs = list(range(len(made)))
    made_in: dict[str, int] = {}
    listings = (set(_names_in(markers / str(name))) for name in [*ran, "end"])
    stamps = (set(_names_in(markers / f"{name}.stamps")) for name in [*ran, "end"])
    for step, (before, after), (old, new) in zip(ran, pairwise(listings), pairwise(stamps), strict=True):
        added = after - before
        made[step] = sorted(path for path in added if posixpath.dirname(path) not in added)
        touched = (before - after) | {stamp.split(":", 2)[2] for stamp in old - new}
        needs[step] = min((made_in.get(path, step) for path in touched), default=step)
        made_in |= dict.fromkeys(added, step)
    return made, needs


def _names_in(listing: Path) -> list[str]:
    try:
        content = read_untrusted(listing)
    except OSError as error:
        raise SetupFailed("setup:steps", "Set-up damaged the record of its steps.", str(error)) from None
    return [name for name in content.decode(errors="replace").split("\0") if name]


def _secret_forms(sandbox: Sandbox) -> set[bytes]:
    logins = logins_lent_to(with_package_settings(Command(""), sandbox.secrets))
    return {
        form
        for value in (*setup_secrets(sandbox.config, sandbox.secrets).values(), *logins)
        for text in (*value.splitlines(), *spellings(value))
        if min(len(value), len(form := text.strip().encode())) >= SHORTEST_NAMED_SECRET and b"\n" not in form
    }


def _holding(forms: set[bytes], folder: Path) -> list[Path]:
    """The files in `folder` that hold one of these forms of a secret."""
    if not forms:
        return []
    # grep follows no link, and is many times faster than reading a folder of packages in Python.
    search = ["grep", "-rlF", "--null", "--devices=skip", "-f", "/dev/stdin", str(folder)]
    found = subprocess.run(search, input=b"\n".join(forms), capture_output=True, env={**os.environ, "LC_ALL": "C"})
    if found.returncode > 1:
        cause = found.stderr.decode(errors="replace")
        raise SetupFailed("setup:secrets", "What set-up wrote could not be searched for its secrets.", cause)
    return [Path(os.fsdecode(name)) for name in found.stdout.split(b"\0") if name]


def _mask_secrets(sandbox: Sandbox, tree: Tree) -> None:
    """Overwrite the secrets that set-up left in files. Each file keeps its length, so a binary still works."""
    forms = _secret_forms(sandbox)
    for file in _holding(forms, tree.folder):
        log.warning("set-up wrote a secret to %s, where it is now masked", file.relative_to(tree.folder))
        content, mode = file.read_bytes(), file.parent.stat().st_mode
        for form in sorted(forms, key=len, reverse=True):
            content = content.replace(form, b"x" * len(form))
        file.parent.chmod(0o700)
        replace_file(file, content)
        file.parent.chmod(mode)
