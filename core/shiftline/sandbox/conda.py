"""The program that installs conda packages: `conda.py PREFIX SPEC...`. It prints progress, or exits with a remedy."""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import rattler
from rattler.exceptions import GatewayError, InstallerError, InvalidMatchSpecError, IoError, SolverError

_CHANNEL = "conda-forge"
_SYSTEM_CERTIFICATES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


class _Progress(rattler.InstallerReporter):
    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0

    def on_link_complete(self, index: int) -> None:
        self._done += 1
        sys.stdout.write(f"{self._done} of {self._total} packages\n")


async def _install(prefix: Path, specs: Sequence[str]) -> None:
    cache = prefix.parent / "cache"
    settings = rattler.Config.load_from_default_locations("pixi")
    client = rattler.Client.from_config(settings)
    gateway = rattler.Gateway(cache_dir=cache / "index", client=client)
    try:
        records = await rattler.solve([_CHANNEL], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
    except SolverError as error:
        sys.exit(await _why_unsolved(gateway, specs[0], error))
    progress = _Progress(len(records))  # type: ignore[abstract]  # Its other callbacks are optional.
    await rattler.install(records, prefix, cache / "packages", client=client, reporter=progress)
    _trust_as_the_host_does(prefix)


async def _why_unsolved(gateway: rattler.Gateway, spec: str, error: Exception) -> str:
    wanted = rattler.MatchSpec(spec)
    name = spec.partition("=")[0].split()[0]
    found = await gateway.query([_CHANNEL], [rattler.Subdir.current(), "noarch"], [name], recursive=False)
    records = [record for subdir in found for record in subdir]
    if not records or any(map(wanted.matches, records)):
        return str(error)[:700]
    versions = [str(version) for version in sorted({record.version for record in records})]
    newest = {tuple(version.split(".")[:2]): version for version in versions}
    if len(newest) > 16:
        newest = {tuple(version.split(".")[:1]): version for version in versions} if name != "go" else newest
    return f"{_CHANNEL} has no such version for this machine. It has {', '.join(list(newest.values())[-16:])}."


def _trust_as_the_host_does(prefix: Path) -> None:
    """Point the prefix's OpenSSL at the system's certificates, which include a company's own."""
    own = prefix / "ssl" / "cacert.pem"
    if own.exists() and (system := next(filter(os.path.exists, _SYSTEM_CERTIFICATES), None)):
        own.unlink()
        own.symlink_to(system)


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    except (GatewayError, InstallerError, IoError) as error:
        sys.exit(f"{str(error)[:600]}. Check this machine's network, proxy and conda mirror, then try again.")
    except InvalidMatchSpecError as error:
        sys.exit(str(error))
