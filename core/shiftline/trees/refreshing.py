"""Keeping a workspace's installed files in step with its edits, such as the copy of a package that set-up installs.

Set-up is repeated in a throw-away tree, and only its new files come back. So it cannot alter the developer's own.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from shiftline.disk import replace_file, stamp_of
from shiftline.errors import Fatal, Interrupted, Later, ShiftlineError
from shiftline.journal.record import Record
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.process import clip
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.file_states import list_files, save_changes
from shiftline.trees.generation import find_generator
from shiftline.trees.installing import Installation, installation_in
from shiftline.trees.making import Trees
from shiftline.trees.manifests import is_description, is_manifest
from shiftline.trees.outdating import outdating
from shiftline.trees.repeating import run_from
from shiftline.trees.uncommitted import commit_files

_RECORD = "refreshed.json"
_OUTPUT_CHARS = 1500
# A file that is still in the checkout after the removal is its own, and is never replaced.
_APPLY = """set -e; xargs -0r rm -rf -- <"$NEW/outdated"
tar -C "$NEW/repo" -cf - . | tar -xf - --skip-old-files; tar -C "$NEW/home" -cf - . | tar -xf - -C ~"""


class Refresh(Record):
    """Set-up was last repeated from `step`, for these versions of the `files` that it reads. It `wrote` those paths."""

    files: dict[str, str] = {}
    step: int | None = None
    wrote: list[str] = []


@dataclass
class Refreshing:
    """`tree` is a workspace whose set-up ran on `setup`."""

    trees: Trees
    tree: Tree
    setup: str
    cancelled: Callable[[], bool]
    # The files and folders whose change may outdate set-up, as they were last seen, and the note that then applied.
    _stamps: dict[str, object] | None = field(default=None, init=False)
    _problem: str = field(default="", init=False)

    def catch_up(self) -> str:
        """Repeat set-up if a file that it read was edited since the last call. Returns a note for the agent."""
        if self._stamps is not None and self._stamps == self._stamps_of(self._stamps):
            return self._problem
        installation = installation_in(self.tree)
        watched = self._sources(installation) if installation else []
        self._stamps, self._problem = self._stamps_of(watched), ""
        if not (installation and watched):
            return ""
        try:
            return self._repeat(installation)
        except (Fatal, Interrupted, Later):
            raise
        except (ShiftlineError, OSError) as error:
            self._problem = f"[What set-up installed may be older than your edits. {error}]\n"
            return self._problem

    def _sources(self, installation: Installation) -> list[str]:
        """The code that set-up read, and the folders in which it would read a new file."""
        product, reads = self.trees.config.product, installation.reads
        files = [path for path in reads.files if not (is_manifest(product, path) or is_description(path))]
        return [*files, *(folder for folder, suffixes in reads.folders.items() if suffixes)] if files else []

    def _stamps_of(self, paths: Iterable[str]) -> dict[str, object]:
        return {path: stamp_of(self.tree.repo / path) for path in paths}

    def _repeat(self, installation: Installation) -> str:
        trees, mirror, record = self.trees, self.trees.mirror, self.tree.folder / _RECORD
        last = Refresh.model_validate_json(record.read_bytes()) if record.exists() else Refresh()
        commit = commit_files(trees, self.tree, mirror.real_base(self.setup))
        listing, generator = mirror.listing(commit), find_generator(trees, self.setup, self.cancelled)
        # A changed manifest may need packages, which wait for the operator's approval.
        steps = {
            path: step
            for path, step in outdating(trees.config, mirror, installation, commit, generator).items()
            if not is_manifest(trees.config.product, path)
        }
        assert self._stamps is not None
        self._stamps |= self._stamps_of([*steps, *(str(PurePosixPath(path).parent) for path in steps)])
        files = {path: str(listing.get(path)) for path in steps}
        if files == last.files:
            return ""
        if not trees.sandbox.has_fixed_path:
            raise ShiftlineError(f"It read {', '.join(list(steps)[:3])}. Your work is checked with a new install.")
        step = installation.restart_for(min([*steps.values(), *([] if last.step is None else [last.step])]))
        made = [path for paths in installation.made[step:] for path in paths]
        wrote = self._bring_in(commit, step, [*made, *last.wrote])
        replace_file(record, Refresh(files=files, step=step, wrote=wrote).model_dump_json().encode())
        return f"[Set-up was repeated first, since it reads {', '.join(list(files or last.files)[:3])}.]\n"

    def _bring_in(self, commit: str, step: int, outdated: list[str]) -> list[str]:
        """Replace the `outdated` paths with what set-up makes of `commit`. Returns the checkout's new paths."""
        trees, own = self.trees, self.trees.mirror.listing(commit)
        with trees.laid_out(commit, self.setup, self.cancelled) as other, scratch_folder(trees.state) as folder:
            before, new = list_files(other), folder / "new"
            if not (result := run_from(trees.sandbox, other, step, self.cancelled)).ok:
                raise ShiftlineError(f"Repeating it offline failed:\n{clip(result.output, _OUTPUT_CHARS)}")
            paths = save_changes(other, before, new)
            kept = {*own, *(str(parent) for path in own for parent in PurePosixPath(path).parents)}
            wrote = [str(path.relative_to("repo")) for path in paths if path.is_relative_to("repo")]
            removed = (path for path in [*outdated, *wrote] if path.removeprefix("./") not in kept)
            (new / "outdated").write_bytes(b"".join(os.fsencode(path) + b"\0" for path in removed))
            trees.sandbox.run_script(self.tree, Command(_APPLY, env={"NEW": str(new)}, visible=(new,)))
        return wrote
