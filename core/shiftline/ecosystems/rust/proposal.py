"""Proposes set-up and checks for Cargo packages and workspaces."""

import re

from shiftline.ecosystems.common.project import Kind, Project
from shiftline.shell.calls import Call, quoted, without

_KINDS: dict[str, Kind] = {"test": "tests", "nextest": "tests", "clippy": "lint", "fmt": "format"}
_FLAGS = r"-v+|--verbose|-q|--quiet|--locked|--frozen|--offline|--fix|--allow-dirty|--release|--check|--nocapture"
_PARTIAL = r"--(doc|no-run|lib|bins?|tests?|examples?|benches|package|manifest-path)|-p"


def plan(project: Project) -> None:
    project.tools.append("cargo")
    project.add_setup("cargo fetch")
    is_workspace = "workspace" in project.files.toml(project.at("Cargo.toml"))
    calls = [call for call in project.calls if call.program in ("cargo", "cross")]
    # Building is part of testing, so it needs no check of its own.
    project.understood += [call for call in calls if call.subcommand in ("build", "check", "fetch")]
    for call in calls:
        if call.subcommand in _KINDS and not re.search(r"\+nightly|-Z|--target[ =][^$]", str(call)):
            _from_ci(project, call, is_workspace)
    if not project.checks_for("tests"):
        project.add_check("tests", f"cargo test --offline{' --workspace' if is_workspace else ''}")
    project.tests.append("**/tests/**")


def _from_ci(project: Project, call: Call, is_workspace: bool) -> None:
    kind = _KINDS[call.subcommand]
    args = without(call.args[call.args.index(call.subcommand) + 1 :], _FLAGS, "--target|--color|--message-format")
    if call.subcommand == "nextest":
        args = without(args[1:], valued="--profile|-P|--partition|--retries")
    if kind == "format":
        project.add_check(kind, "cargo fmt --all --check", call)
        return
    if kind == "tests" and any(re.fullmatch(_PARTIAL, word.partition("=")[0]) for word in args):
        # CI tests a part at a time. One run of everything covers those parts.
        args = [word for word in args if word == "--all-features"]
    args = [word for word in args if word not in ("--all", "--workspace")]
    if is_workspace and not {"-p", "--package"} & set(args):
        args.insert(0, "--workspace")
    project.add_check(kind, quoted(["cargo", "test" if kind == "tests" else "clippy", "--offline", *args]), call)
