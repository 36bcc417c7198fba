"""`shiftline.toml`: its keys, their defaults, and errors that say how to fix it."""

import hashlib
import re
import tomllib
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from shiftline.config.boundary import Boundary
from shiftline.config.boundary import Hook as Hook
from shiftline.config.browser import Browser
from shiftline.config.integrations import Forge, Notify, Outside, Phone, Workers
from shiftline.config.models import Budget, Model
from shiftline.config.models import Price as Price
from shiftline.config.pasted import hint_for_line
from shiftline.config.product import Live, ProductSettings, ServiceSettings, with_distinct_ports
from shiftline.config.sources import SourceName, SourceSettings
from shiftline.config.toolchain import ToolchainSettings
from shiftline.config.tools import ServerName, ToolServer
from shiftline.config.values import Amount, Command, Count, Glob, Hours, Schedule, Seconds, Table, Text, expand_home
from shiftline.errors import ShiftlineError, describe, suggest

CONFIG_NAME = "shiftline.toml"
ENV_FILE = ".shiftline/env"


class ConfigError(ShiftlineError):
    """The config file is missing, unreadable or wrong."""


class Clock(Table):
    """When the line works, and how much at once."""

    schedule: Schedule = "*/15 * * * *"  # When `run` wakes
    hours: Hours | None = None  # Working hours, such as 22:00-06:30
    parallel: Count = 2  # Tickets at once
    max_waiting: Count = 8  # Waiting merges at which no new ticket starts. A stack counts once
    stack: Annotated[int, Field(ge=0, le=20)] = 4  # How many unmerged tickets a ticket may be built on. 0 is none
    timezone: str | None = None  # For the schedule, hours and the day's budget, if not the machine's
    keep_awake: bool = True  # Ask the machine not to sleep
    env_file: Text = ENV_FILE  # The file of keys
    stalled_minutes: Seconds = 60  # Until untouched work makes a request

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (ZoneInfoNotFoundError, OSError, ValueError):
            raise ValueError(f"`{name}` is not a time zone such as Europe/Ljubljana.") from None

    @property
    def zone(self) -> tzinfo:
        from tzlocal import get_localzone

        return ZoneInfo(self.timezone) if self.timezone else get_localzone()


class VaultSettings(Table):
    """For tickets that are written elsewhere."""

    remote: Annotated[str, StringConstraints(pattern=r"^[^-\s]")] | None = None  # The git remote to pull and push


class MemorySettings(Table):
    """The brief, probes and forgetting."""

    brief_tokens: Annotated[int, Field(ge=500)] = 8000  # The cap on a brief, counted as 2.5 bytes a token
    probe_schedule: Schedule | None = None  # When probes are due, if not at each wake-up
    probe_seconds: Seconds = 30  # The longest probe
    librarian: bool = False  # Have a model look for prose that disagrees
    episode_days: Amount = 30  # Until an episode is archived
    unused_days: Amount = 180  # Until an unused note is


class ContextSettings(Table):
    """What a model is sent."""

    whole_tokens: Annotated[int, Field(ge=0)] = 16_000  # The largest product that is given whole
    map_tokens: Annotated[int, Field(ge=100)] = 1500  # For a larger one: its map
    named_tokens: Annotated[int, Field(ge=0)] = 8000  # And the files that the ticket names, whole or in part
    keep_results: Count = 5  # Results that a compaction keeps
    bulk_tokens: Count = 20_000  # The least that it drops


def _inside_the_tree(pattern: str) -> str:
    if pattern.startswith(("/", "~")) or ".." in pattern.split("/") or re.search(r"[^/]\*\*|\*\*[^/]|^\./?$", pattern):
        raise ValueError("give a file or a glob, from the repository's root")
    return pattern


ReportPath = Annotated[str, AfterValidator(_inside_the_tree)]


