"""Proposes `[services]` from the containers that the product's CI starts for its checks, itself or with Compose."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from dotenv import dotenv_values

from shiftline.config.product import SERVICE_NAME, SERVICE_PASSWORD, USUAL_PORTS
from shiftline.ecosystems.common.product_files import ProductFiles, items, strings, table
from shiftline.shell.calls import UNKNOWN, Call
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
    job: str = ""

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
    files: ProductFiles, folder: str, in_ci: Sequence[Container], calls: Sequence[Call], jobs: Set[str]
) -> ProposedServices:
    """The services of `jobs`, from which the checks were taken. Where those are not known, any job counts."""
    started = [*in_ci, *(container for call in calls for container in _started_by(files, call))]
    containers = [container for container in started if not jobs or "" in jobs or container.job in {"", *jobs}]
    found = ProposedServices()
    left_out: dict[str, str] = {}
    for container in [*started, *_composed(files, files.nearest(folder, *_COMPOSE_FILES))]:
        if container.kind and all(container.kind != used.kind for used in containers):
            left_out.setdefault(container.kind, f"{container.program} ({container.source})")
    if left_out:
        found.unknown.append(
            f"No service is proposed for {', '.join(left_out.values())}, which CI was not seen to start for its tests."
        )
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


def _started_by(files: ProductFiles, call: Call) -> Iterator[Container]:
    """The servers that a command of CI starts with Compose."""
    words = list(call.args)
    verb = next((word for word in words if word in ("up", "run", "start")), "")
    if not (verb and (call.program.endswith("-compose") or call.args[0] == "compose")):
        return
    options, operands = words[: words.index(verb)], words[words.index(verb) + 1 :]
    named = re.findall(r"(?:^| )(?:-f|--file)[ =](\S+)", " ".join(options))
    for path in [join(call.folder, name) for name in named] or [files.nearest(call.folder, *_COMPOSE_FILES) or ""]:
        yield from (replace(one, job=call.job) for one in _composed(files, path, operands) if one.kind)


def _composed(files: ProductFiles, path: str | None, operands: Sequence[str] = ()) -> Iterator[Container]:
    """The containers that `docker compose up` starts: those among `operands` and what they depend on, or else all."""
    if not path:
        return
    beside = path.rpartition("/")[0]
    known = _env_file(files, join(beside, ".env"))
    services = {name: _merged(given) for name, given in table(files.yaml(path), "services").items()}
    wanted = [name for name in services if name in operands]
    for name in wanted:
        needs = services[name].get("depends_on")
        wanted += [other for other in table(needs) or strings(needs) if other in services and other not in wanted]
    for name, service in services.items():
        if name not in wanted and (wanted or service.get("profiles")):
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
