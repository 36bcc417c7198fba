"""`shiftline.toml`: its keys, their defaults, and errors that say how to mend it."""

import hashlib
import re
import shlex
import tomllib
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from shiftline.config_values import Amount, Count, Glob, Host, Hours, Schedule, Seconds, Table, Text, VariableName
from shiftline.errors import ShiftlineError, describe, suggest

CONFIG_NAME = "shiftline.toml"
ENV_FILE = ".shiftline/env"
HOOKED_TOOLS = ("Read", "Grep", "Write", "Edit", "Bash")
PLACEHOLDERS = ("branch", "slug", "ticket", "commit")


class ConfigError(ShiftlineError):
    """The config file is missing, unreadable or wrong."""


class Product(Table):
    """The repository that the line works on."""

    repo: Text  # A path, from the vault, or a git URL
    base: Text = "main"  # The branch to merge into
    setup: str = ""  # Installs packages: the one step with network
    manifests: list[Text] = []  # More files whose change repeats set-up
    tests: list[Glob] = ["tests/**"]  # Where tests live
    merge: Literal["merge", "squash"] = "merge"  # How a change lands
    env: dict[VariableName, str] = {}  # Variables for every sandboxed command


class Service(Table):
    """A server that starts inside the sandbox for every command."""

    start: Text  # The command that runs it
    ready: Text = "true"  # Exits 0 once it is up


class Price(Table):
    """US dollars a million tokens. Cache prices default to the input price."""

    input: Amount  # Fresh input
    output: Amount  # The reply
    cache_read: Amount | None = None  # Input read from the cache
    cache_write: Amount | None = None  # Input written to it


class Model(Table):
    """`default` is needed, and `small` does side jobs. An agent's note may name any other."""

    name: Text  # Any litellm name
    api_base: Text | None = None  # A local or private server
    api_key_env: VariableName | None = None  # The variable that holds the key
    price: Price | None = None
    window: Annotated[int, Field(ge=1000)] | None = None  # Its context window in tokens, if not litellm's
    max_output_tokens: Count = 8192  # The longest reply
    seconds: Seconds = 600  # The longest call
    options: dict[str, Any] = {}  # Further arguments for litellm

    @field_validator("name", mode="before")
    @classmethod
    def _named(cls, name: Any) -> Any:
        if name == "":
            raise ValueError('it is empty. Write for example name = "anthropic/claude-sonnet-5-5".')
        return name


class Budget(Table):
    """Checked before each call. Tokens count for calls of unknown price."""

    run_usd: Amount = 3  # Dollars a run
    ticket_usd: Amount = 10  # Dollars a ticket
    day_usd: Amount = 25  # Dollars a day
    run_tokens: Count = 2_000_000  # Tokens a run
    ticket_tokens: Count = 6_000_000  # Tokens a ticket
    day_tokens: Count = 20_000_000  # Tokens a day
    run_turns: Count = 150  # Model calls in a run
    idle_turns: Count = 30  # Turns with no changed file before a nudge
    attempts: Count = 3  # Builds of a ticket before it is blocked


class Clock(Table):
    """When the line works, and how much at once."""

    schedule: Schedule = "*/15 * * * *"  # When `run` wakes
    hours: Hours | None = None  # Working hours, such as 22:00-06:30
    parallel: Count = 2  # Tickets at once
    max_waiting: Count = 8  # Waiting merges at which no new ticket starts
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


class Hook(Table):
    """Written as its command alone, or as a table with a `matcher` for the names of the tools that it is for."""

    command: Text  # Run on the host, in the vault
    matcher: str = "*"  # A regular expression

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
    """What agents can reach."""

    sandbox: Literal["auto", "bubblewrap", "srt", "none"] = "auto"  # `auto` is bubblewrap
    allow: list[Host] = []  # Under srt, the hosts that set-up may reach
    readable: list[Text] = []  # Further folders to show
    path: list[Text] = []  # Further folders to search for programs
    command_seconds: Seconds = 600  # The longest command or check
    setup_seconds: Seconds = 1800  # The longest set-up
    output_chars: Annotated[int, Field(ge=1000)] = 16_000  # How much of a tool's output is shown at once
    hooks: list[Hook] = []
    hook_seconds: Seconds = 30  # The longest hook
    action_seconds: Seconds = 1800  # The longest gated action


