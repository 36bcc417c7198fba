"""The environment file, and which of the environment's values are secrets."""

import os
import re
import threading
from pathlib import Path
from string import Template
from urllib.parse import unquote

from dotenv.parser import parse_stream

from shiftline import redact
from shiftline.config import ENV_FILE, Config, ConfigError

_SECRET_NAME = re.compile(r"(^|_)(\w*TOKEN|\w*SECRETS?|(API)?KEY|\w*PASS(WORD|WD|PHRASE)|PASS|WEBHOOK|DSN|PAT)(_|$)")
_PASSWORD = re.compile(r"://[^/\s@:]*:([^/\s@]+)@")
_SHORTEST_NAMED_SECRET = 8
_applying = threading.Lock()
# What each variable that a file has set held before.
_displaced: dict[str, str | None] = {}


def env_path(vault: Path, config: Config) -> Path:
    return vault / Path(config.clock.env_file).expanduser()


def load_environment(vault: Path, config: Config) -> None:
    """The file wins over the shell, so that mending a key there takes effect in an engine that is running."""
    values = _read(env_path(vault, config), optional=config.clock.env_file == ENV_FILE)
    with _applying:
        for name in _displaced.keys() - values.keys():
            before = _displaced.pop(name)
            os.environ.pop(name, None) if before is None else os.environ.update({name: before})
        for name, value in values.items():
            _displaced.setdefault(name, os.environ.get(name))
            os.environ[name] = value
        env = dict(os.environ)
    guessed = [value for name, value in env.items() if _is_secret(name, value)]
    passwords = _PASSWORD.findall(" ".join([*env.values(), config.product.repo]))
    # Test settings are given to agents on purpose.
    public = " ".join(config.product.env.values())
    redact.remember(value for value in [*guessed, *passwords, *map(unquote, passwords)] if value not in public)
    redact.remember([*(env.get(model.api_key_env or "", "") for model in config.models.values()), *notify_urls(config)])
    named = [*config.live.secrets, *config.outside.secrets, *([config.forge.token_env] if config.forge else [])]
    redact.remember((env.get(name, "") for name in named), _SHORTEST_NAMED_SECRET)


def notify_urls(config: Config) -> list[str]:
    """An address holds a token, so it may be written as `$NAME` and kept out of the vault."""
    return [Template(url).safe_substitute(os.environ) for url in config.notify.urls]


def without_secrets() -> dict[str, str]:
    return {name: value for name, value in dict(os.environ).items() if not redact.secrets_in(value)}


def _is_secret(name: str, value: str) -> bool:
    is_a_file = value.startswith("/") and os.access(value, os.F_OK)
    return bool(_SECRET_NAME.search(name.upper())) and not is_a_file and not name.startswith("GIT_CONFIG_KEY")


def _read(path: Path, optional: bool) -> dict[str, str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            bindings = list(parse_stream(file))
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        if optional and isinstance(error, FileNotFoundError):
            return {}
        raise ConfigError(f"The environment file {path} cannot be read: {error.strerror}.") from None
    for binding in bindings:
        if binding.error or (binding.key and (binding.value is None or "\0" in binding.original.string)):
            typed = binding.original.string
            line = binding.original.line + typed[: len(typed) - len(typed.lstrip())].count("\n")
            raise ConfigError(f"{path}, line {line}: expected NAME=value.")
    return {binding.key: binding.value or "" for binding in bindings if binding.key}
