"""Writes `shiftline.toml` from a proposal and the operator's settings, and removes a check from it."""

import os
import tomllib
from copy import deepcopy
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shiftline.config import CONFIG_NAME, Config, load_config
from shiftline.discovery import toolchains
from shiftline.discovery.forge import forge_at
from shiftline.discovery.propose import Proposal
from shiftline.discovery.providers import provider_in, small_beside
from shiftline.disk import replace_file
from shiftline.errors import ShiftlineError, describe, suggest

_HEADING = (
    "# A key that is left out has its default, limits and budgets included.\n"
    "# Run `shiftline doctor` after an edit: it tries every setting for real."
)

Document = dict[str, Any]


def config_text(root: Path, proposal: Proposal) -> str:
    import tomlkit

    document = with_settings(root, proposal)
    product = document["product"]
    services = [service.get(key, "") for service in document.get("services", {}).values() for key in ("start", "ready")]
    commands = [product.get("setup", ""), product.get("generate", ""), *document.get("checks", {}).values(), *services]
    commands.append(document.get("browser", {}).get("start", ""))
    checkout = Path(proposal.repo, proposal.folder) if Path(proposal.repo).is_absolute() else Path.cwd()
    tools = ["git", *toolchains.programs_in(map(str, commands))]
    readable, path = toolchains.resolve(tools, checkout, document.get("toolchain", {}))
    boundary = document.setdefault("boundary", {})
    for key, found in (("readable", readable), ("path", [*proposal.path, *path])):
        if found:
            boundary[key] = list(dict.fromkeys([*boundary.get(key, []), *found]))
    for name, source in proposal.toolchain_sources.items():
        if document.get("toolchain", {}).get(name) == proposal.toolchain[name] and source.isprintable():
            document["toolchain"][name] = tomlkit.item(proposal.toolchain[name]).comment(f"from {source}")
    if sensitive := document.get("evidence", {}).get("sensitive"):
        document["evidence"]["sensitive"] = tomlkit.item(sensitive).multiline(True)
    tables = {name: table for name, table in document.items() if table != {} or name == "checks"}
    return f"{_HEADING}\n\n{tomlkit.dumps(tables)}"


def with_settings(root: Path, proposal: Proposal) -> Document:
    """The config's tables once `proposal.settings` are applied. Raises if the config would not accept them."""
    document = _document(root, proposal)
    # The small model depends on the default as the operator has set it, and can itself be set.
    later = [setting for setting in proposal.settings if _keys(setting.partition("=")[0])[:2] == ["models", "small"]]
    for setting in (setting for setting in proposal.settings if setting not in later):
        document = _applied(document, setting)
    _add_small_model(document, later)
    for setting in later:
        document = _applied(document, setting)
    _complete_forge(document, proposal)
    if proposal.settings and (error := _error_in(document)):
        raise ShiftlineError(f"--set gives a config that cannot be used: {describe(error)}")
    return document


def _add_small_model(document: Document, settings: list[str]) -> None:
    """A small model that the operator names may be another provider's, so it gets nothing of the proposed one."""
    if any(_keys(setting.partition("=")[0])[2:] in (["name"], ["api_base"]) for setting in settings):
        return
    models = document.get("models")
    default = models.get("default") if isinstance(models, dict) else None
    if isinstance(default, dict) and (small := small_beside(default)):
        document["models"].setdefault("small", small)


def _complete_forge(document: Document, proposal: Proposal) -> None:
    """Fill in what the product's address says about a forge that the operator has asked for."""
    given = document.get("forge")
    if not (isinstance(given, dict) and isinstance(product := document.get("product"), dict)):
        return
    kind, url = str(given.get("kind") or proposal.forge.get("kind", "")), str(given.get("url", ""))
    if found := forge_at(proposal.address, kind=kind, url=url):
        document["forge"] = found | given
        # Branches must go to the forge, and not to the operator's checkout.
        is_set = any(_keys(setting.partition("=")[0]) == ["product", "repo"] for setting in proposal.settings)
        if Path(proposal.repo).is_absolute() and not is_set:
            product["repo"] = proposal.address


