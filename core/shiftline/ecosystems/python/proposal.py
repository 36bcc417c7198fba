"""Python's checks. Whichever installer is used, they run from `.venv`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from shiftline.ecosystems.common.effects import side_effect
from shiftline.ecosystems.common.product_files import table
from shiftline.ecosystems.common.project import HOST, Kind, Project, Site, within
from shiftline.ecosystems.python import TEST_FILE
from shiftline.ecosystems.python.install import REQUIREMENTS, add_install
from shiftline.shell.calls import Call, quoted, without

_PYTHON = ".venv/bin/python"
_TOOLS: dict[str, Kind] = {
    "ruff": "lint", "flake8": "lint", "pylint": "lint", "black": "format", "isort": "format", "mypy": "types",
    "ty": "types", "basedpyright": "types", "pyrefly": "types",
}  # fmt: skip
_PYTEST_FLAGS = r"-[vq]+|--verbose|--quiet|--no-cov\S*|--cov-(append|branch)|-r\w+|-s|--codspeed"
_PYTEST_OPTIONS = r"--cov\S*|--junit\S*|--basetemp|--tb|--colou?r|--durations\S*|-n|--numprocesses|--dist|--html"


def plan(project: Project) -> None:
    needed: list[str] = []
    for call in project.calls:
        needed += _from_ci(project, call)
    if not project.checks_for("tests"):
        if not project.checks:
            needed += _linters_from_manifests(project)
        needed += _tests_from_manifests(project)
    if project.has("manage.py"):
        # Tests pass on a model whose migration is missing, and two branches may each add the next one.
        project.add_check("migrations", f"{_PYTHON} manage.py makemigrations --check --dry-run")
    if not add_install(project, list(dict.fromkeys(needed))):
        project.checks = [replace(one, command=one.command.replace(_PYTHON, "python3")) for one in project.checks]
    _add_generators(project)
    project.tests += ["**/test_*.py", "**/*_test.py", "**/tests.py", "**/conftest.py"]


def sites(project: Project) -> Iterator[Site]:
    if project.has("manage.py") and project.matching(r"(.*/)?urls\.py"):
        manage = f"{_PYTHON if project.setup else 'python3'} manage.py"
        start = f"{manage} migrate --noinput && {manage} runserver {HOST}:8000 --noreload"
        yield Site(within(project.folder, start), 8000)


def _from_ci(project: Project, call: Call) -> list[str]:
    """Add the check that a call stands for. Returns the packages that it needs."""
    words = call.args if re.fullmatch(r"python[\d.]*", call.program) else call.words
    script = next((word for word in words if not word.startswith("-")), "")
    if call.program in ("pytest", "py.test"):
        args = without(call.args, _PYTEST_FLAGS, _PYTEST_OPTIONS)
        if reason := side_effect(call):
            project.leave_out(call, f"it {reason}")
        else:
            project.add_check("tests", _with_scripts(project, quoted([_PYTHON, "-m", "pytest", "-q", *args])), call)
        return ["pytest"]
    if call.program == "unittest" or (call.program in ("django", "django-admin") and call.subcommand == "test"):
        module = call.program.removesuffix("-admin")
        project.add_check("tests", quoted([_PYTHON, "-m", module, *without(call.args, "-v|--verbose")]), call)
    elif script.endswith("manage.py") and "test" in words:
        args = without(words[words.index("test") + 1 :], "--no-?input")
        project.add_check("tests", quoted([_PYTHON, script.removeprefix("./"), "test", "--noinput", *args]), call)
    elif re.fullmatch(r"(.*/)?(run_?)?tests?\w*\.py", script) and project.has(script):
        project.add_check("tests", quoted([_PYTHON, *without(words)]), call)
    elif call.program in _TOOLS:
        return _linter(project, call)
    elif call.program == "pyright":
        project.leave_out(call, "it downloads its own program, and checks have no network")
    return []


def _with_scripts(project: Project, command: str) -> str:
    """`command` with `.venv/bin` on its PATH if the product has scripts, which its tests may start by name."""
    pyproject = project.files.toml(project.at("pyproject.toml"))
    has_scripts = table(pyproject, "project", "scripts") or table(pyproject, "tool", "poetry", "scripts")
    if has_scripts or "console_scripts" in project.text("setup.py", "setup.cfg"):
        return f'PATH="$PWD/.venv/bin:$PATH" {command}'
    return command


def _linter(project: Project, call: Call) -> list[str]:
    """Add a linter or formatter in the form that changes no file."""
    tool, kind = call.program, _TOOLS[call.program]
    flags = r"--(fix|fix-only|unsafe-fixes|show-fixes|exit-non-zero-on-fix|install-types|non-interactive|diff)"
    args = without(call.args, flags, r"--output-format|--cache-dir|--junit-xml|--python-version|--platform")
    if {"--version", "--exit-zero"} & set(args):
        project.understood.append(call)
        return []
    if tool == "ruff":
        subcommand = "format" if call.subcommand == "format" else "check"
        kind = "format" if subcommand == "format" else "lint"
        rest = [word for word in args if word not in (subcommand, "--check", "--no-fix", ".")]
        args = [subcommand, "--check" if subcommand == "format" else "--no-fix", *rest]
    elif kind == "format":
        args = ["--check", *(word for word in args if word not in ("--check", "--check-only", "-c"))]
    if tool == "flake8" and not any(word.startswith("--extend-exclude") for word in args):
        args.append("--extend-exclude=.venv")
    project.add_check(kind, quoted([f".venv/bin/{tool}", *args]), call)
    return [tool]


def _linters_from_manifests(project: Project) -> list[str]:
    tools = table(project.files.toml(project.at("pyproject.toml")), "tool")
    needed = []
    if "ruff" in tools or project.has("ruff.toml", ".ruff.toml"):
        project.add_check("lint", ".venv/bin/ruff check --no-fix")
        needed.append("ruff")
    elif project.has(".flake8") or "[flake8]" in project.text("setup.cfg", "tox.ini"):
        project.unknown.append("flake8 is not a check, because no CI step shows its version and plugins.")
    settings = project.text("mypy.ini", ".mypy.ini", "setup.cfg")
    if "mypy" in tools or "[mypy]" in settings:
        targets = {"files", "packages", "modules"} & {*table(tools, "mypy"), *re.findall(r"(?m)^(\w+)\s*=", settings)}
        folder = "src" if project.matching(r"src/.*\.py") else "."
        project.add_check("types", ".venv/bin/mypy" if targets else f".venv/bin/mypy {folder}")
        needed.append("mypy")
    return needed


def _tests_from_manifests(project: Project) -> list[str]:
    tests = project.matching(TEST_FILE)
    manifests = ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini", *project.matching(REQUIREMENTS)]
    declared = project.text(*manifests)
    sample = project.text(*tests[:10])
    if project.has("manage.py") and "pytest-django" not in declared:
        project.add_check("tests", f"{_PYTHON} manage.py test --noinput")
    elif "unittest" in sample and "pytest" not in declared + sample:
        is_loose = tests[0].startswith("tests/") and not project.has("tests/__init__.py")
        project.add_check("tests", f"{_PYTHON} -m unittest{' discover -s tests' if is_loose else ''}")
    elif tests or project.is_alone:
        project.add_check("tests", _with_scripts(project, f"{_PYTHON} -m pytest -q"))
        return ["pytest"]
    return []


def _add_generators(project: Project) -> None:
    for call in project.calls if project.ignores_generated_code() else ():
        if call.program in ("grpc_tools.protoc", "protoc") and "$" not in str(call):
            start = [_PYTHON, "-m"] if call.program == "grpc_tools.protoc" else []
            project.add_generator(quoted([*start, *call.words]))
            project.understood.append(call)
