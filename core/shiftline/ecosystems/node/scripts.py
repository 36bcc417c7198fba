"""Follows a package script, through other scripts and workspaces, to the tools that it runs."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from shiftline.ecosystems.common.product_files import ProductFiles, strings, table
from shiftline.ecosystems.common.project import Project
from shiftline.ecosystems.node import MANAGERS
from shiftline.log import ignoring
from shiftline.shell.calls import Call, parse, unwrap, values, without
from shiftline.shell.paths import join

_FOLDER_OPTIONS = ("--prefix", "--cwd", "-C", "--dir")
_ACROSS_WORKSPACES = ("turbo", "lerna", "nx", "wsrun")
_SEVERAL_SCRIPTS = ("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently")
_WORKSPACE_WORDS = r"-r|--recursive|-F|--filter|-w|-ws|--workspaces?|workspaces?"
_VALUED = r"-F|--filter|-w|--workspace|--prefix|--cwd|-C|--dir|--exclude|--include|--from"
_INSTALLS_GIT_HOOKS = re.compile(r"(husky|lefthook|simple-git-hooks)( install)?")


class Scripts:
    """The scripts of a project's package and of its workspaces."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.own = self.of(project.folder)
        self.members = members_of(project.files, project.folder)

    def of(self, folder: str) -> dict[str, str]:
        scripts = table(self._project.files.json(join(folder, "package.json")), "scripts")
        return {name: body for name, body in scripts.items() if isinstance(body, str)}

    def named_by(self, call: Call) -> list[tuple[str, str]]:
        """The scripts that a command starts, each as its folder and name."""
        if call.program in MANAGERS:
            everywhere = any(re.fullmatch(_WORKSPACE_WORDS, word.partition("=")[0]) for word in call.args)
            folder = join(call.folder, next(iter(values(call.args, *_FOLDER_OPTIONS)), ""))
            patterns = [_script_name(call)]
        elif call.program in (*_ACROSS_WORKSPACES, *_SEVERAL_SCRIPTS):
            everywhere, folder = call.program in _ACROSS_WORKSPACES, call.folder
            words = [*call.operands, *values(call.args, "--target", "--targets")]
            patterns = [re.sub(r"^(npm|pnpm|yarn)(:| run | )", "", name) for word in words for name in word.split(",")]
        else:
            return []
        folders = (self.members or [folder]) if everywhere else [folder]
        return [
            (place, name)
            for pattern in patterns
            for place in folders
            for name in self.of(place)
            if fnmatchcase(name, pattern) or (pattern[:1] == "/" and name.startswith(pattern.strip("/^.*$")))
        ]

    def tools(self, call: Call, seen: set[tuple[str, str]] | None = None) -> Iterator[Call]:
        """Every command that this one comes down to, with those of `pre` and `post` scripts."""
        seen = set() if seen is None else seen
        named = self.named_by(call)
        if not named:
            yield from self._project.follow(_without_manager(call))
        for folder, name in named:
            scripts = self.of(folder)
            for step in (f"pre{name}", name, f"post{name}"):
                if step in scripts and (folder, step) not in seen:
                    seen.add((folder, step))
                    commands = parse(scripts[step], Call(folder=folder, source=call.source, job=call.job))
                    if commands and step == name and call.program in MANAGERS and name in call.args:
                        passed = [word for word in call.args[call.args.index(name) + 1 :] if word != "--"]
                        commands[-1] = replace(commands[-1], words=(*commands[-1].words, *without(passed, "", _VALUED)))
                    for command in commands:
                        yield from self.tools(command, seen)


def _script_name(call: Call) -> str:
    words = [word for word in without(call.args, valued=_VALUED) if not word.startswith("-")]
    if words[:1] == ["workspace"]:
        words = words[2:]
    name = next((word for word in words if word not in ("run", "run-script", "workspaces", "foreach")), "")
    is_built_in = name in ("install", "ci", "publish", "pack", "version") and "run" not in words
    return "" if is_built_in else {"t": "test", "install-test": "test"}.get(name, name)


def _without_manager(call: Call) -> Call:
    """Strip the manager from `yarn tsc` or `pnpm tsc`, which run a package's program if no script has that name."""
    words = call.args[1:] if call.args[:1] == ("run",) else call.args
    if call.program in ("yarn", "pnpm") and words and not re.match(r"-|(install|add|version|remove)$", words[0]):
        inner = unwrap(replace(call, words=words))
        # In `yarn run env` or `yarn c8`, the launcher has nothing to start.
        return inner if inner.words else call
    return call


def members_of(files: ProductFiles, folder: str) -> list[str]:
    """The folders of the workspaces that the package in `folder` declares."""
    declared = files.json(join(folder, "package.json")).get("workspaces")
    patterns = strings(table(declared).get("packages", declared))
    patterns += strings(files.yaml(join(folder, "pnpm-workspace.yaml")).get("packages"))
    packages = [posixpath.dirname(path) for path in files.matching(r".+/package\.json", folder)] if patterns else []
    return [
        join(folder, package)
        for package in packages
        if any(fnmatchcase(package, join("", pattern)) for pattern in patterns)
        and not any(fnmatchcase(package, pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    ]


def is_member(files: ProductFiles, folder: str, below: str) -> bool:
    return below in members_of(files, folder)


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
