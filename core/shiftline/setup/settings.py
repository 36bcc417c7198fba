"""The part of the config that the set-up agent may write."""

import tomllib
from typing import Any

from pydantic import ValidationError

from shiftline.agents.stops import Rejected
from shiftline.config import Config
from shiftline.config.reference import reference_of
from shiftline.errors import describe

Settings = dict[str, Any]

_TABLES = ("toolchain", "product", "services", "checks", "browser", "evidence")
_PRODUCT_KEYS = ("setup", "generate", "migrate", "seed", "env", "tests")


def may_set(table: str, key: str) -> bool:
    if table == "product":
        return key in _PRODUCT_KEYS
    if table == "evidence":
        return key == "sensitive"
    # This key names a program on the host, whose folder the sandbox then shows.
    return table in _TABLES and (table, key) != ("browser", "chromium")


def settable_part(document: Settings) -> Settings:
    tables = {
        table: {key: value for key, value in document.get(table, {}).items() if may_set(table, key)}
        for table in _TABLES
    }
    return {table: keys for table, keys in tables.items() if keys}


def with_settable_part(document: Settings, settings: Settings) -> Settings:
    """The whole config, with `settings` in place of its settable part. Sensitive paths can only be added."""
    merged = dict(document)
    known = document.get("evidence", {}).get("sensitive", [])
    given = settings.get("evidence", {}).get("sensitive", [])
    if added := [path for path in dict.fromkeys(given) if path not in known and not path.lstrip().startswith("!")]:
        merged["evidence"] = document.get("evidence", {}) | {"sensitive": [*known, *added]}
    for table in (table for table in _TABLES if table != "evidence"):
        kept = {key: value for key, value in document.get(table, {}).items() if not may_set(table, key)}
        if settings.get(table) or table == "product":
            merged[table] = kept | settings.get(table, {})
        elif document.get(table):
            del merged[table]
    return merged


def parse_settings(text: str) -> Settings:
    """Read the agent's TOML. Raises `Rejected` if it sets anything else."""
    try:
        given = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Rejected(f"`config` is not TOML: {error}.") from None
    refused = [name for name, table in given.items() if name not in _TABLES or not isinstance(table, dict)]
    refused += [
        f"{name}.{key}"
        for name, table in given.items()
        if name not in refused
        for key in table
        if not may_set(name, key)
    ]
    if refused:
        raise Rejected(
            f"You may not set {', '.join(refused[:10])}. Use only the keys in <config_reference>. "
            "If the operator must set another, say so in `left_out`."
        )
    paths = given.get("evidence", {}).get("sensitive", [])
    if not (isinstance(paths, list) and all(isinstance(path, str) for path in paths)):
        raise Rejected("`evidence.sensitive` must be a list of patterns.")
    return settable_part(given)


def config_with(document: Settings, settings: Settings, current: Config) -> Config:
    """The config that the vault would have with `settings`. Raises `Rejected` if it would not be valid."""
    try:
        config = Config.model_validate(with_settable_part(document, settings))
    except ValidationError as error:
        raise Rejected(f"`config` cannot be used: {describe(error)}") from None
    return config.model_copy(update={"product": config.product.model_copy(update={"repo": current.product.repo})})


def settable_reference() -> str:
    lines = []
    for table in reference_of(Config):
        name = table.path.partition(".")[0]
        if name in _TABLES:
            lines.append(f"\n[{table.path}] {table.summary}")
        lines += [
            f"{key if name else f'[{key}]'}: {meaning}{f' (default: {default})' if default else ''}"
            for key, default, meaning in table.keys
            if may_set(name or key, key)
        ]
    return "\n".join(lines).replace("(default: required)", "(required)")
