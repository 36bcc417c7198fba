"""`shiftline.toml`: its keys, their defaults, and errors that say how to mend it."""

import hashlib
import re
import shlex
import tomllib
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from shiftline.errors import ShiftlineError, describe, suggest

CONFIG_NAME = "shiftline.toml"
ENV_FILE = ".shiftline/env"
HOOKED_TOOLS = ("Read", "Grep", "Write", "Edit", "Bash")
PLACEHOLDERS = ("branch", "slug", "ticket", "commit")

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Host = Annotated[str, StringConstraints(pattern=r"^(\*\.)?[\w.\[\]:-]+$")]


def _hours(span: str) -> str:
    if not re.fullmatch(r"\s*{0}\s*-\s*{0}\s*".format(r"(([01]?\d|2[0-3]):[0-5]\d|24:00)"), span):
        raise ValueError(f"`{span}` is not a span of the day such as 22:00-06:30.")
    return span


def _cron(schedule: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        next(CronSim(schedule, datetime.now()))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"`{schedule}` is not a cron schedule such as */15 * * * * ({error}).") from None
    return schedule


def _glob(pattern: str) -> str:
    # Only these characters can make a pattern invalid, and every command reads the config.
    if set(pattern) & set("!\\["):
        from pathspec import GitIgnoreSpec

        GitIgnoreSpec.from_lines([pattern])
    return pattern.removeprefix("./")


Glob = Annotated[Text, AfterValidator(_glob)]
Hours = Annotated[str, AfterValidator(_hours)]
Schedule = Annotated[str, AfterValidator(_cron)]


class ConfigError(ShiftlineError):
    """The config file is missing, unreadable or wrong."""


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key `{key}`. {suggest(key, cls.model_fields)}")
        return data


class Product(Table):
    repo: Text
    base: Text = "main"
    setup: str = ""
    manifests: list[Text] = []
    tests: list[Glob] = ["tests/**"]
    merge: Literal["merge", "squash"] = "merge"
    env: dict[VariableName, str] = {}


class Service(Table):
    start: Text
    ready: Text = "true"


