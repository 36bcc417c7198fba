"""A checkout's files as they are now, as a commit in the mirror that is on no branch."""

import os
import uuid

from shiftline.config.globs import escape_glob
from shiftline.ecosystems import every
from shiftline.errors import ShiftlineError
from shiftline.repo.lfs import ENABLE_FILTER
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.installing import installation_in
from shiftline.trees.making import Trees
from shiftline.trees.workspace import MAX_BUNDLE_BYTES

_LITTER = every(lambda ecosystem: ecosystem.files.litter)
_OUT = "refs/shiftline/uncommitted"
# The checkout's own index and branch stay as they are. A copy of the index saves reading every file again.
_BUNDLE = f"""set -e; export GIT_INDEX_FILE="$OUT/index"
cp -p .git/index "$GIT_INDEX_FILE"; git -c core.excludesFile="$OUT/excludes" add --all
commit=$(git commit-tree --no-gpg-sign "$(git write-tree)" -p "$PARENT" -m "Uncommitted work")
git -c core.hooksPath=/dev/null update-ref {_OUT} "$commit"
git bundle create --quiet - {_OUT} "^$PARENT" >"$BUNDLE"; git -c core.hooksPath=/dev/null update-ref -d {_OUT}"""


def commit_files(trees: Trees, tree: Tree, parent: str) -> str:
    """Commit every file that git does not ignore. `parent` must be in both the checkout and the mirror."""
    mirror, name = trees.mirror, f"uncommitted-{uuid.uuid4().hex}"
    script = f"{ENABLE_FILTER}\n{_BUNDLE}" if mirror.lfs.used_by(parent) else _BUNDLE
    installation = installation_in(tree)
    installed = [f"/{escape_glob(path)}" for path in installation.paths] if installation else []
    with scratch_folder(trees.state) as folder:
        files = {"BUNDLE": folder / "bundle", "OUT": folder / "out"}
        files["BUNDLE"].touch()
        files["OUT"].mkdir()
        (files["OUT"] / "excludes").write_bytes(os.fsencode("\n".join([*_LITTER, *installed])))
        trees.sandbox.run_script(tree, Command(script, env={"PARENT": parent}, files=files))
        if files["BUNDLE"].stat().st_size > MAX_BUNDLE_BYTES:
            raise ShiftlineError(f"The change is over {MAX_BUNDLE_BYTES:,} bytes. Remove the large files.")
        commit = mirror.receive(files["BUNDLE"], _OUT, name)
    mirror.forget(name)
    content = mirror.lfs.collect(parent, commit, tree.repo) if mirror.lfs.used_by(commit) else f"{commit}^{{tree}}"
    return mirror.commit(content, [parent], "Uncommitted work")
