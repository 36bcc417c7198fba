"""The scripts that start a product's services around a command, each on its own copy of the data.

Data is a folder of archives: one for each server, and one for the SQLite files of the checkout. They are only ever
packed and unpacked inside a sandbox.
"""

import hashlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shiftline.config.product import ServiceSettings

SERVICE_FAILED = 125
# Files that a command may be given. Once it has passed, the servers' data is saved in the folder `SAVED`.
# The name of each server that it connected to is added to the file `USED`.
SAVED, USED = "SHIFTLINE_SAVED", "SHIFTLINE_USED"
# A folder for the servers, where the sandbox has no /tmp of its own.
RUN = "SHIFTLINE_RUN"
SQLITE_ARCHIVE, SQLITE_LIST = "sqlite.tar", "sqlite.list"
SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
_READY_TENTHS = 600
# The first package has the server. MySQL's redo log can be made small from 8.0.30 on.
_PACKAGES = {
    "postgres": ("postgresql{}", "tzdata"),
    "mysql": ("mysql-server{}", "mysql-server>=8.0.30", "mysql-client{}", "tzdata"),
    "redis": ("redis-server{}",),
}


def packages_for(service: ServiceSettings) -> tuple[str, ...]:
    """The conda specs of a service that has a `kind`."""
    assert service.kind
    return tuple(spec.format(f"={service.version}" if service.version else "") for spec in _PACKAGES[service.kind])


@dataclass(frozen=True)
class KnownServer:
    """A service that has a `kind`, with the prefix that holds its programs, and the exact `packages` in that."""

    name: str
    settings: ServiceSettings
    prefix: Path
    packages: Sequence[str]

    @property
    def archive(self) -> str:
        """The file name of its data. It differs for any server that could not use that data."""
        digest = hashlib.sha256(repr((self.settings.model_dump(), self.packages)).encode()).hexdigest()[:16]
        return f"{self.name}-{digest}.tar"

    def call(self, function: str, argument: str = "''") -> str:
        """A call of a function in `servers.sh`. `argument` is already quoted."""
        own = self.settings
        words = [
            self.name,
            own.kind,
            self.prefix / "bin",
            own.listens_on,
            own.database_name,
            own.user_name,
            own.password,
        ]
        return f"on {function} {argument} {shlex.join(map(str, words))}"


def creating(server: KnownServer, own_tmp: bool) -> str:
    """A script that saves a new server's data, with its user and an empty database."""
    return "\n".join([_functions(own_tmp), *map(server.call, ("start", "await", "fill")), _saving(server)])


def with_servers(archives: Sequence[tuple[KnownServer, Path]], script: str, shell: str, own_tmp: bool) -> str:
    """Start each server on a copy of its archive, and then run the script."""
    servers = [server for server, _ in archives]
    lines = [_functions(own_tmp), *(server.call("start", shlex.quote(str(file))) for server, file in archives)]
    lines += [server.call("await") for server in servers]
    for server in servers:
        lines += [
            f'[ -n "${{{name}+set}}" ] || export {name}={value}' for name, value in _client_defaults(server).items()
        ]
    lines += [f"env -u {SAVED} -u {USED} -u {RUN} {shell} -c {shlex.quote(script)}; code=$?"]
    lines += [f'[ -z "${USED}" ] || {server.call("note_use")}' for server in servers]
    lines += [f'[ "$code" != 0 ] || [ -z "${SAVED}" ] || {_saving(server)}' for server in servers]
    return "\n".join([*lines, 'exit "$code"'])


def with_own_services(services: Mapping[str, ServiceSettings], script: str, shell: str) -> str:
    """Run each service's `start`, wait until it is ready, then run the script. It may stay in front or detach."""
    lines = ["logs=$(mktemp -d)"]
    for name, service in services.items():
        start, ready, log = shlex.quote(service.start), shlex.quote(service.ready), f'"$logs"/{name}'
        lines += [
            f"({shell} -c {start} || touch {log}.failed) >{log} 2>&1 &",
            f"tries=0; until {shell} -c {ready} >{log}.ready 2>&1; do",
            f'  if [ -e {log}.failed ] || [ "$((tries += 1))" -gt {_READY_TENTHS} ]; then',
            f"    echo 'The service {name} did not start:'; tail -qn 20 {log} {log}.ready; exit {SERVICE_FAILED}",
            "  fi; sleep 0.1",
            "done",
        ]
    return "\n".join([*lines, f"{shell} -c {shlex.quote(script)}"])


def with_sqlite_files(data: Path, script: str, shell: str) -> str:
    """Put the SQLite files in `data` back into the checkout, and then run the script."""
    listed, archive = shlex.quote(str(data / SQLITE_LIST)), shlex.quote(str(data / SQLITE_ARCHIVE))
    return (
        f"xargs -0 rm -f -- <{listed} && tar -xf {archive} || exit {SERVICE_FAILED}\n{shell} -c {shlex.quote(script)}"
    )


def _functions(own_tmp: bool) -> str:
    functions = Path(__file__).with_name("servers.sh").read_text()
    return f"failed={SERVICE_FAILED} own_tmp={'yes' if own_tmp else ''}\n{functions}"


def _saving(server: KnownServer) -> str:
    return server.call("save", f'"${SAVED}"/{server.archive}')


def _client_defaults(server: KnownServer) -> dict[str, object]:
    """The variables that lead the kind's own client to this server, each as a word for the shell."""
    own = server.settings
    if own.kind == "postgres":
        return {
            "PGHOST": "localhost",
            "PGPORT": own.listens_on,
            "PGUSER": own.user_name,
            "PGDATABASE": own.database_name,
        }
    if own.kind == "mysql":
        folder = f'"$run"/_{server.name}'
        return {"MYSQL_HOME": folder, "MYSQL_TCP_PORT": own.listens_on, "MYSQL_UNIX_PORT": f"{folder}/socket"}
    return {"REDISCLI_AUTH": shlex.quote(own.password)} if own.password else {}
