"""The config's tables for the product, its services and its live checks."""

import re
from pathlib import PurePosixPath
from typing import Literal

from pydantic import field_validator, model_validator

from shiftline.config.values import Command, Glob, OptionalCommand, Seconds, Table, Text, VariableName
from shiftline.errors import suggest

PLACEHOLDERS = ("branch", "slug", "ticket", "commit")
DEFAULT_SUBJECT = "{ticket}: {title}"
_SUBJECT_PLACEHOLDERS = ("ticket", "title", "type")


class ProductSettings(Table):
    """The repository that the line works on."""

    repo: Text  # A path, from the vault, or a git URL
    base: Text = "main"  # The branch to merge into
    folder: str = ""  # The product's subfolder in a monorepo. Paths and commands still start at the root
    setup: OptionalCommand = ""  # Installs packages: the one step with network
    setup_secrets: list[VariableName] = []  # Secret variables that only set-up gets, such as a registry's token
    generate: OptionalCommand = ""  # Rebuilds generated, ignored code in each tree, offline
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
    """A server that starts inside the sandbox for every command."""

    start: Command  # The command that runs it
    ready: Command = "true"  # Exits 0 once it is up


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
