"""Proposes `[services]` from the containers that the product's CI starts, or else those in its Compose file."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dotenv import dotenv_values

from shiftline.config.product import SERVICE_NAME, SERVICE_PASSWORD, USUAL_PORTS
from shiftline.ecosystems.common.product_files import ProductFiles, items, strings, table
from shiftline.shell.calls import UNKNOWN
from shiftline.shell.paths import join

_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_KINDS = {"postgres": "postgres|postgresql", "mysql": "mysql|mysql-server", "redis": "redis"}
# Other servers that a kind can stand in for, with a warning.
_RELATIVES = {
    "postgres": "postgis|pgvector|timescaledb.*",
    "mysql": "mariadb|percona.*",
    "redis": "valkey|redis-stack.*",
}
# The part of a tag that is kept, for the versions that can be installed.
_VERSIONS = {"postgres": r"(1[2-9]|[2-9]\d)(?!\d)", "mysql": r"([89]|[1-9]\d)(\.\d+)?(?!\d)"}
# The variables that the checks' own commands leave out, since they lead to CI's servers.
_CONNECTION = re.compile(r"DATABASE_URL|PG(HOST|PORT|USER|PASSWORD|DATABASE)|POSTGRES\w+")


@dataclass(frozen=True)
class Container:
    """A container beside the product. `job_env` has the variables of the CI job that starts it."""

    name: str
    image: str
    env: Mapping[str, str]
    ports: Sequence[Any]
    source: str
    job_env: Mapping[str, str] = field(default_factory=dict)

    @property
    def program(self) -> str:
        return self.image.partition("@")[0].rpartition("/")[2].partition(":")[0]

    @property
    def tag(self) -> str:
        return self.image.partition("@")[0].rpartition("/")[2].partition(":")[2]

    @property
    def kind(self) -> str:
        return next((kind for kind in _KINDS if re.fullmatch(f"{_KINDS[kind]}|{_RELATIVES[kind]}", self.program)), "")


@dataclass
class ProposedServices:
    """`env` has only variables that CI sets itself. `unknown` says what the operator should look at."""

    services: dict[str, dict[str, Any]] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)


def propose_services(
    files: ProductFiles, folder: str, in_ci: Sequence[Container], ci_suffices: bool
) -> ProposedServices:
    """`ci_suffices` says that CI runs the tests without Compose, so that they cannot need its containers."""
    found = ProposedServices()
    containers = list(in_ci) or [container for container in _composed(files, folder) if container.kind]
    if containers and ci_suffices and not in_ci:
        names = ", ".join(dict.fromkeys(container.program for container in containers))
        found.unknown.append(
            f"{containers[0].source} starts {names}, but CI does not use it, so no service is proposed."
        )
        return found
    ports = set()
    for container in (container for container in containers if container.kind):
        settings = _settings(container)
        if (port := settings.get("port", USUAL_PORTS[container.kind])) in ports:
            continue
        ports.add(port)
        name = re.sub(r"[^\w-]", "-", container.name) or container.kind
        found.services[f"{name}-{port}" if name in found.services else name] = settings
        found.env = _connection_variables(container) | found.env
        found.unknown += _differences(container, settings)
    if others := dict.fromkeys(container.program for container in containers if not container.kind):
        found.unknown.append(f"CI starts {', '.join(others)}. If the tests need that, add it under [services].")
    return found


def variables_in(given: Any) -> dict[str, str]:
    """Variables that are given as a mapping, or as a list of `NAME=VALUE`."""
    pairs = table(given).items() or (entry.partition("=")[::2] for entry in strings(given))
    return {name: value for name, value in pairs if isinstance(value, str)}


def _settings(container: Container) -> dict[str, Any]:
    def first(pattern: str, *names: str) -> str:
        values = (container.env.get(name, "") for name in names)
        return next((one for one in values if one and UNKNOWN not in one and re.fullmatch(pattern, one, re.ASCII)), "")

    kind = container.kind
    settings: dict[str, Any] = {"kind": kind}
    if kind in _VERSIONS and re.fullmatch(_KINDS[kind], container.program):
        settings["version"] = (version := re.match(_VERSIONS[kind], container.tag)) and version[0]
    if kind == "postgres":
        settings["database"] = first(SERVICE_NAME, "POSTGRES_DB", "POSTGRESQL_DATABASE")
        settings["user"] = first(SERVICE_NAME, "POSTGRES_USER", "POSTGRESQL_USERNAME")
    elif kind == "mysql":
        settings["database"] = first(SERVICE_NAME, "MYSQL_DATABASE", "MARIADB_DATABASE")
        settings["user"] = user = first(SERVICE_NAME, "MYSQL_USER", "MARIADB_USER")
        whose = "" if user and user != "root" else "ROOT_"
        settings["password"] = first(SERVICE_PASSWORD, f"MYSQL_{whose}PASSWORD", f"MARIADB_{whose}PASSWORD")
    settings["port"] = _published(container.ports, USUAL_PORTS[kind])
    return {key: value for key, value in settings.items() if value}


def _published(ports: Sequence[Any], usual: int) -> int | None:
    """The host's port that leads to the `usual` one, if it is another."""
    for entry in ports:
        text = entry if isinstance(entry, str) else f"{table(entry).get('published')}:{table(entry).get('target')}"
        if (match := re.fullmatch(rf"(?:.*:)?(\d+):{usual}(?:/tcp)?", text)) and 1024 <= int(match[1]) <= 65535:
            return None if int(match[1]) == usual else int(match[1])
    return None


