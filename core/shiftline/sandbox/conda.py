"""The program that installs conda packages: `conda.py PREFIX SPEC...`. It prints progress, or exits with a remedy."""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rattler
import yaml
from rattler import exceptions

_CHANNEL = "conda-forge"
_CONDARC = ("/etc/conda/.condarc", "~/.config/conda/.condarc", "~/.conda/.condarc", "~/.condarc", "~/.mambarc")
# For each list of certificates in a prefix, where distributions keep the system's own.
_CERTIFICATES = {
    "ssl/cacert.pem": ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"),
    "lib/jvm/lib/security/cacerts": ("/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"),
}
_MOST_VERSIONS = 16


class _CannotInstall(Exception):
    """The message names the cause and the remedy."""


class _InstallProgress(rattler.InstallerReporter):
    def __init__(self, total: int) -> None:
        self._total = total
        self._linked = self._downloads = 0
        self._received: dict[int, int] = {}
        self._said = ""

    def on_download_start(self, cache_entry: int) -> int:
        self._downloads += 1
        return self._downloads

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._say()

    def on_link_complete(self, index: int) -> None:
        self._linked += 1
        self._say()

    def _say(self) -> None:
        line = f"{self._linked} of {self._total} packages, {sum(self._received.values()) // 10**6} MB downloaded\n"
        if line != self._said:
            self._said = line
            sys.stdout.write(line)


async def _install(prefix: Path, specs: Sequence[str]) -> None:
    cache = prefix.parent / "cache"
    condarc = _read_condarc()
    _export_network_settings(condarc)
    channel = _channel(condarc)
    client = rattler.Client.from_config(rattler.Config.load_from_default_locations("pixi"))
    gateway = rattler.Gateway(cache_dir=cache / "index", client=client)
    sys.stdout.write(f"looking for {', '.join(specs)}\n")
    try:
        records = await rattler.solve([channel], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
    except exceptions.SolverError as error:
        raise _CannotInstall(await _missing(gateway, channel, specs) or str(error)[:700]) from None
    progress = _InstallProgress(len(records))  # type: ignore[abstract]  # Its other callbacks are optional.
    await rattler.install(records, prefix, cache / "packages", client=client, reporter=progress)
    _trust_as_the_host_does(prefix)
    _let_packages_link_with_python(prefix)


def _read_condarc() -> dict[str, Any]:
    """The user's settings for conda and mamba. Later files win."""
    settings: dict[str, Any] = {}
    for path in (Path(name).expanduser() for name in (*_CONDARC, os.environ.get("CONDARC", ""))):
        try:
            settings |= yaml.safe_load(os.path.expandvars(path.read_text("utf-8-sig"))) or {} if path.is_file() else {}
        except (OSError, ValueError, TypeError, yaml.YAMLError):
            raise _CannotInstall(f"{path} is not UTF-8 YAML with conda's settings. Fix it.") from None
    return settings


def _table(condarc: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := condarc.get(key), dict) else {}


def _export_network_settings(condarc: dict[str, Any]) -> None:
    for scheme, proxy in _table(condarc, "proxy_servers").items():
        if scheme in ("http", "https") and proxy:
            os.environ[f"{scheme}_proxy"] = os.environ[f"{scheme.upper()}_PROXY"] = str(proxy)
    for bundle in (condarc.get("ssl_verify"), os.environ.get("REQUESTS_CA_BUNDLE")):
        if isinstance(bundle, str) and Path(bundle).expanduser().is_file():
            os.environ.setdefault("SSL_CERT_FILE", str(Path(bundle).expanduser()))


def _channel(condarc: dict[str, Any]) -> str:
    """conda-forge, or the user's mirror of it."""
    listed = [*_table(condarc, "mirrored_channels").get(_CHANNEL, ())[:1]]
    listed += [name for name in condarc.get("channels") or () if str(name).rstrip("/").endswith(f"/{_CHANNEL}")]
    server = _table(condarc, "custom_channels").get(_CHANNEL) or condarc.get("channel_alias")
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        listed, server = [], alias
    return str(listed[0]) if listed else f"{str(server).rstrip('/')}/{_CHANNEL}" if server else _CHANNEL


async def _missing(gateway: rattler.Gateway, channel: str, specs: Sequence[str]) -> str:
    """The remedy for the first spec that no package matches, or "" if the packages only conflict."""
    for spec in specs:
        name, _, version = spec.partition("=")
        found = await gateway.query([channel], [rattler.Subdir.current(), "noarch"], [name], recursive=False)
        records = [record for subdir in found for record in subdir]
        if not records:
            return f"{_CHANNEL} has no package `{name}` for this machine."
        if not any(map(rattler.MatchSpec(spec).matches, records)):
            versions = _nearest(version, [str(each) for each in sorted({record.version for record in records})])
            return (
                f"{_CHANNEL} has no {name} {version} for this machine. It has {', '.join(versions)}. "
                "Name one of those in shiftline.toml, or remove the version and install it on this machine yourself."
            )
    return ""


def _nearest(wanted: str, versions: list[str]) -> list[str]:
    """The versions in the wanted one's series if there are any, or else the newest of each series."""
    series = wanted.split(".")[:2]
    if same := [version for version in versions if version.split(".")[:2] == series]:
        return same[-_MOST_VERSIONS:]
    depth = 1 if len({version.split(".")[0] for version in versions}) > _MOST_VERSIONS // 2 else 2
    return list({tuple(version.split(".")[:depth]): version for version in versions}.values())[-_MOST_VERSIONS:]


def _trust_as_the_host_does(prefix: Path) -> None:
    """Point the prefix at the system's certificates, which are kept up to date and include a company's own."""
    for name, places in _CERTIFICATES.items():
        if (prefix / name).exists() and (system := next(filter(os.path.exists, places), None)):
            (prefix / name).unlink()
            (prefix / name).symlink_to(system)


def _let_packages_link_with_python(prefix: Path) -> None:
    """Let pip build packages that use the host's libraries, or that embed Python as uWSGI does.

    conda's Python names a linker that cannot find the host's libraries, and a static library that it does not ship.
    The shared one stands in for that. It gets a folder of its own, so that programs find no other library with it.
    """
    (prefix / "compiler_compat/ld").unlink(missing_ok=True)
    for shared in prefix.glob("lib/libpython3.*.so.1.0"):
        name = shared.name.removesuffix(".so.1.0")
        for folder in prefix.glob(f"lib/{name.removeprefix('lib')}/config-*"):
            if not os.path.lexists(folder / f"{name}.a"):
                (folder / f"{name}.a").symlink_to(shared)
        (prefix / "lib/embedded").mkdir(exist_ok=True)
        (prefix / "lib/embedded" / shared.name).symlink_to(shared)


def _failure_of_install() -> str:
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError) as error:
        return f"{str(error)[:600]}. Check this machine's network, proxy, certificates and conda mirror."
    except (
        _CannotInstall,
        exceptions.InvalidMatchSpecError,
        exceptions.InvalidChannelError,
        exceptions.ConfigError,
    ) as error:
        return str(error)
    return ""


if __name__ == "__main__":
    failure = _failure_of_install()
    sys.stderr.write(failure)
    sys.stderr.flush()
    # rattler's threads may still call into Python, which crashes an interpreter that is shutting down.
    os._exit(1 if failure else 0)