class EvidenceSettings(Table):
    """What code finds out about a change."""

    seconds: Amount | None = None  # Time for undoing a change's hunks. By default 4 runs of its checks, or 300 if more
    parallel: Count | None = None  # Trials at once. By default up to 4, as the cores allow, or 16 with workers
    max_lines: Count = 400  # Changed lines, without tests and translations, above which a change is `oversize`
    sensitive: list[Glob] = []  # Patterns as in .gitignore. A change to such a file is flagged, and no rule merges it
    coverage: bool = True  # Whether to find the changed lines that no test runs, and the tests that run each hunk
    coverage_report: ReportPath = ""  # An LCOV or Cobertura file that the checks write, read in place of markers
    test_report: ReportPath = ""  # JUnit XML that the checks write, for a runner whose tests are not named otherwise


class Retention(Table):
    """What is cleared away, once a day. The journal and every branch are kept."""

    transcript_days: Amount = 90  # Until the transcripts of a finished ticket are removed
    artifact_days: Amount = 30  # Until the pictures of a finished ticket are removed
    workspace_days: Amount = 14  # Until an untouched workspace is put on its branch and removed


class RoomSettings(Table):
    """The control room."""

    theme: Literal["terminal", "dark", "light"] = "terminal"  # `terminal` uses your terminal's 16 colours
    bell: bool = True  # Ring when a request arrives
    keys: dict[str, Text] = {}  # Other keys, as in { approve = "A" }


_RuleKind = Literal["dependency", "behavior", "refactor", "style", "translation", "tests", "docs"]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False, strict=True)]


class Rule(Table):
    """A change must lie within `paths`, and its ticket must have one of `labels` if any are given."""

    name: Annotated[Text, StringConstraints(max_length=100, pattern=r"^[^\x00-\x1f]*$")]  # Each merge names it
    paths: list[Glob] = Field(min_length=1)  # Patterns as in .gitignore
    kinds: list[_RuleKind] = Field(["behavior", "docs"], min_length=1)  # It must cover all of a change's kinds
    max_lines: Count | None = None  # The most changed lines
    labels: list[Text] = []  # Ticket labels
    visible: bool = False  # Whether it may merge a change that alters a page in the browser
    spot_check: Share | None = None  # The share of its changes, from 0 to 1, that is drawn at random to wait for you
    enabled: bool = True  # Off, it is only replayed by `policy`