def _connection_variables(container: Container) -> dict[str, str]:
    """The job's variables that lead to its servers, with localhost in place of this container's name."""
    found = {}
    for name, value in container.job_env.items():
        if _CONNECTION.fullmatch(name) and value and UNKNOWN not in value and "$" not in value:
            local = re.sub(rf"(?:(?<=@)|(?<=//)){re.escape(container.name)}(?=[:/?][^@]*$|$)", "localhost", value)
            found[name] = "localhost" if name.endswith(("HOST", "SERVER")) else local
    return found


def _differences(container: Container, settings: Mapping[str, Any]) -> Iterator[str]:
    kind = container.kind
    is_too_old = kind in _VERSIONS and container.tag[:1].isdecimal() and "version" not in settings
    if is_too_old or not re.fullmatch(_KINDS[kind], container.program):
        yield f"{container.source} uses {container.image}. The newest plain {kind} is proposed, which may differ."


def _composed(files: ProductFiles, folder: str) -> Iterator[Container]:
    """The containers that `docker compose up` starts."""
    if not (path := files.nearest(folder, *_COMPOSE_FILES)):
        return
    beside = path.rpartition("/")[0]
    known = _env_file(files, join(beside, ".env"))
    for name, given in table(files.yaml(path), "services").items():
        service = _merged(given)
        if service.get("profiles"):
            continue
        env: dict[str, str] = {}
        for entry in items(service.get("env_file")):
            env |= _env_file(files, join(beside, str(table(entry).get("path", entry))))
        own = service.get("environment")
        for key, value in variables_in(_merged(own) or own).items():
            env[key] = _interpolated(value, known) if value else known.get(key, "")
        ports = [_interpolated(port, known) if isinstance(port, str) else port for port in items(service.get("ports"))]
        yield Container(name, _interpolated(str(service.get("image", "")), known), env, ports, path)


def _merged(given: Any) -> dict[str, Any]:
    """A mapping with YAML's `<<` applied."""
    merged = {key: value for key, value in table(given).items() if key != "<<"}
    for parent in items(table(given).get("<<")):
        merged = (table(parent) if parent is given else _merged(parent)) | merged
    return merged


def _env_file(files: ProductFiles, path: str) -> dict[str, str]:
    """The variables in an environment file, or in the example from which developers make it."""
    names = (path + suffix for suffix in ("", ".example", ".sample", ".dist", ".template"))
    text = next((files.text(name) for name in names if name in files), "")
    # Interpolation would read the operator's own variables.
    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value and "${" not in value}


def _interpolated(text: str, known: Mapping[str, str]) -> str:
    def value_of(match: re.Match[str]) -> str:
        return "$" if match[0] == "$$" else known.get(match[1] or match[3]) or match[2] or ""

    return re.sub(r"\$\$|\$\{(\w+)(?::?-([^}]*)|[^}]*)\}|\$(\w+)", value_of, text)
