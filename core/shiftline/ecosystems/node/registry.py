"""Asks npm about a package. pnpm and Yarn 1 read the same settings, and their checksums are the registry's."""

import base64
import hashlib
import io
import json
import re
import shlex
import tarfile

from shiftline.ecosystems.common.locks import Locked
from shiftline.ecosystems.common.registries import Answer, Registry, Release

_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}
# The top of the archive, and of each package that is bundled in it.
_AT_TOP = re.compile(r"[^/]+/(node_modules/(@[^/]+/)?[^/]+/)*(?P<name>[^/]+)")
_MOST_BYTES = 2_000_000


def registry() -> Registry:
    return Registry(_ask, _read)


def _ask(package: Locked, setup: str) -> str:
    """The archive is fetched too, since a registry's description of it can leave a script out."""
    wanted = shlex.quote(f"{package.name}@{package.version or 'latest'}")
    script = f'npm view --json --no-workspaces -- {wanted} >"$ANSWER/view.json"'
    pack = f'npm pack --silent --ignore-scripts --no-workspaces --pack-destination "$ANSWER" -- {wanted} >/dev/null'
    return f"{script} && {pack}" if package.version else script


def _read(answer: Answer) -> dict[str, Release]:
    view = json.loads(answer["view.json"])
    view = view[0] if isinstance(view, list) else view
    versions = [view["versions"]] if isinstance(view["versions"], str) else view["versions"]
    releases = {version: Release(view.get("time", {}).get(version, "")) for version in versions}
    own = releases[view["version"]]._replace(withdrawn=bool(view.get("deprecated")))
    for archive in (content for name, content in answer.items() if name.endswith(".tgz")):
        digests = (hashlib.new(name, archive) for name in ("sha1", "sha256", "sha512"))
        own = own._replace(
            checksums=frozenset(f"{one.name}-{base64.b64encode(one.digest()).decode()}" for one in digests),
            sources=frozenset([view["dist"]["tarball"].partition(f"/{view['name']}/-/")[0]]),
            runs_code=_has_script(view) or _archive_runs_code(archive),
        )
    return releases | {view["version"]: own}


def _has_script(manifest: dict[str, dict[str, str]]) -> bool:
    return bool(_INSTALL_SCRIPTS & set(manifest.get("scripts") or ()))


def _archive_runs_code(content: bytes) -> bool:
    """npm builds a package that has a `.gyp` file, and a lock file in a package can bring any other."""
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in archive:
            found = _AT_TOP.fullmatch(re.sub(r"/(\.?/)+", "/", member.name.lower()))
            name = found["name"] if found else ""
            if ".." in member.name.split("/") or name.endswith(".gyp") or name == "npm-shrinkwrap.json":
                return True
            if name == "package.json":
                file = archive.extractfile(member)
                if not file or _has_script(json.loads(file.read(_MOST_BYTES))):
                    return True
    return False
