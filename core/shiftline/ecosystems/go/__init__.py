"""Go modules and workspaces."""

import re
import shlex

from shiftline.ecosystems.common.packages import PackageManager
from shiftline.ecosystems.go.risks import RISKS
from shiftline.ecosystems.protocol import (
    Code,
    Discovery,
    Downloads,
    Ecosystem,
    FileNames,
    LockFormat,
    Packages,
    Runtime,
    Suites,
    lazy,
)


def _lock(before: str, after: str) -> str:
    """The command that locks only the changed modules. Without their names, `go get` would upgrade every module."""
    pattern = r"(?m)^\s*(?:require\s+)?(\w[\w./~-]*)\s+(v\d[\w.+-]*)\s*(?://.*)?$"
    old, new = (dict.fromkeys(map("@".join, re.findall(pattern, text))) for text in (before, after))
    changed = [module for module in new if module not in old]
    return f"go get {shlex.join(changed)}" if changed else "go mod download"


ECOSYSTEM = Ecosystem(
    "go",
    files=FileNames(
        manifests=("go.mod",),
        locks=("go.sum", "go.work.sum"),
        install_settings=("go.work",),
        check_settings=(".golangci.*",),
        generated=("*.pb.go",),
    ),
    discovery=Discovery(
        marker=r"go\.mod|go\.work",
        plan=lazy(__name__, "proposal.plan"),
        actions={"golangci/golangci-lint-action": "golangci-lint run {args}"},
        tools=("gofmt",),
        homes={"go": "go env GOROOT"},
    ),
    packages=Packages(
        runtime="go",
        programs=("go",),
        unpacks="go mod download",
        managers=(
            PackageManager(
                ("go.mod",),
                "go get",
                "",
                "go.mod",
                _lock,
                creates="go.sum",
                names=r"[a-z0-9][\w.-]*(/\w[\w.~-]*)+",
                without_code="export GOTOOLCHAIN=local",
            ),
        ),
        locks=(
            LockFormat(("go.mod",), lazy(__name__, "locks.read_modules"), lazy(__name__, "registry.registry")),
            LockFormat(("go.sum", "go.work.sum"), lazy(__name__, "locks.read_sums")),
        ),
        downloads=Downloads(
            variables="go(proxy|private|sumdb|nosumdb|flags)",
            home_files=(".config/go/env",),
            offline="export GOPROXY=off",
            missing="GOPROXY=off",
        ),
        failures={"wrong toolchain": "requires go >="},
    ),
    suites=Suites(
        files=("*_test.go", "testdata/"),
        attach=lazy(__name__, "runners.attach"),
        read_output=lazy(__name__, "runners.read_output"),
        by_name=True,
        was_narrowed=lazy(__name__, "runners.was_narrowed"),
        summaries={"go test": r"^--- PASS: "},
        none_ran=r"\[no test files\]|\[no tests to run\]",
        estimate=lazy(__name__, "runners.count_packages"),
    ),
    code=Code(
        suffixes=(".go",),
        syntax=lazy(__name__, "syntax.syntax"),
        skips=r"\bt\.[Ss]kip|^//go:build ignore",
        linters=r"\bvet\b",
        silences_line=r"//\s*nolint",
    ),
    runtime=Runtime(
        "go",
        "go",
        usual="1.26",
        programs=("gofmt",),
        print_version="version",
        compiles=True,
        # This build would otherwise look for a compiler under the name that it was built with.
        env={"GOTOOLCHAIN": "local", "CC": "cc", "CXX": "c++"},
        version_files=(".go-version",),
        aliases=("golang",),
        actions={"actions/setup-go": "go-version"},
        ranges=dict.fromkeys(("go.work", "go.mod"), r"(?s)\A(?:.*^toolchain go|.*?^go )(\d+\.\d+)"),
        names_a_minimum=True,
    ),
    risks=RISKS,
)
