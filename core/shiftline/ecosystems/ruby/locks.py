"""Reads Bundler's lock file."""

import re
from collections import defaultdict

from shiftline.ecosystems.common.locks import Lock, Locked

# A gem's name, its version, and the platform that it was built for.
_GEM = r"(\S+) \(([^-)]+)(?:-([^)]+))?\)"


def read(text: str) -> Lock:
    sections = re.findall(r"(?m)^(\S.*)\n?((?:[ \t].*\n?|\n)*)", text)
    bodies = dict(sections)
    direct = set(re.findall(r"(?m)^  ([^\s!]+)", bodies["DEPENDENCIES"]))
    sums = defaultdict(set)
    for name, version, _, digest in re.findall(rf"(?m)^  {_GEM} (\S+)", bodies.get("CHECKSUMS", "")):
        sums[name, version].add(digest.replace("=", ":"))
    packages, settings = [], []
    for heading, body in sections:
        if heading not in ("GEM", "GIT", "PATH", "DEPENDENCIES", "CHECKSUMS"):
            settings.append([heading, body.split()])
        source = " ".join(re.findall(r"(?m)^  \w+: (.+)", body))
        platforms = defaultdict(set)
        for name, version, platform in re.findall(rf"(?m)^    {_GEM}", body):
            platforms[name, version].add(platform or "ruby")
        packages += [
            Locked(
                name,
                "" if heading == "PATH" else version,
                source,
                heading == "GEM",
                frozenset(sums[name, version]),
                frozenset(built_for),
                indirect=name not in direct,
            )
            for (name, version), built_for in platforms.items()
            if source != "."
        ]
    return Lock(packages, settings, can_be_vetted=True)
