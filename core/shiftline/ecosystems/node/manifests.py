"""The scripts of a `package.json` that a command runs."""

import json
import re
from typing import Any

from shiftline.log import ignoring

_INSTALLS_GIT_HOOKS = re.compile(r"(husky|lefthook|simple-git-hooks)( install)?")


def scripts_named(text: str, operands: list[str]) -> list[str]:
    scripts = _scripts(text)
    names = [f"{when}{'test' if word == 't' else word}" for word in operands[:2] for when in ("pre", "", "post")]
    return [str(scripts[name]) for name in names if scripts.get(name)]


def scripts_run_by_install(text: str, program: str, step: str) -> list[str]:
    scripts = {} if "--ignore-scripts" in step else _scripts(text)
    names = [name for name in ("postinstall", "prepare") if name in scripts]
    return [f"{program} run {name}" for name in names if not _INSTALLS_GIT_HOOKS.fullmatch(str(scripts[name]))]


def _scripts(text: str) -> dict[str, Any]:
    with ignoring(ValueError, AttributeError, TypeError, doing="read the scripts of package.json"):
        return dict(json.loads(text.removeprefix("\ufeff") or "{}").get("scripts", {}))
    return {}
