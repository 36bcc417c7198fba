"""Files that the developer made and git ignores. They are in its workspace, so its own runs pass, and in no commit."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from shiftline.agents.catalog import EDITING_TOOLS
from shiftline.context.transcript import Transcript
from shiftline.log import ignoring
from shiftline.repo.diff import read_change
from shiftline.sandbox.base import Command
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.workspace import Workspace

_MOST_LISTED, _MOST_SHOWN = 50_000, 20
# `git add --all` has run, so every file that is still untracked is ignored. Those of set-up are not listed.
_LIST = f'git ls-files -z --others --exclude-from="$EXCLUDES" | head -z -n {_MOST_LISTED} >"$LIST"; true'
_WRITTEN_BY_SHELL = re.compile(r"""(?:>|\btee\s+(?:-a\s)?|\btouch\s|\b(?:cp|mv)\s+\S+\s)\s*["']?([^\s"';|&<>]+)""")
_LEFT_BY_A_RUN = (".log", ".tmp", ".out", ".pid", ".db", ".sqlite", ".sqlite3", "-journal", "-wal", "-shm")
# An import may leave out these endings. Any other file is referred to by its whole name.
_MODULE = re.compile(r".*\.(py|[cm]?[jt]sx?|rb|php|go|rs|java|kt|cs|exs?|lua|s?[ac]ss|less|vue|svelte|json)")
# An import may name only the folder of such a file.
_ENTRY_POINTS = ("index", "__init__", "mod")


@dataclass(frozen=True)
class IgnoredFiles:
    """`needed` are those that the ticket names or the change refers to. The developer wrote the `others`."""

    needed: list[str]
    others: list[str]

    def __bool__(self) -> bool:
        return bool(self.needed or self.others)

    def __str__(self) -> str:
        return (
            f"Git ignores these files, so they are not part of the change: {', '.join([*self.needed, *self.others])}. "
            "If the change needs one, run `git add -f` on it, or move it. Otherwise hand in the work again."
        )


def ignored_files(
    workspace: Workspace, commit: str, named: Sequence[str], earlier: Sequence[str], transcript: Transcript
) -> IgnoredFiles:
    """The ignored files in the workspace that the developer may have meant to commit, without build output.

    `commit` holds the other files. `named` are the ticket's files, and `earlier` those that an earlier run left out.
    """
    mirror = workspace.trees.mirror
    tracked = mirror.listing(commit)
    ignored = [path for path in _untracked(workspace) if path not in tracked and not path.endswith(_LEFT_BY_A_RUN)]
    if not ignored:
        return IgnoredFiles([], [])
    files = read_change(mirror.git, workspace.base, commit)
    added = [line for file in files for hunk in file.hunks for line in file.code(hunk, "+")]
    pairs = {pair for line in added for pair in _neighbours(line)}
    targets = {*_targets(transcript), *earlier}
    written = {path for path in ignored if any(ending in targets for ending in _endings(path))}
    sources = {PurePosixPath(path).stem for path in tracked}
    needed = [
        path
        for path in ignored
        if path in named
        or (_is_referred_to(path, pairs) and (path in written or PurePosixPath(path).stem not in sources))
    ]
    return IgnoredFiles(needed[:_MOST_SHOWN], sorted(written.difference(needed))[:_MOST_SHOWN])


def _untracked(workspace: Workspace) -> list[str]:
    with scratch_folder(workspace.trees.state) as folder:
        files = {"LIST": folder / "list", "EXCLUDES": folder / "excludes"}
        files["LIST"].touch()
        files["EXCLUDES"].write_text(workspace.excludes())
        workspace.trees.sandbox.run_script(workspace.tree, Command(_LIST, files=files))
        return list(filter(None, files["LIST"].read_text(errors="replace").split("\0")))


def _targets(transcript: Transcript) -> Iterator[str]:
    """The paths that the run's calls wrote to, as they were given: from the root, or from some other folder."""
    for call in (call["function"] for message in transcript.messages for call in message.get("tool_calls") or ()):
        with ignoring(ValueError, AttributeError, doing="read the arguments of a call"):
            given = json.loads(call["arguments"])
            paths = [value for key, value in given.items() if "path" in key.lower() and call["name"] in EDITING_TOOLS]
            for path in [*paths, *_WRITTEN_BY_SHELL.findall(str(given.get("command", "")))]:
                target = os.path.normpath(str(path))
                yield from _endings(target) if target.startswith("/") else [target]


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _neighbours(line: str) -> Iterator[tuple[str, str]]:
    """The pairs of adjacent words, as in `lib/price` or `from lib import price`. `./price` gives `("", "price")`."""
    words = [word for word in re.findall(r"\w+", line) if word != "import"]
    yield from pairwise(words)
    yield from (("", word) for word in re.findall(r"(?:\./|from \.*|import )(\w+)", line))


def _is_referred_to(path: str, pairs: set[tuple[str, str]]) -> bool:
    file = PurePosixPath(path)
    if not _MODULE.fullmatch(path) and tuple(re.findall(r"\w+", path)[-2:]) not in pairs:
        return False
    module = file.parent if file.stem in _ENTRY_POINTS else file.with_suffix("")
    folder, name = ["", *re.findall(r"\w+", module.parent.name)][-1], [*re.findall(r"\w+", module.name), ""][0]
    return (folder, name) in pairs or ("", name) in pairs