class Price(Table):
    """US dollars a million tokens. Cache prices default to the input price."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None


class Model(Table):
    name: Text
    api_base: Text | None = None
    api_key_env: VariableName | None = None
    price: Price | None = None
    window: Annotated[int, Field(ge=1000)] | None = None
    max_output_tokens: Count = 8192
    seconds: Seconds = 600
    options: dict[str, Any] = {}

    @field_validator("name", mode="before")
    @classmethod
    def _named(cls, name: Any) -> Any:
        if name == "":
            raise ValueError('it is empty. Write for example name = "anthropic/claude-sonnet-5-5".')
        return name


class Budget(Table):
    run_usd: Amount = 3
    ticket_usd: Amount = 10
    day_usd: Amount = 25
    run_tokens: Count = 2_000_000
    ticket_tokens: Count = 6_000_000
    day_tokens: Count = 20_000_000
    run_turns: Count = 150
    idle_turns: Count = 30
    attempts: Count = 3


class Clock(Table):
    schedule: Schedule = "*/15 * * * *"
    hours: Hours | None = None
    parallel: Count = 2
    max_waiting: Count = 8
    timezone: str | None = None
    keep_awake: bool = True
    env_file: Text = ENV_FILE
    stalled_minutes: Seconds = 60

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
    remote: Annotated[str, StringConstraints(pattern=r"^[^-\s]")] | None = None


class Hook(Table):
    """Written as its command alone, or as a table with a `matcher` for the names of the tools that it is for."""

    command: Text
    matcher: str = "*"

    @model_validator(mode="before")
    @classmethod
    def _command_alone(cls, data: Any) -> Any:
        return {"command": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _usable(self) -> "Hook":
        shlex.split(self.command)
        try:
            if not any(map(self.matches, HOOKED_TOOLS)):
                raise ValueError(f"`{self.matcher}` matches none of {', '.join(HOOKED_TOOLS)}.")
        except re.error as error:
            raise ValueError(f"`{self.matcher}` is not a regular expression: {error}.") from None
        return self

    def matches(self, tool: str) -> bool:
        return self.matcher in ("", "*") or re.fullmatch(self.matcher, tool) is not None


class Boundary(Table):
    sandbox: Literal["auto", "bubblewrap", "srt", "none"] = "auto"
    allow: list[Host] = []
    readable: list[Text] = []
    path: list[Text] = []
    command_seconds: Seconds = 600
    setup_seconds: Seconds = 1800
    output_chars: Annotated[int, Field(ge=1000)] = 16_000
    hooks: list[Hook] = []
    hook_seconds: Seconds = 30
    action_seconds: Seconds = 1800


class Live(Table):
    staging: Text | None = None
    secrets: list[VariableName] = []
    preview: Text | None = None
    production: Text | None = None
    seconds: Seconds = 300

    @field_validator("preview", "production")
    @classmethod
    def _address(cls, address: str) -> str:
        if not re.fullmatch(r"https?://[^\s/?#]+\S*", address):
            raise ValueError("must be an address that starts with http:// or https://.")
        for name in re.findall(r"\{(.*?)\}", address):
            if name not in PLACEHOLDERS:
                raise ValueError(f"unknown placeholder `{{{name}}}`. {suggest(name, PLACEHOLDERS)}")
        return address


class Notify(Table):
    urls: list[Text] = []
    quiet_hours: Hours | None = None


class MemorySettings(Table):
    brief_tokens: Annotated[int, Field(ge=500)] = 8000
    probe_schedule: Schedule | None = None
    probe_seconds: Seconds = 30
    librarian: bool = False
    episode_days: Amount = 30
    unused_days: Amount = 180


class ContextSettings(Table):
    whole_tokens: Annotated[int, Field(ge=0)] = 16_000
    map_tokens: Annotated[int, Field(ge=100)] = 2000
    named_tokens: Annotated[int, Field(ge=0)] = 8000
    keep_results: Count = 5
    bulk_tokens: Count = 20_000


class EvidenceSettings(Table):
    seconds: Amount = 300
    max_lines: Count = 400


class Outside(Table):
    allow: list[Host] = []
    secrets: list[VariableName] = []
    env: dict[VariableName, str] = {}
    seconds: Seconds = 3600


class Forge(Table):
    kind: Literal["github", "gitea", "forgejo"]
    repo: Annotated[str, StringConstraints(pattern=r"^[\w.-]+/[\w.-]+$")]
    url: Annotated[str, StringConstraints(pattern=r"^https?://\S+$")] | None = None
    token_env: VariableName = "FORGE_TOKEN"
    label: Text | None = None
    poll_seconds: Seconds = 60

    @model_validator(mode="after")
    def _has_an_address(self) -> "Forge":
        if self.kind != "github" and not self.url:
            raise ValueError('`url` is needed, as in url = "https://git.example.com".')
        return self


class RoomSettings(Table):
    theme: Literal["terminal", "dark", "light"] = "terminal"
    bell: bool = True
    keys: dict[str, Text] = {}


class Rule(Table):
    """A change must lie within `paths`, and its ticket must have one of `labels` if any are given."""

    name: Annotated[Text, StringConstraints(max_length=100, pattern=r"^[^\x00-\x1f]*$")]
    paths: list[Glob] = Field(min_length=1)
    max_lines: Count | None = None
    labels: list[Text] = []
    enabled: bool = True


class Config(Table):
    demo: bool = False
    product: Product
    services: dict[Annotated[str, StringConstraints(pattern=r"^[\w-]+$")], Service] = {}
    checks: dict[str, Text] = Field(default={}, validate_default=True)
    models: dict[str, Model] = Field(default={}, validate_default=True)
    budget: Budget = Field(default_factory=Budget)
    clock: Clock = Field(default_factory=Clock)
    vault: VaultSettings = Field(default_factory=VaultSettings)
    boundary: Boundary = Field(default_factory=Boundary)
    live: Live = Field(default_factory=Live)
    notify: Notify = Field(default_factory=Notify)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    probes: dict[Text, Text] = {}
    context: ContextSettings = Field(default_factory=ContextSettings)
    evidence: EvidenceSettings = Field(default_factory=EvidenceSettings)
    auto_merge: list[Rule] = []
    outside: Outside = Field(default_factory=Outside)
    forge: Forge | None = None
    room: RoomSettings = Field(default_factory=RoomSettings)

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
    def _one_check(cls, checks: dict[str, str]) -> dict[str, str]:
        if not checks:
            raise ValueError('at least one is needed. Under [checks], write for example tests = "make test".')
        return checks

    @field_validator("models")
    @classmethod
    def _default_model(cls, models: dict[str, Model]) -> dict[str, Model]:
        if "default" not in models:
            raise ValueError('no default model. Under [models.default], write for example name = "openai/gpt-4.1".')
        return models

    @property
    def product_name(self) -> str:
        return Path(self.product.repo).name.removesuffix(".git")

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    def model(self, name: str) -> Model:
        """`small` is the default model until the operator names one."""
        name = "default" if name == "small" and name not in self.models else name
        if name not in self.models:
            raise ConfigError(f"{CONFIG_NAME} has no [models.{name}]. {suggest(name, self.models)}")
        return self.models[name]


def load_config(vault: Path) -> Config:
    """The vault's config, with a product path made absolute."""
    try:
        config = Config.model_validate(tomllib.loads((vault / CONFIG_NAME).read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise ConfigError(f"{CONFIG_NAME}: {describe(error)}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{CONFIG_NAME} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{CONFIG_NAME} cannot be read: {error}.") from None
    product = config.product.model_copy(update={"repo": locate(config.product.repo, vault)})
    return config.model_copy(update={"product": product})


def locate(repo: str, start: Path) -> str:
    """A git URL as it is, or a path made absolute from `start`."""
    repo = repo.removeprefix("file://")
    if re.match(r"[^/]+:", repo):
        return repo
    return str((start / Path(repo).expanduser()).resolve())


def flattened(table: dict[str, Any]) -> dict[str, Any]:
    """To TOML and YAML, `db.version` without quotes may be a table in a table. Here it is one subject."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = {f".{name}": one for name, one in flattened(value).items()} if isinstance(value, dict) else {"": value}
        flat |= {f"{key}{rest}": one for rest, one in inner.items()}
    return flat
