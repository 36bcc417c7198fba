"""Keeps a copy of each archive that pip installs from, since pip's own cache cannot be used offline.

The product's Python loads it during set-up, so it imports nothing of Shiftline.
"""

import re
import sys
from typing import Any

_ARCHIVE = re.compile(r"\.(whl|tar\.gz|tgz|tar\.bz2|zip)$")
_BUILT_HERE = re.compile(r"/pip-(wheel|ephem-wheel-cache|install|req-build|build-env)-")
_seen: "set[str]" = set()


def _keep(event: str, arguments: Any) -> None:
    if event != "open" or arguments[1] != "r" or not isinstance(arguments[0], str):
        return
    path = arguments[0]
    if path in _seen or not _ARCHIVE.search(path) or _BUILT_HERE.search(path) or "pip._internal" not in sys.modules:
        return
    _seen.add(path)
    # Importing these at the start would slow down every Python that set-up runs.
    import shutil
    from pathlib import Path

    if Path(path).is_file():
        folder = Path.home() / ".cache" / "pip-archives"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / Path(path).name)


if hasattr(sys, "addaudithook"):
    sys.addaudithook(_keep)
