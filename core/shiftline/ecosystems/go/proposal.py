"""Proposes set-up and checks for Go modules and workspaces."""

import re
import shutil

from shiftline.ecosystems.common.project import Kind, Project
from shiftline.shell.calls import Call, quoted, without

_KINDS: dict[str, Kind] = {"test": "tests", "vet": "lint", "build": "build"}
_REPORTING = r"-?-(cover(profile|mode|pkg)|o|cpuprofile|memprofile)"


def plan(project: Project) -> None:
    project.tools.append("go")
    project.add_setup("go mod download")
    if project.ignores_generated_code():
        for call in (call for call in project.calls if call.words[:2] == ("go", "generate")):
            project.add_generator(quoted(without(call.words)))
            project.understood.append(call)
    for call in project.calls:
        _from_ci(project, call)
    if not project.checks_for("tests"):
        if not project.checks:
            project.add_check("lint", f"go vet {_packages(project)}")
        project.add_check("tests", f"go test {_packages(project)}")
    project.tests += ["**/*_test.go", "**/testdata/**"]


def _packages(project: Project) -> str:
    """The package patterns for all modules. At the root of a workspace, `./...` leaves out the other modules."""
    used = re.findall(r"(?m)^\s*(?:use\s+)?(\.[\w./-]*)\s*$", project.text("go.work"))
    return " ".join(f"{folder.rstrip('/')}/..." for folder in used) or "./..."


def _from_ci(project: Project, call: Call) -> None:
    if call.program == "gotestsum":
        passed = call.args[call.args.index("--") + 1 :] if "--" in call.args else ("./...",)
        _add(project, "test", passed, call)
    elif call.program == "go" and call.subcommand in _KINDS:
        _add(project, call.subcommand, call.args[1:], call)
    elif call.program == "gofmt" or call.words[:2] == ("go", "fmt"):
        project.add_check("format", "! gofmt -l . | grep .", call)
    elif call.program in ("golangci-lint", "staticcheck"):
        if shutil.which(call.program):
            project.add_check("lint", quoted([call.program, *without(call.args, "--fix")]), call)
        else:
            project.leave_out(call, f"{call.program} is not installed here")


def _add(project: Project, subcommand: str, given: tuple[str, ...], call: Call) -> None:
    if {"GOOS", "GOARCH"} & set(call.env) or any(re.match(r"-?-(bench|fuzz|update|c$)", word) for word in given):
        return
    args = without(given, r"-v|-json|-cover|-x", _REPORTING)
    if any("$" in word for word in given) and not any(word.startswith(".") for word in args):
        args = [*without(given[:-1], r"-v|-json|-cover|-x", _REPORTING), "./..."]
    if subcommand == "build":
        args = ["-o", "/dev/null", *args]
    project.add_check(_KINDS[subcommand], quoted(["go", subcommand, *args]), call)