class Live(Table):
    """Checks of the running product. An address may hold {branch}, {slug}, {ticket} and {commit}."""

    staging: Text | None = None  # The command that deploys a change to staging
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


class Notify(Table):
    """One notification a cause."""

    urls: list[Text] = []  # Apprise addresses
    quiet_hours: Hours | None = None  # A span such as 23:00-07:00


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
    map_tokens: Annotated[int, Field(ge=100)] = 2000  # For a larger one: its map
    named_tokens: Annotated[int, Field(ge=0)] = 8000  # And the files that the ticket names
    keep_results: Count = 5  # Results that a compaction keeps
    bulk_tokens: Count = 20_000  # The least that it drops


class EvidenceSettings(Table):
    """What code finds out about a change."""

    seconds: Amount = 300  # Time for undoing hunks, for each change
    max_lines: Count = 400  # Changed lines above which a change is `oversize`


class Retention(Table):
    """What is cleared away, once a day. The journal and every branch are kept."""

    transcript_days: Amount = 90  # Until the transcripts of a finished ticket are removed
    workspace_days: Amount = 14  # Until an untouched workspace is put on its branch and removed


class Outside(Table):
    """For a developer whose note names a `command`."""

    allow: list[Host] = []  # The hosts that it may reach
    secrets: list[VariableName] = []  # Variables of yours that it gets, such as its key
    env: dict[VariableName, str] = {}  # Further variables
    seconds: Seconds = 3600  # Its longest run


class Forge(Table):
    """Where merge requests are also pull requests."""

    kind: Literal["github", "gitea", "forgejo"]  # Its make
    repo: Annotated[str, StringConstraints(pattern=r"^[\w.-]+/[\w.-]+$")]  # As owner/name
    url: Annotated[str, StringConstraints(pattern=r"^https?://\S+$")] | None = None  # Unless it is github.com
    token_env: VariableName = "FORGE_TOKEN"  # The variable that holds the token
    label: Text | None = None  # Issues with this label become tickets
    poll_seconds: Seconds = 60  # Between looks at open pull requests

    @model_validator(mode="after")
    def _has_an_address(self) -> "Forge":
        if self.kind != "github" and not self.url:
            raise ValueError('`url` is needed, as in url = "https://git.example.com".')
        return self


class RoomSettings(Table):
    """The control room."""

    theme: Literal["terminal", "dark", "light"] = "terminal"  # `terminal` uses your terminal's 16 colours
    bell: bool = True  # Ring when a request arrives
    keys: dict[str, Text] = {}  # Other keys, as in { approve = "A" }


class Rule(Table):
    """A change must lie within `paths`, and its ticket must have one of `labels` if any are given."""

    name: Annotated[Text, StringConstraints(max_length=100, pattern=r"^[^\x00-\x1f]*$")]  # Each merge names it
    paths: list[Glob] = Field(min_length=1)  # Patterns as in .gitignore
    max_lines: Count | None = None  # The most changed lines
    labels: list[Text] = []  # Ticket labels
    enabled: bool = True  # Off, it is only replayed by `policy`


class Config(Table):
    demo: bool = False  # Set by `demo`: the model is the demo's script
    product: Product
    services: dict[Annotated[str, StringConstraints(pattern=r"^[\w-]+$")], Service] = {}
    checks: dict[str, Text] = Field(default={}, validate_default=True)  # Named commands that must pass
    models: dict[str, Model] = Field(default={}, validate_default=True)
    budget: Budget = Field(default_factory=Budget)
    clock: Clock = Field(default_factory=Clock)
    vault: VaultSettings = Field(default_factory=VaultSettings)
    boundary: Boundary = Field(default_factory=Boundary)
    live: Live = Field(default_factory=Live)
    notify: Notify = Field(default_factory=Notify)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    probes: dict[Text, Text] = {}  # For the subject of a fact, a command that prints its value
    context: ContextSettings = Field(default_factory=ContextSettings)
    evidence: EvidenceSettings = Field(default_factory=EvidenceSettings)
    auto_merge: list[Rule] = []
    outside: Outside = Field(default_factory=Outside)
    forge: Forge | None = None
    retention: Retention = Field(default_factory=Retention)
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
