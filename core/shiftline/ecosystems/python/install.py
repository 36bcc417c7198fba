"""Python's set-up with uv, Poetry, Pipenv or pip. Each fills `.venv`, with the product installed as editable."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from shiftline.ecosystems.common.product_files import items, strings, table
from shiftline.ecosystems.common.project import Project
from shiftline.shell.calls import Call, values, without

REQUIREMENTS = r"(tests?/)?((dev|tests?)[-_])?requirements([-_/.](base|dev|tests?|testing))?\.txt"
_TEST_GROUPS = ("test", "tests", "testing", "dev")
# CI installs these to run, package or report on the checks. The checks themselves do not need them.
_CI_TOOLS = re.compile(r"pip|wheel|tox.*|nox|uv|poetry.*|pipenv|pdm|hatch|pre-commit.*|build|twine|codecov|coveralls")
_PIP_OPTIONS = r"-[ifpt]|--((extra-)?index-url|find-links|python|target|upgrade-strategy|no-binary|only-binary)"


def add_install(project: Project, needed: list[str]) -> bool:
    """Add the install step, with the `needed` packages that the checks run. False if there is nothing to install."""
    pyproject = project.files.toml(project.at("pyproject.toml"))
    lock = project.files.nearest(project.folder, "uv.lock")
    uses_uv = any(call.launcher[:2] == ("uv", "run") or call.words[:2] == ("uv", "sync") for call in project.calls)
    is_member = lock and "[tool.uv.workspace]" in project.files.text(lock.replace("uv.lock", "pyproject.toml"))
    if "project" in pyproject and (uses_uv or project.has("uv.lock") or is_member):
        _uv(project, pyproject, needed, lock)
    elif project.has("poetry.lock") or table(pyproject, "tool", "poetry"):
        _poetry(project, pyproject, needed)
    elif project.has("Pipfile"):
        _pipenv(project, needed)
    else:
        return _pip(project, pyproject, needed)
    return True


def _installer(project: Project, name: str) -> tuple[str, str]:
    """The command that fetches an installer if this machine lacks it, and then the word that starts it."""
    if project.host_tool(name):
        return "", name
    project.tools.append("python3")
    return f"tool=$(mktemp -d) && python3 -m venv $tool && $tool/bin/pip install -q {name} && ", f"$tool/bin/{name}"


def _uv(project: Project, pyproject: dict[str, Any], needed: list[str], lock: str | None) -> None:
    fetch, uv = _installer(project, "uv")
    said = [word for call in project.calls for word in (*call.launcher, *(call.args if _installs(call) else ()))]
    defined = table(pyproject, "dependency-groups")
    wanted = [*values(said, "--group", "--only-group"), *_groups_holding(defined, needed)]
    groups = [name for name in dict.fromkeys(wanted) if name in defined and not re.search("doc|tox|pre-commit", name)]
    conflicts = "conflicts" in table(pyproject, "tool", "uv")
    words = ["sync", *(["--frozen"] if lock else []), *([] if conflicts else ["--all-extras"])]
    if "--all-groups" in said and not conflicts:
        words.append("--all-groups")
    else:
        words += [word for name in (groups[:1] if conflicts else groups) for word in ("--group", name)]
    if "workspace" in table(pyproject, "tool", "uv"):
        words.append("--all-packages")
    where = 'UV_PROJECT_ENVIRONMENT="$PWD/.venv" ' if lock and not project.has("uv.lock") else ""
    command = f"{fetch}{where}{uv} {shlex.join(words)}"
    if missing := _undeclared(project, needed, project.files.text(lock or "")):
        command += f" && {uv} pip install -q {shlex.join(missing)}"
    project.add_setup(command)


def _poetry(project: Project, pyproject: dict[str, Any], needed: list[str]) -> None:
    fetch, poetry = _installer(project, "poetry")
    said = [word for call in project.calls if call.program == "poetry" for word in call.args]
    named = {name for value in values(said, "--with", "--only") for name in value.split(",")}
    optional = [
        name
        for name, group in table(pyproject, "tool", "poetry", "group").items()
        if table(group).get("optional") and (name in named or set(needed) & set(table(group, "dependencies")))
    ]
    words = ["install", "--no-interaction", "--all-extras", *(["--with", ",".join(optional)] if optional else [])]
    command = f"{fetch}python3 -m venv .venv && POETRY_VIRTUALENVS_IN_PROJECT=true {poetry} {shlex.join(words)}"
    project.add_setup(command + _then_pip(_undeclared(project, needed, project.text("poetry.lock"))))


def _pipenv(project: Project, needed: list[str]) -> None:
    fetch, pipenv = _installer(project, "pipenv")
    command = f"{fetch}PIPENV_VENV_IN_PROJECT=1 {pipenv} {'sync' if project.has('Pipfile.lock') else 'install'} --dev"
    project.add_setup(command + _then_pip([name for name in needed if name not in project.text("Pipfile")]))


def _then_pip(packages: list[str]) -> str:
    return f" && .venv/bin/python -m pip install -q {shlex.join(packages)}" if packages else ""


def _undeclared(project: Project, needed: list[str], lock: str) -> list[str]:
    """The needed packages that the installer will not bring, at the version that CI names if it names one."""
    pinned = {_name(words[0]): words[0] for words in _installed_by_ci(project) if len(words) == 1}
    declared = lock or project.text("pyproject.toml")
    pattern = r'(?m)^name = "{0}"' if lock else r"""(?m)["']{0}\s*["'<>=~\[]|^{0}\s*="""
    return [pinned.get(name, name) for name in needed if not re.search(pattern.format(name), declared)]


def _pip(project: Project, pyproject: dict[str, Any], needed: list[str]) -> bool:
    wanted = list(_installed_by_ci(project))
    extras = [name for words in wanted if words[0] == "." for name in words[1:]]
    wanted = [words for words in wanted if words[0] != "."]
    if not extras and all(len(words) == 1 for words in wanted):
        optional = table(pyproject, "project", "optional-dependencies")
        extras = _test_group(optional) + _groups_holding(optional, needed) or _setup_py_extra(project)
        groups = table(pyproject, "dependency-groups")
        chosen = ([] if extras else _test_group(groups)) + _groups_holding(groups, needed)
        wanted += [("--group", name) for name in chosen]
        wanted += [("-r", path) for path in project.matching(REQUIREMENTS)]
    # Two environments of CI may ask for different versions of one package. The first is kept.
    first: dict[object, tuple[str, ...]] = {}
    for words in [*wanted, *((name,) for name in needed)]:
        first.setdefault(_name(words[0]) if len(words) == 1 else words, words)
    arguments = [word for words in first.values() for word in words]
    if project.has("setup.py") or {"project", "build-system"} & set(pyproject):
        arguments = ["-e", f".[{','.join(dict.fromkeys(extras))}]" if extras else ".", *arguments]
    project.tools.append("python3")
    if arguments:
        upgrade = " && .venv/bin/pip install -q --upgrade pip" if "--group" in arguments else ""
        project.add_setup(f"python3 -m venv .venv{upgrade} && .venv/bin/pip install -q {shlex.join(arguments)}")
    return bool(arguments)


def _installs(call: Call) -> bool:
    return bool(re.match(r"(pip3?|uv pip) install|uv sync", f"{call.program} {' '.join(call.operands)}"))


def _installed_by_ci(project: Project) -> Iterator[tuple[str, ...]]:
    """Each thing that CI gives to pip: an option with its value, a package, or `.` with the product's extras."""
    for call in project.calls:
        if not _installs(call) or "install" not in call.args:
            continue
        words = without(call.args[call.args.index("install") + 1 :], valued=_PIP_OPTIONS)
        while words:
            word = words.pop(0)
            if word in ("-r", "--requirement", "-c", "--constraint", "--group") and words:
                value = words.pop(0).removeprefix("./")
                if word == "--group" or (project.has(value) and "doc" not in value):
                    yield word, value
            elif own := re.fullmatch(r"(?:-e\s*)?\./?(?:\[(.*)\])?", word):
                yield ".", *filter(None, (own[1] or "").replace(" ", "").split(","))
            elif re.match(r"[A-Za-z][\w.-]*\s*($|[\[<>=!~;])", word) and not _CI_TOOLS.fullmatch(_name(word)):
                yield (word,)


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def _test_group(groups: dict[str, Any]) -> list[str]:
    return [name for name in _TEST_GROUPS if name in groups][:1]


def _groups_holding(groups: dict[str, Any], packages: list[str]) -> list[str]:
    """For each package, the smallest group that lists it."""
    by_size = sorted(groups, key=lambda name: len(items(groups[name])))
    holders = ([name for name in by_size if package in map(_name, strings(groups[name]))] for package in packages)
    return [names[0] for names in holders if names]


def _setup_py_extra(project: Project) -> list[str]:
    extras = project.text("setup.py", "setup.cfg").partition("extras_require")[2]
    return [name for name in _TEST_GROUPS if re.search(rf"""(?m)["']{name}["']\s*:|^{name}\s*=""", extras)][:1]