def _document(root: Path, proposal: Proposal) -> Document:
    provider = provider_in(proposal.model)
    key = provider.key if provider and not proposal.api_base else ""
    product = {
        "repo": os.path.relpath(proposal.repo, root) if Path(proposal.repo).is_absolute() else proposal.repo,
        "base": proposal.base,
        "folder": proposal.folder,
        "setup": " && ".join(proposal.setup),
        "setup_secrets": proposal.setup_secrets,
        "generate": proposal.generate,
        "tests": list(dict.fromkeys(proposal.tests)),
        "commit_subject": proposal.commit_subject,
        "env": proposal.env,
    }
    model = {"name": proposal.model, "api_base": proposal.api_base, "api_key_env": key}
    return {
        **({"demo": True} if proposal.demo else {}),
        "product": {name: value for name, value in product.items() if value},
        **({"toolchain": proposal.toolchain} if proposal.toolchain else {}),
        **({"services": proposal.services} if proposal.services else {}),
        "checks": proposal.checks,
        **({"browser": proposal.browser} if proposal.browser else {}),
        **({"evidence": {"sensitive": proposal.sensitive}} if proposal.sensitive else {}),
        "models": {"default": {name: value for name, value in model.items() if value or name == "name"}},
        **({"clock": {"keep_awake": False}} if proposal.demo else {}),
        **({"probes": proposal.probes} if proposal.probes else {}),
    }


def _applied(document: Document, setting: str) -> Document:
    """Apply one `KEY=VALUE`. The value is TOML, or text if the key takes text. An empty value removes the key."""
    name, equals, text = setting.partition("=")
    keys = _keys(name) if equals else []
    if not keys:
        raise ShiftlineError(f"--set takes KEY=VALUE, such as clock.parallel=1, and was given `{name}`.")
    if not text:
        return _with_value(document, keys, None)
    try:
        typed = _with_value(document, keys, tomllib.loads(f"value = {text}")["value"])
    except tomllib.TOMLDecodeError:
        return _with_value(document, keys, text)
    error = _error_in(typed)
    wants_text = error and any(item["type"] == "string_type" and list(item["loc"]) == keys for item in error.errors())
    return _with_value(document, keys, text) if wants_text else typed


def _keys(name: str) -> list[str]:
    try:
        nested: Any = tomllib.loads(f"{name} = 0")
    except tomllib.TOMLDecodeError:
        return []
    keys = []
    while isinstance(nested, dict) and nested:
        key, nested = next(iter(nested.items()))
        keys.append(key)
    return keys


def _with_value(document: Document, keys: list[str], value: Any) -> Document:
    changed = table = deepcopy(document)
    for key in keys[:-1]:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            raise ShiftlineError(f"--set {'.'.join(keys)}: `{key}` is not a table, so it has no keys.")
    if value is not None:
        table[keys[-1]] = value
    elif table.pop(keys[-1], None) is None and not _has_default(keys):
        others = suggest(keys[-1], table) if table else ""
        raise ShiftlineError(f"--set {'.'.join(keys)}= removes a key, but that one is not proposed. {others}".strip())
    return changed


def _has_default(keys: list[str]) -> bool:
    """Whether the config has this setting even when the file leaves it out."""
    table = Config.model_fields.get(keys[0])
    fields = getattr(table and table.annotation, "model_fields", {})
    return len(keys) == 2 and keys[1] in fields


def _error_in(document: Document) -> ValidationError | None:
    """The config's validation error, if any. A missing check or model is allowed, since they can be added later."""
    complete = deepcopy(document)
    complete["checks"] = complete.get("checks") or {"tests": "true"}
    models = complete.get("models")
    if isinstance(models, dict) and isinstance(models.get("default"), dict) and models["default"].get("name") == "":
        models["default"]["name"] = "later"
    try:
        Config.model_validate(complete)
    except ValidationError as error:
        return error
    return None


def drop_checks(root: Path, names: list[str]) -> None:
    """Remove checks from a vault's config, and leave the rest of the file as it is."""
    import tomlkit

    checks = load_config(root).checks
    for name in names:
        if name not in checks:
            raise ShiftlineError(f"There is no check `{name}`. {suggest(name, checks)}")
    if set(names) == set(checks):
        raise ShiftlineError(f"A vault needs at least one check. Change its command under [checks] in {CONFIG_NAME}.")
    path = root / CONFIG_NAME
    document: Any = tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
    for name in set(names):
        del document["checks"][name]
    replace_file(path, tomlkit.dumps(document).encode())
