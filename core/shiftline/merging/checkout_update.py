"""Fast-forwarding the operator's checkout, so that it is either updated or left as it was."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from shiftline.disk import ensure_room
from shiftline.errors import ShiftlineError
from shiftline.git import Git


def fast_forward(checkout: Git, commit: str) -> None:
    """Fast-forward the checkout to `commit`, which must already be in its repository."""
    ensure_room(checkout.folder)
    paths = checkout.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", "HEAD", commit)
    with _restored_on_failure(checkout, paths):
        reply = checkout.attempt("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", commit)
        if checkout.resolve("HEAD") == commit:
            return
        if in_the_way := [line.strip() for line in reply.err.splitlines() if line.startswith("\t")]:
            raise ShiftlineError(
                f"Your uncommitted {', '.join(in_the_way[:5])} in {checkout.folder} would be overwritten. "
                "Commit, stash or move it, then approve again."
            )
        cause = " ".join(reply.err.split())[:300]
        raise ShiftlineError(f"git could not update {checkout.folder}, which is as it was: {cause}")


@contextmanager
def _restored_on_failure(checkout: Git, paths: Sequence[str]) -> Iterator[None]:
    """Restore `paths` and the index if the block fails. Hard links are backup enough, since git replaces files."""
    git_folder = Path(checkout("rev-parse", "--absolute-git-dir"))
    files = [checkout.folder / path for path in paths]
    absent = {path for file in files for path in (file, *file.parents) if not os.path.lexists(path)}
    with TemporaryDirectory(prefix="shiftline-", dir=git_folder) as folder:
        kept = {file: Path(folder, str(number)) for number, file in enumerate(files) if _is_file(file)}
        for file, copy in [*kept.items(), (git_folder / "index", Path(folder, "index"))]:
            _keep(file, copy)
        try:
            yield
        except ShiftlineError:
            written = [file for file in files if file not in kept and _is_file(file)]
            replaced = [file for file, copy in kept.items() if not _is_same(file, copy)]
            for file in written:
                file.unlink()
            for path in sorted({*absent, *replaced}, reverse=True):
                if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
                    path.rmdir()
            for file in replaced:
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(kept[file], file)
            if written or replaced:
                Path(folder, "index").replace(git_folder / "index")
            raise


def _keep(file: Path, copy: Path) -> None:
    try:
        os.link(file, copy, follow_symlinks=False)
    except OSError:
        # A linked work tree may be on another disk than its repository.
        shutil.copy2(file, copy, follow_symlinks=False)


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _is_same(file: Path, copy: Path) -> bool:
    return _is_file(file) and len({(found.st_size, found.st_mtime_ns) for found in (file.lstat(), copy.lstat())}) == 1
