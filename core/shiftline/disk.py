"""Files that are whole or absent after a crash, and where the line keeps its own."""

import os
import shutil
import stat
import uuid
from collections.abc import Callable
from pathlib import Path


def state_home() -> Path:
    """The user's folder for mirrors, workspaces and snapshots."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "shiftline"


def replace_file(path: Path, content: bytes, unless: Callable[[], bool] = lambda: False) -> bool:
    """Write `path` atomically, keeping its mode. `unless` is asked at the last moment and can call the write off."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".shiftline-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        if unless():
            return False
        draft.replace(path)
        return True
    finally:
        draft.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Delete a folder, read-only subfolders included (Go's module cache has them), following no link."""
    if not folder.exists():
        return
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)
