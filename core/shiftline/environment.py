"""The environment file, and which of the environment's values are secrets."""

import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from string import Template
from urllib.parse import unquote

from dotenv.parser import parse_stream

from shiftline.config import CONFIG_NAME, ENV_FILE, Config, ConfigError, load_config
from shiftline.config.values import expand_home
from shiftline.disk import stamp_of
from shiftline.log import ignoring, log
from shiftline.secrets import DISTINCT_CHARS, Secrets

_SECRET_NAME = re.compile(
    r"(^|_)(\w*TOKEN|\w*SECRETS?|(API|APP|ACCESS|PRIVATE|SECRET|MASTER)?KEY|\w*PASS(WOR[DT]|WD|PHRASE|CODE)"
    r"|\w*(?<!BY)(?<!COM)(?<!ASK)PASS|CREDENTIALS?|CREDS|WEBHOOK|DSN|PAT)\d*(_|$)"
    r"|(.(?<!OLD)PWD|PW|._(PIN|SALT))\d*$"
)
# Such a variable may hold a user with a password, or the name of a method.
_LOGIN_NAME = re.compile(r"(^|_)(AUTH|AUTHORIZATION|LOGIN|ACCOUNT|CREDENTIALS?|CREDS|USERPASS|USERPWD)$")
_PLAIN_ADDRESS = re.compile(r"(https?://[\w.:-]+|(?=/))(/([a-z._-]*|v\d|oauth2))*")
# Such a name says something about a secret, or is a key in the sense of an index.
_SETTING_NAME = re.compile(
    r"_(TTL|AGE|TIMEOUT|EXPIR[A-Z]+|LIFETIME|SECONDS|MINUTES|HOURS|DAYS|LENGTH|SIZE|LIMIT|ROUNDS|PREFIX|HEADER|FIELD"
    r"|NAME|TYPE|MODE|BACKEND|DRIVER|ALGORITHM|HASHER|POLICY|ENABLED|REQUIRED|FILE|PATH|DIR)$"
    r"|(^|_)(SORT|CACHE|PRIMARY|FOREIGN|PARTITION|ROUTING|PROJECT)_KEY$"
)
_PUBLIC_NAME = re.compile(
    r"(^|_)(ID|USER(NAME)?|HOST(NAME)?|DOMAIN|REGION|BUCKET|DB|DATABASE|MODEL|VERSION|SHA|COMMIT|TAG|IMAGE|BRANCH)$"
)
_PASSWORD = re.compile(
    r"://[^/\s@:]*:(?!\d+/)([^/\s]+|[^\s@:]+)@|://([\w-]{20,})@|^[\w.-]+:(\S+)@(?:tcp\(|unix\(|/)"
    r"|(?i:[?&; ](?:pass|secret|client_secret|(?:access_|auth_?)?token|(?:api_?)?key)=)([^&;\s]+)"
    r"""|(?i:(?<![a-z])(?:password|passwd|pwd)=)["']?([^&;\s"']+)|^(?:Bearer|Basic|Token) (\S*[\d=]\S*)$"""
    r"""|(?i:"\w*(?:password|passwd|secret|token|api_?key|private_key)"\s*:\s*")([^"]+)"""
)
SHORTEST_NAMED_SECRET = 8
# HTTP libraries and the search for programs read these from the process alone, so all its lines share them.
_PROCESS_WIDE = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|PATH")


class VaultSecrets(Secrets):
    """The environment file wins over the shell, so that a key that is fixed there reaches a running engine."""

    def __init__(self, vault: Path) -> None:
        super().__init__()
        self._vault = vault
        self._file = vault / ENV_FILE
        self._stamps: object = None
        self._lock = threading.RLock()
        # What each process-wide variable held before the file set it.
        self._displaced: dict[str, str | None] = {}
        self._sets_process_variables = True

    def keep_to_itself(self) -> None:
        """Set no process-wide variable, since a proxy's login would reach the process's other lines."""
        with self._lock:
            self._sets_process_variables = False
            self._share({})

    def load(self, config: Config) -> None:
        """Raises if the environment file cannot be read."""
        with self._lock:
            self._file = env_path(self._vault, config)
            stamps = self._current_stamps()
            self._take(_read(self._file, optional=config.clock.env_file == ENV_FILE), config)
            self._stamps = stamps

    def _refresh(self) -> None:
        with self._lock:
            stamps = self._current_stamps()
            if stamps == self._stamps:
                return
            self._stamps = stamps
            try:
                self.load(load_config(self._vault))
            except ConfigError as error:
                log.info("secrets are known by their names alone: %s", error)
                with ignoring(ConfigError, doing="read the environment file"):
                    self._own = _read(self._file, optional=True)
                self._remember(_guessed(self._own))

    def _current_stamps(self) -> object:
        return stamp_of(self._vault / CONFIG_NAME), stamp_of(self._file)

    def _take(self, variables: dict[str, str], config: Config) -> None:
        if self._sets_process_variables:
            self._share({name: value for name, value in variables.items() if _PROCESS_WIDE.fullmatch(name)})
        env = {**os.environ, **variables}
        # Test settings are given to agents on purpose.
        public = " ".join(config.product.env.values())
        self._remember(value for value in _guessed(variables, _addresses(config)) if value not in public)
        self._remember(value for name, value in config.outside.env.items() if _is_secret(name, value))
        self._remember(env.get(model.api_key_env or "", "") for model in config.models.values())
        self._remember(notify_urls(config, env))
        named = [*config.live.secrets, *config.outside.secrets, *config.product.setup_secrets]
        if config.workers and config.workers.api_key_env:
            named.append(config.workers.api_key_env)
        if config.forge:
            named.append(config.forge.token_env)
        self._remember(env.get(name, "") for name in named)
        self._own = variables

    def _share(self, variables: Mapping[str, str]) -> None:
        for name in self._displaced.keys() - variables.keys():
            before = self._displaced.pop(name)
            if before is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = before
        for name, value in variables.items():
            self._displaced.setdefault(name, os.environ.get(name))
            os.environ[name] = value


