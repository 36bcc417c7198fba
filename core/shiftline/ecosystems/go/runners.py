"""Makes `go test` name each result, narrows it, and reads what it prints."""

import re

from shiftline.ecosystems.common.test_reports import Count, NamedTest, Reporting, state_of

_RESULT = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+)")
_PACKAGE = re.compile(r"(?:ok  |FAIL)\t(\S+)")
_RAN_NO_TEST = ("[no tests to run]", "warning: no tests to run", "[build failed]")


def attach(run: Reporting) -> None:
    names = _selected_names(run)
    run.add_options("GOFLAGS", f"-v -run=^({'|'.join(names)})$" if names else "-v")


def was_narrowed(run: Reporting, output: str) -> bool:
    return bool(_selected_names(run)) and "\n=== RUN " in f"\n{output}"


def _selected_names(run: Reporting) -> list[str]:
    """The selected tests' names, or [] unless all are known, since Go can select by name only."""
    names = [names for path, names in run.selected.items() if path.endswith("_test.go")]
    return [name for own in names for name in own] if all(names) else []


def read_output(output: str) -> list[NamedTest] | None:
    tests: list[NamedTest] = []
    results: list[tuple[str, str]] = []
    said: dict[str, list[str]] = {}
    running = ""
    for line in output.splitlines():
        if found := _RESULT.match(line):
            results.append((found[2], found[1]))
        elif line.startswith("=== "):
            running = line.split()[-1]
        elif found := _PACKAGE.match(line):
            for name, state in results:
                tests.append(NamedTest(found[1], name, state_of(state), "\n".join(said.get(name, []))))
            results, said = [], {}
        elif line.startswith("    "):
            said.setdefault(running, []).append(line.strip())
    return tests if tests or any(words in output for words in _RAN_NO_TEST) else None


def count_packages(output: str) -> Count | None:
    """Count the packages that ran tests. Without -v, Go prints a line for each package and none for a test."""
    packages = re.findall(r"^ok  \t(?!.*\[no tests to run\])", output, re.MULTILINE)
    return Count(len(packages), in_packages=True) if packages else None
