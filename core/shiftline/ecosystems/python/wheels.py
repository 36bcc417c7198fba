"""Tells from an install's files whether it only unpacked wheels, and so ran no build script."""

from pathlib import Path

_BUNDLED = ("pip", "setuptools")


def only_unpacked(tree: Path) -> bool:
    """`tree` holds `repo` and `home` as the install left them. It is False wherever the files do not show it."""
    archives = [file.name.lower() for file in tree.glob("home/.cache/pip-archives/*")]
    uv = tree / "home/.cache/uv"
    if not all(name.endswith(".whl") for name in archives) or any(uv.glob("sdists-v*/*/*")):
        return False
    for folder in tree.rglob("site-packages"):
        if any(folder.glob("*.egg*")) or any(folder.glob("*.dist-info/direct_url.json")):
            return False
        for record in folder.glob("*.dist-info"):
            release = record.name.lower().removesuffix(".dist-info")
            is_pips = release.partition("-")[0] in _BUNDLED or any(name.startswith(f"{release}-") for name in archives)
            if not (is_pips or any(uv.glob(f"archive-v*/*/{record.name}"))):
                return False
    return True
