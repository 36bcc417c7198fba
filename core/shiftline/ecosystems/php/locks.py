"""Reads Composer's lock file."""

import json
import re

from shiftline.ecosystems.common.locks import Lock, Locked, checksums


def read(text: str) -> Lock:
    lock = json.loads(text)
    packages = []
    for entry in [*lock.pop("packages"), *(lock.pop("packages-dev", None) or [])]:
        places = [entry[key] for key in ("dist", "source") if entry.get(key)]
        # Each package has addresses of its own, in which only the commit or the version should change.
        varying = "|".join(re.escape(place.get("reference") or entry["version"]) for place in places)
        is_folder = any(place["type"] == "path" for place in places)
        packages.append(
            Locked(
                entry["name"],
                "" if is_folder else entry["version"],
                " ".join(re.sub(varying, "", place["url"]) for place in places),
                not is_folder,
                checksums(*(place.get(key) for place in places for key in ("reference", "shasum"))),
                runs_code=entry.get("type") == "composer-plugin",
            )
        )
    return Lock(packages, [lock.get(key) for key in ("aliases", "minimum-stability", "platform-overrides")])
