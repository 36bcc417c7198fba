"""Paths from a repository's root, as a script that changes folders sees them."""

import posixpath


def join(folder: str, path: str) -> str:
    """A normalised path, in which the root is the empty string."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def upwards(folder: str) -> list[str]:
    """A folder and each one above it, ending with the root."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]
