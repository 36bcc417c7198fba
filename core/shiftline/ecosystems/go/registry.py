"""Asks Go for a module's versions. It gives them no dates, as Go knows only those that the module's author chose."""

import json
import shlex

from shiftline.ecosystems.common.locks import Locked
from shiftline.ecosystems.common.registries import Answer, Registry, Release


def registry() -> Registry:
    return Registry(_ask, _read)


def _ask(package: Locked, setup: str) -> str:
    return f'go list -mod=mod -m -versions -json {shlex.quote(package.name)} >"$ANSWER/module.json"'


def _read(answer: Answer) -> dict[str, Release]:
    return dict.fromkeys(json.loads(answer["module.json"]).get("Versions", []), Release())
