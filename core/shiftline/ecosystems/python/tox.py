"""Turns a call of tox into the installs and commands of the environments that it runs."""

import configparser
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from shiftline.ecosystems.common.product_files import ProductFiles, items, strings, table
from shiftline.shell.calls import UNKNOWN, Call, parse, quoted, split, values
from shiftline.shell.paths import join

_INTERPRETER = re.compile(r"(py|pypy)?[\d.]*t?")
_NOT_A_CHECK = re.compile(r"docs?\b|release|publish|deploy|upload|update|bench|clean|report|fix|^dev$")
_PACKAGING = re.compile(r"sphinx.*|mkdocs|check-manifest|twine|build|coverage")
_SUBSTITUTIONS = {"envpython": "python", "toxinidir": ".", "toxroot": ".", "/": "/", "packages": ""}

Settings = dict[str, list[str]]


def tox_calls(files: ProductFiles, call: Call) -> list[Call]:
    if "--notest" in call.args:
        return []
    listed, sections = _from_toml(files, call.folder) or _from_ini(files, call.folder)
    chosen = values(call.args, "-e") or values([f"-e={call.env.get('TOXENV', '')}"], "-e")
    names = [name for group in chosen for name in group.split(",")] or ["py", *listed]
    found: list[Call] = []
    for name in dict.fromkeys(_plain(name, sections) for name in names if not _NOT_A_CHECK.search(name)):
        settings = sections.get("", {}) | sections.get(name, {})
        found += _environment(name, settings, replace(call, launcher=()))
    return found


def _plain(name: str, sections: dict[str, Settings]) -> str:
    """`name`, or "py" for an environment that only picks an interpreter."""
    return "py" if name not in sections and _INTERPRETER.fullmatch(name) else name


def _environment(name: str, settings: Settings, call: Call) -> Iterator[Call]:
    def lines(key: str) -> list[str]:
        return [_substituted(line) for line in _for_factors(settings.get(key, []), name)]

    install = [word for line in lines("deps") for word in _requirement(line)]
    if extras := ",".join(lines("extras")).replace(" ", ""):
        install += ["-e", f".[{extras}]"]
    install += [word for line in lines("dependencygroups") for group in line.split(",") for word in ("--group", group)]
    pairs = (line.partition("=") for line in lines("setenv"))
    env = {key.strip(): value.strip() for key, equals, value in pairs if equals}
    folder = join(call.folder, next(iter(lines("changedir")), ""))
    context = replace(call, env={**call.env, **env}, folder=folder)
    commands = [command for line in lines("commands") if not line.startswith("-") for command in parse(line, context)]
    if not all(_PACKAGING.fullmatch(command.program) for command in commands):
        yield replace(call, words=("pip", "install", *(word.strip() for word in install)))
    yield from commands


def _requirement(line: str) -> list[str]:
    line = line.partition(" #")[0]
    return split(re.sub(r"^-([rce])\s*", r"-\1 ", line)) if line.startswith("-") else [line]


def _for_factors(lines: list[str], name: str) -> Iterator[str]:
    """Keep the lines that have no condition, such as `lint: ruff`, or whose condition this environment meets."""
    factors = set(name.split("-"))
    for line in lines:
        conditional = re.fullmatch(r"([\w!.,{}-]+):\s+(.*)", line)
        if not conditional:
            yield line
        elif any(
            all((factor.lstrip("!") in factors) != factor.startswith("!") for factor in choice.split("-"))
            for choice in _expanded(conditional[1])
        ):
            yield conditional[2]


def _expanded(text: str) -> list[str]:
    """Expand a list of environments: `py{311,312},lint` gives three names."""
    names = []
    for name in re.findall(r"(?:\{[^{}]*\}|[^,\s{}])+", text):
        if group := re.search(r"\{([^{}]*)\}", name):
            choices = (name.replace(group[0], choice.strip(), 1) for choice in group[1].split(","))
            names += _expanded(",".join(choices))
        else:
            names.append(name)
    return names


def _substituted(line: str) -> str:
    def value_of(match: re.Match[str]) -> str:
        name, _, rest = match[1].partition(":")
        if name == "posargs":
            return rest
        if name == "env":
            return rest.partition(":")[2]
        return "" if name == "tty" else _SUBSTITUTIONS.get(name.replace("_", ""), "\0")

    count = 1
    while count:
        line, count = re.subn(r"\{([^{}]*)\}", value_of, line)
    return line.replace("\0", UNKNOWN)


def _from_ini(files: ProductFiles, folder: str) -> tuple[list[str], dict[str, Settings]]:
    path = join(folder, "tox.ini") if join(folder, "tox.ini") in files else join(folder, "setup.cfg")
    embedded = table(files.toml(join(folder, "pyproject.toml")), "tool", "tox").get("legacy_tox_ini")
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(str(embedded or files.text(path)))
    except configparser.Error as error:
        files.report(path, "INI", error)
        return [], {}

    def lines(value: str) -> list[str]:
        value = re.sub(r"\{\[(.+?)\](\w+)\}", lambda match: parser.get(match[1], match[2], fallback=""), value)
        return [line.strip() for line in value.replace("\\\n", " ").splitlines() if line.strip()]

    sections: dict[str, Settings] = {}
    listed: list[str] = []
    for title in parser.sections():
        settings = {key.replace("_", ""): lines(value) for key, value in parser[title].items()}
        if title in ("tox", "tox:tox"):
            listed = _expanded(",".join(settings.get("envlist", [])))
        elif title.startswith("testenv"):
            sections |= dict.fromkeys(_expanded(title.partition(":")[2]) or [""], settings)
    return listed, sections


def _from_toml(files: ProductFiles, folder: str) -> tuple[list[str], dict[str, Settings]] | None:
    config = files.toml(join(folder, "tox.toml")) or table(files.toml(join(folder, "pyproject.toml")), "tool", "tox")
    if join(folder, "tox.ini") in files or not {"env", "env_run_base"} & set(config):
        return None
    sections = {"": table(config, "env_run_base"), **table(config, "env")}
    return strings(config.get("env_list")), {name: _toml_settings(table(own)) for name, own in sections.items()}


def _toml_settings(section: dict[str, Any]) -> Settings:
    settings = {key.replace("_", ""): strings(value) for key, value in section.items()}
    if "set_env" in section:
        settings["setenv"] = [f"{name}={value}" for name, value in table(section, "set_env").items()]
    if "commands" in section:
        settings["commands"] = [quoted(_toml_words(command)) for command in items(section["commands"])]
    return settings


def _toml_words(command: Any) -> Iterator[str]:
    for word in items(command):
        if isinstance(word, str) and word.startswith("{posargs"):
            yield from split(_substituted(word))
        else:
            yield from [word] if isinstance(word, str) else strings(table(word).get("default"))
