"""The config's tables for the product, its services and its live checks."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from shiftline.config.values import Command, Glob, OptionalCommand, Seconds, Table, Text, VariableName
from shiftline.errors import suggest

PLACEHOLDERS = ("branch", "slug", "ticket", "commit")
DEFAULT_SUBJECT = "{ticket}: {title}"
_SUBJECT_PLACEHOLDERS = ("ticket", "title", "type")
USUAL_PORTS = {"postgres": 5432, "mysql": 3306, "redis": 6379}
SERVICE_PASSWORD = r"[!#-&(-\[\]-~]*"
SERVICE_NAME = r"\w[\w.-]{0,62}"


class ProductSettings(Table):
    """The repository that the line works on."""

    repo: Text  # A path, from the vault, or a git URL
    base: Text = "main"  # The branch to merge into
    folder: str = ""  # The product's subfolder in a monorepo. Paths and commands still start at the root
    setup: OptionalCommand = ""  # Installs packages: the one step with network
    setup_secrets: list[VariableName] = []  # Secret variables that only set-up gets, such as a registry's token
    generate: OptionalCommand = ""  # Rebuilds generated, ignored code in each tree, offline
    migrate: OptionalCommand = ""  # Updates the database's schema, offline: on the base, and again on each change
    seed: OptionalCommand = ""  # Fills the database once on the base, offline. The vault's setup/ is $SHIFTLINE_SETUP
    manifests: list[Glob] = []  # More files whose change repeats set-up
    tests: list[Glob] = ["tests/**"]  # Where tests live
    merge: Literal["merge", "squash"] = "merge"  # How a change lands
    commit_subject: Text = DEFAULT_SUBJECT  # A commit's first line. It may also hold {type}, such as feat or fix
    sign: Literal["auto", "always", "never"] = "auto"  # `auto` follows git's commit.gpgSign
    ci: bool = True  # Set CI=true for sandboxed commands
    env: dict[VariableName, str] = {}  # Variables for every sandboxed command

    @field_validator("folder")
    @classmethod
    def _inside_the_repository(cls, folder: str) -> str:
        path = PurePosixPath(folder.strip())
        if path.is_absolute() or {"..", ".git"} & set(path.parts) or "\\" in folder or not folder.isprintable():
            raise ValueError("must be a path from the repository's root, such as apps/web.")
        return "/".join(path.parts)

    @field_validator("commit_subject")
    @classmethod
    def _subject_template(cls, template: str) -> str:
        for name in re.findall(r"\{(.*?)\}", template):
            if name not in _SUBJECT_PLACEHOLDERS:
                raise ValueError(f"unknown placeholder `{{{name}}}`. {suggest(name, _SUBJECT_PLACEHOLDERS)}")
        if "{title}" not in template or not template.isprintable():
            raise ValueError('must be one line that holds {title}, such as "{type}: {title}".')
        return template

    @model_validator(mode="after")
    def _secrets_stay_out_of_env(self) -> "ProductSettings":
        for name in self.setup_secrets:
            if name in self.env:
                raise ValueError(f"`{name}` is in setup_secrets and in env, which agents can read. Remove it from env.")
        return self


class ServiceSettings(Table):
    """A server that starts inside the sandbox for every command. It needs either `kind` or `start`."""

    kind: Literal["postgres", "mysql", "redis"] | None = None  # A server to install, whose data is kept
    version: str = ""  # Its version, such as "16". By default, the newest
    database: str = ""  # A database to create. For PostgreSQL, the user's name by default
    user: str = ""  # A user with every right. By default, postgres or root
    password: str = ""  # Only if the product sends one to MySQL or Redis. PostgreSQL accepts any
    port: Annotated[int, Field(ge=1024, le=65535)] | None = None  # On localhost. By default, the usual one
    start: OptionalCommand = ""  # The command that runs any other server
    ready: Command = "true"  # Exits 0 once that is up

    @field_validator("version")
    @classmethod
    def _version(cls, version: str) -> str:
        if not re.fullmatch(r"(\d+(\.\d+){0,2})?", version):
            raise ValueError('must be a version such as "16" or "8.4".')
        return version

    @field_validator("database", "user")
    @classmethod
    def _name(cls, name: str) -> str:
        if name and not re.fullmatch(SERVICE_NAME, name, re.ASCII):
            raise ValueError(
                "must be at most 63 letters, digits and underscores, with dots or hyphens after the first."
            )
        return name

    @field_validator("password")
    @classmethod
    def _password(cls, password: str) -> str:
        if not re.fullmatch(SERVICE_PASSWORD, password):
            raise ValueError(
                "must be ASCII, without spaces, quotes or backslashes. It is for tests, and agents see it."
            )
        return password

    @model_validator(mode="after")
    def _kind_or_start(self) -> "ServiceSettings":
        if bool(self.kind) == bool(self.start.strip()):
            raise ValueError(f"needs either `kind` ({', '.join(USUAL_PORTS)}) or `start`, and not both.")
        if self.kind and self.ready != "true":
            raise ValueError("`ready` goes with `start`. Shiftline knows when a server with a `kind` is up.")
        for key in () if self.kind else ("version", "database", "user", "password", "port"):
            if getattr(self, key):
                raise ValueError(f"`{key}` goes with `kind`. With `start`, put it in that command.")
        if self.kind == "redis" and self.database:
            raise ValueError("Redis has numbered databases, which all exist. Remove `database`.")
        return self

    @property
    def listens_on(self) -> int | None:
        return self.port or USUAL_PORTS.get(self.kind or "")

    @property
    def user_name(self) -> str:
        return self.user or {"postgres": "postgres", "mysql": "root"}.get(self.kind or "", "")

    @property
    def database_name(self) -> str:
        return self.database or (self.user_name if self.kind == "postgres" else "")

    @property
    def summary(self) -> str:
        """How to reach a server that has a `kind`."""
        names = [f"{key} {name}" for key, name in (("database", self.database_name), ("user", self.user_name)) if name]
        password = f"password {self.password}" if self.password else "no password"
        return ", ".join([f"{self.kind} at localhost:{self.listens_on}", *names, password])


def with_distinct_ports(services: dict[str, ServiceSettings]) -> dict[str, ServiceSettings]:
    taken: dict[int, str] = {}
    for name, service in services.items():
        if (port := service.listens_on) and taken.setdefault(port, name) != name:
            raise ValueError(f"`{taken[port]}` and `{name}` both use port {port}. Give one of them another `port`.")
    return services


class Live(Table):
    """Checks of the running product. An address may hold {branch}, {slug}, {ticket} and {commit}."""

    staging: Command | None = None  # The command that deploys a change to staging
    secrets: list[VariableName] = []  # The variables that it gets
    preview: Text | None = None  # An address to fetch before review
    production: Text | None = None  # An address to fetch after a merge
    seconds: Seconds = 300  # How long to wait for each

    @field_validator("preview", "production")
    @classmethod
    def _address(cls, address: str) -> str:
        if not re.fullmatch(r"https?://[^\s/?#]+\S*", address):
            raise ValueError("must be an address that starts with http:// or https://.")
        for name in re.findall(r"\{(.*?)\}", address):
            if name not in PLACEHOLDERS:
                raise ValueError(f"unknown placeholder `{{{name}}}`. {suggest(name, PLACEHOLDERS)}")
        return address
