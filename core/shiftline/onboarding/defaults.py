"""The settings that `init` writes into a new config, and that `upgrade` adds to an older one."""

from collections.abc import Iterable, Mapping, MutableMapping
from typing import Any

# Java, Node and Chromium work within these limits.
RECOMMENDED_LIMITS = {"memory_mb": 4096, "processes": 512, "disk_mb": 8192}
# A default that could stop a working set-up belongs here and not in `Config`, so that an operator sees it first.
WRITTEN_DEFAULTS: dict[str, int | float | str | bool] = {
    "budget.run_usd": 3,
    "budget.ticket_usd": 10,
    "budget.day_usd": 25,
    "clock.stack": 4,
    **{f"boundary.{name}": value for name, value in RECOMMENDED_LIMITS.items()},
}


def missing_defaults(document: Mapping[str, Any]) -> list[str]:
    """The names of the written defaults for which a config has no value."""
    missing = []
    for name in WRITTEN_DEFAULTS:
        table, key = name.split(".")
        values = document.get(table, {})
        if isinstance(values, Mapping) and key not in values:
            missing.append(name)
    return missing


def add_defaults(document: MutableMapping[str, Any], names: Iterable[str]) -> None:
    for name in names:
        table, key = name.split(".")
        if table not in document:
            document[table] = {}
        document[table][key] = WRITTEN_DEFAULTS[name]