def env_path(vault: Path, config: Config) -> Path:
    return vault / expand_home(config.clock.env_file)


def setup_secrets(config: Config, secrets: Secrets) -> dict[str, str]:
    """The variables that only set-up gets. One that is not set is empty."""
    return {name: secrets.variable(name) for name in config.product.setup_secrets}


def notify_urls(config: Config, env: Mapping[str, str]) -> list[str]:
    """An address holds a token, so it may be written as `$NAME` and kept out of the vault."""
    return [Template(url).safe_substitute(env) for url in config.notify.urls]


def _addresses(config: Config) -> list[str]:
    """Those in the config that may hold a login."""
    found = [config.product.repo, config.live.preview, config.live.production, *config.outside.env.values()]
    found += [config.workers.store if config.workers else None, config.forge.url if config.forge else None]
    return [str(address) for address in (*found, *(model.api_base for model in config.models.values())) if address]


def _guessed(own: Mapping[str, str], addresses: Sequence[str] = ()) -> Iterator[str]:
    """The secrets that nobody has declared. `own` is the environment file, where any name may hold one."""
    variables = [*os.environ.items(), *own.items()]
    texts = [*(value for _, value in variables), *addresses]
    passwords = ["".join(found) for text in texts for found in _PASSWORD.findall(text)]
    named = [value for name, value in variables if _is_secret(name, value)]
    named += [_password_in(value) for name, value in own.items() if _LOGIN_NAME.search(name.upper())]
    # A password that only repeats the name of a user or a database, as in shop:shop@localhost/shop, hides nothing.
    names = {value for name, value in variables if _PUBLIC_NAME.search(name)}
    names |= {user for text in texts for user in re.findall(r"://([^/\s@:]+):", text)}
    for value in (*named, *passwords, *map(unquote, passwords)):
        if len(value) >= DISTINCT_CHARS or value not in names:
            yield value
    for name, value in own.items():
        if _looks_generated(value) and not (_PUBLIC_NAME.search(name.upper()) or _SETTING_NAME.search(name.upper())):
            yield value
        # The path of an address may be its only protection, as with a webhook.
        for path in re.findall(r"https?://[^/\s]+(/\S+)", value):
            yield from filter(_looks_generated, re.findall(r"[\w-]{20,}", path))


def _password_in(login: str) -> str:
    """The second part of `user:password`, or a word with letters and digits. It is empty for anything else."""
    found = re.fullmatch(r"[^\s:]+:(?!//|\d+$)(\S+)|(?=.*\d)(?=.*[A-Z])([^\s@/]{8,})", login)
    return found[1] or found[2] if found else ""


def _is_secret(name: str, value: str) -> bool:
    if re.search(r"_(UR[LI]|ENDPOINT)$", name) and "WEBHOOK" not in name and _PLAIN_ADDRESS.fullmatch(value):
        return False
    is_a_file = value.startswith("/") and os.access(value, os.F_OK)
    is_a_setting = _SETTING_NAME.search(name.upper()) and (value.startswith("/") or not _looks_generated(value))
    return bool(_SECRET_NAME.search(name.upper())) and not (
        is_a_file or is_a_setting or name.startswith("GIT_CONFIG_KEY")
    )


def _looks_generated(value: str) -> bool:
    """One word, neither an address nor a path, that mixes letters and digits all along or mixes in a symbol."""
    if not re.fullmatch(r"(?![/~.])(?!.*(://|@[\w-]+\.))[^\s,]{8,}", value):
        return False
    changes = len(re.findall(r"(?=[A-Za-z]\d|\d[A-Za-z])", value))
    return changes >= 4 or bool(changes and re.search(r"[!#$%^&*?@]", value))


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
