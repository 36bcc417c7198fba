"""Reads the versions in `go.mod`, which are exact, and the checksums in `go.sum`."""

import re

from shiftline.ecosystems.common.locks import Lock, Locked


def read_modules(text: str) -> Lock:
    """Every directive besides `require`, such as `replace` and `toolchain`, is a setting."""
    packages, settings, block = [], [], ""
    for line in text.splitlines():
        code, _, comment = line.partition("//")
        words = re.findall(r"[()]|[^\s()]+", code)
        if words[-1:] in (["("], [")"]) and len(words) <= 2:
            block = words[0] if words[-1] == "(" else ""
        elif words := [block, *words] if block and words else words:
            if words[0] == "require" and len(words) == 3:
                packages.append(Locked(words[1].strip('"'), words[2], indirect="indirect" in comment))
            else:
                settings.append(words)
    return Lock(packages, settings)


def read_sums(text: str) -> Lock:
    rows = (line.split() for line in text.splitlines() if line.strip())
    return Lock(checksums={f"{module} {version}": digest for module, version, digest in rows})