class Config(Table):
    demo: bool = False  # Set by `demo`: the model is the demo's script
    product: ProductSettings
    toolchain: ToolchainSettings = Field(default_factory=ToolchainSettings)
    services: dict[Annotated[str, StringConstraints(pattern=r"^[\w-]+$")], ServiceSettings] = {}
    checks: dict[str, Command] = Field(default={}, validate_default=True)  # Named commands that must pass
    models: dict[str, Model] = Field(default={}, validate_default=True)
    budget: Budget = Field(default_factory=Budget)
    clock: Clock = Field(default_factory=Clock)
    vault: VaultSettings = Field(default_factory=VaultSettings)
    boundary: Boundary = Field(default_factory=Boundary)
    browser: Browser | None = None
    live: Live = Field(default_factory=Live)
    notify: Notify = Field(default_factory=Notify)
    phone: Phone | None = None
    memory: MemorySettings = Field(default_factory=MemorySettings)
    probes: dict[Text, Command] = {}  # For the subject of a fact, a command that prints its value
    context: ContextSettings = Field(default_factory=ContextSettings)
    evidence: EvidenceSettings = Field(default_factory=EvidenceSettings)
    auto_merge: list[Rule] = []
    outside: Outside = Field(default_factory=Outside)
    forge: Forge | None = None
    tools: dict[ServerName, ToolServer] = {}
    sources: dict[SourceName, SourceSettings] = {}
    workers: Workers | None = None
    retention: Retention = Field(default_factory=Retention)
    room: RoomSettings = Field(default_factory=RoomSettings)

    @field_validator("services")
    @classmethod
    def _one_service_on_a_port(cls, services: dict[str, ServiceSettings]) -> dict[str, ServiceSettings]:
        return with_distinct_ports(services)

    @field_validator("auto_merge", mode="before")
    @classmethod
    def _a_list_of_rules(cls, rules: Any) -> Any:
        if isinstance(rules, dict):
            raise ValueError("write each rule under [[auto_merge]], with two brackets.")
        return rules

    @field_validator("auto_merge")
    @classmethod
    def _distinct_rules(cls, rules: list[Rule]) -> list[Rule]:
        if len({rule.name for rule in rules}) < len(rules):
            raise ValueError("two rules have one name, and a merge must be able to name its own.")
        return rules

    @field_validator("probes", mode="before")
    @classmethod
    def _dotted_subjects(cls, probes: Any) -> Any:
        return flattened(probes) if isinstance(probes, dict) else probes

    @field_validator("checks")
    @classmethod
    def _one_check(cls, checks: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if not checks and (info.context or {}).get("needs_checks", True):
            raise ValueError('at least one is needed. Under [checks], write for example tests = "make test".')
        return checks

    @field_validator("models")
    @classmethod
    def _default_model(cls, models: dict[str, Model]) -> dict[str, Model]:
        if "default" not in models:
            raise ValueError('no default model. Under [models.default], write for example name = "openai/gpt-5.5".')
        return models

    @model_validator(mode="after")
    def _servers_keep_their_secrets(self) -> "Config":
        in_sandbox = {
            "product.setup_secrets": self.product.setup_secrets,
            "product.env": list(self.product.env),
            "live.secrets": self.live.secrets,
            "outside.secrets": self.outside.secrets,
        }
        for name, server in self.tools.items():
            for key, variables in in_sandbox.items():
                if shared := [variable for variable in server.secret_names if variable in variables]:
                    raise ValueError(
                        f"`{shared[0]}` is a secret of tools.{name}, and is also in {key}, which enters the sandbox. "
                        "Give the server a variable and a token of its own."
                    )
        return self

    @property
    def product_name(self) -> str:
        return Path(self.product.folder).name or Path(self.product.repo).name.removesuffix(".git")

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    def model(self, name: str) -> Model:
        """`small` is the default model until the operator names one."""
        name = "default" if name == "small" and name not in self.models else name
        if name not in self.models:
            raise ConfigError(f"{CONFIG_NAME} has no [models.{name}]. {suggest(name, self.models)}")
        return self.models[name]


def load_config(vault: Path, *, needs_checks: bool = True) -> Config:
    """The vault's config, with a product path made absolute."""
    try:
        text = (vault / CONFIG_NAME).read_text(encoding="utf-8-sig")
        config = Config.model_validate(tomllib.loads(text), context={"needs_checks": needs_checks})
    except ValidationError as error:
        raise ConfigError(f"{CONFIG_NAME}: {describe(error)}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{CONFIG_NAME} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        raise ConfigError(f"{CONFIG_NAME} cannot be read: {error}{hint_for_line(line)}.") from None
    except (OSError, RecursionError) as error:
        raise ConfigError(f"{CONFIG_NAME} cannot be read: {error}.") from None
    product = config.product.model_copy(update={"repo": locate(config.product.repo, vault)})
    return config.model_copy(update={"product": product})


def locate(repo: str, start: Path) -> str:
    """A git URL as it is, or a path made absolute from `start`."""
    repo = repo.removeprefix("file://")
    if re.match(r"[^/]+:", repo):
        return repo
    return str((start / expand_home(repo)).resolve())


def flattened(table: dict[str, Any]) -> dict[str, Any]:
    """Join nested keys with dots, since TOML and YAML may read an unquoted `db.version` as a table in a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": setting for name, setting in flattened(value).items()}
        else:
            flat[key] = value
    return flat
