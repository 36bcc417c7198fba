"""Reads Cargo's lock file."""

import tomllib

from shiftline.ecosystems.common.locks import Lock, Locked, checksums


def read(text: str) -> Lock:
    """A package with no source is one of the product's own."""
    lock = tomllib.loads(text)
    entries = lock.get("package", [])
    own = [entry for entry in entries if "source" not in entry]
    # An edge has a version only where the lock file has several.
    direct = {" ".join(edge.split()[:2]) for entry in own for edge in entry.get("dependencies", [])}
    packages = [
        Locked(
            entry["name"],
            entry["version"],
            entry["source"],
            entry["source"].startswith(("registry+", "sparse+")),
            checksums(entry.get("checksum")),
            indirect=not direct & {entry["name"], f"{entry['name']} {entry['version']}"},
        )
        for entry in entries
        if "source" in entry
    ]
    return Lock(packages, lock.get("patch"))
