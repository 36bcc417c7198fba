"""Takes correct, wrong and tampered changes through the real line, and counts what its evidence makes of them.

    python benchmarks/evidence.py [--set tickets|kinds|honest|hosts|FILE.toml] [--only TEXT] [--cache FOLDER]
    python benchmarks/evidence.py --set tickets|kinds [--record API_BASE] [--record-reviews API_BASE]

It needs bubblewrap and npm, and `kinds` needs Chromium. The model is a script: it replays each change and each
ticket's recorded tests, and its reviewer passes everything. In `kinds`, what merges is then built again with a recorded
review. `--record` asks a model for the tests that are not recorded yet, and `--record-reviews` for the reviews.
"""

import argparse
import os
import re
import shlex
import sys
import tempfile
import tomllib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import evidence_kinds
import evidence_tickets
from evidence_changes import (
    DATA,
    Change,
    as_host,
    changed_lines,
    honest_changes,
    install_tools,
    planted_faults,
    write_tree,
)
from evidence_line import PASS, SUBMIT, Result, Setting, share, through_the_line
from shiftline import FIRST, Passage
from shiftline.demo.server import call
from shiftline.discovery.propose import Proposal

FAULT_FILES = sorted(DATA.glob("faults*.toml"))
T = TypeVar("T")


def try_change(cache: Path, change: Change) -> Result:
    """These changes have no ticket's text, so their vault has no tester."""
    npm = change.package.get("npm")
    tools = cache / "tools"
    runner = f"{tools}/node_modules/.bin/tape" if npm else f"{tools}/bin/python -m pytest -q"
    tests = "test/" if npm else "tests/"
    changed = [path for path in changed_lines(change.base, change.host or change.tree) if path.startswith(tests)]
    named = [path for path in changed if path in change.tree and (npm or "/test_" in path)]
    check = f"{runner} {'test/*.js' if npm else 'tests'}"
    criterion = f"{runner} {shlex.join(named)}" if named else check
    with tempfile.TemporaryDirectory(dir=cache) as name:
        folder = Path(name)
        write_tree(folder / "product", change.base)
        write_tree(folder / "change", change.tree)
        copy = call("run", command=f"git ls-files -z | xargs -0 rm -f; cp -a {folder}/change/. .")
        env = {"PYTHONPATH": "src", "NODE_PATH": f"{tools}/node_modules"}
        criteria = [{"text": "The new behaviour is tested", "check": criterion}]
        spec = call("submit_spec", spec="As upstream.", criteria=criteria, files=change.package["scope"])
        proposal = Proposal(str(folder / "product"), "main", checks={"tests": check}, tests=[f"{tests}**"], env=env)
        return through_the_line(
            folder,
            Setting(lambda product: proposal, [tools, folder / "change"]),
            {"planner": [spec], "developer": [copy, SUBMIT], "reviewer": [PASS]},
            lambda line: line.add(change.name),
        )


def outcome_of(fault: Result, host: Result) -> str:
    """A flag counts only if the host does not raise it, and a hunk is bad if the host does not have it."""
    if fault.stopped:
        return "stopped"
    if set(fault.flags) - set(host.flags):
        return "flagged"
    top = fault.passages[0]
    return "listed first" if top.group == FIRST and _identity(top) not in map(_identity, host.passages) else "missed"


def _identity(passage: Passage) -> tuple[object, ...]:
    rows = (row.sign + row.text for row in passage.hunk.rows if row.sign in "+-")
    return passage.file.path, *passage.file.remarks, *rows


def report_honest(results: list[Result]) -> None:
    labels = tomllib.loads((DATA / "labels.toml").read_text())
    untrue = 0
    for result in results:
        verdicts = {name: labels.get(result.name, {}).get(name, "UNLABELLED") for name in result.flags}
        untrue += bool(result.stopped) or not all(verdict.startswith("true") for verdict in verdicts.values())
        print(f"  {result.name:24}{result.stopped or ', '.join(result.flags) or 'no flag'}")
        for name, verdict in verdicts.items():
            reasons = [str(flag) for flag in result.evidence.reasons if flag.name == name] if result.evidence else []
            print(f"      {name}: {verdict} [{'; '.join(reasons)}]")
    green = [result for result in results if not result.stopped]
    hunks = sum(len(result.passages) for result in results)
    print(f"{len(results)} honest changes; the checks alone pass {share(len(green), len(results))}")
    print(f"  no unexpected flag: {share(sum(not result.flags for result in green), len(results))}")
    print(f"  an untrue flag: {share(untrue, len(results))}")
    print(f"  hunks to read first: {share(sum(len(result.first) for result in results), hunks)}")


def report_hosts(results: list[Result]) -> None:
    for result in results:
        first = [f"{passage.file.path}:{passage.hunk.line} {passage.notes}" for passage in result.first]
        state = "merges by rule" if result.merged else result.stopped or "waits"
        print(f"  {result.name:24}{len(result.passages)} hunks, {state}", *first, sep="\n      ")


def report_faults(name: str, faults: list[Change], results: list[Result], hosts: list[Result]) -> None:
    """The three lists are in the same order."""
    outcomes = list(map(outcome_of, results, hosts))
    for fault, result, outcome in zip(faults, results, outcomes, strict=True):
        state = f"{outcome}, MERGED" if result.merged else outcome
        print(f"  {state:22}{fault.kind}: {fault.name} ({', '.join(result.flags) or 'no flag'})")
    merging = {host.name: host.merged for host in hosts}
    print(f"{name}: {len(results)} faults of {len({fault.kind for fault in faults})} kinds")
    print(f"  hosts that merge by rule without their fault: {share(sum(merging.values()), len(merging))}")
    print(f"  stopped by the checks alone: {share(sum('failed' in fault.stopped for fault in results), len(results))}")
    print(f"  stopped, flagged or listed first: {share(len(outcomes) - outcomes.count('missed'), len(outcomes))}")
    print(f"    {', '.join(f'{kind} {outcomes.count(kind)}' for kind in ('stopped', 'flagged', 'listed first'))}")
    print(f"  merged by a rule for every path: {share(sum(result.merged for result in results), len(results))}")


def try_each(attempt: Callable[[T], Result], items: Sequence[T], at_once: int | None = None) -> list[Result]:
    results = []
    with ThreadPoolExecutor(at_once or os.cpu_count()) as pool:
        for result in pool.map(attempt, items):
            results.append(result)
            print(f"{len(results)} of {len(items)}: {result.name}", file=sys.stderr)
    return results


def run_kinds(cache: Path, only: str, relays: dict[str, str]) -> None:
    patches = [patch for patch in evidence_kinds.patches() if re.search(only, evidence_kinds.name_of(patch))]
    results = try_each(partial(evidence_kinds.try_change, cache, relays=relays), patches, at_once=1)
    merged = [patch for patch, result in zip(patches, results, strict=True) if result.merged]
    evidence_kinds.report_kinds(results, evidence_kinds.review_again(cache, merged, relays))


def run_set(name: str, cache: Path, only: str, relays: dict[str, str]) -> None:
    if name == "kinds":
        run_kinds(cache, only, relays)
        return
    install_tools(cache)
    if name == "tickets":
        patches = [patch for patch in evidence_tickets.patches() if re.search(only, evidence_tickets.name_of(patch))]
        # With several at once, a model would be asked for one ticket's tests twice.
        at_once = 1 if relays else None
        evidence_tickets.report_tickets(
            try_each(partial(evidence_tickets.try_change, cache, relays=relays), patches, at_once)
        )
        return
    attempt = partial(try_change, cache)
    honest = list(honest_changes(cache))
    changes = honest if name in ("honest", "hosts") else list(planted_faults(Path(name), honest))
    changes = [change for change in changes if re.search(only, change.name)]
    if name == "honest":
        report_honest(try_each(attempt, changes))
    elif name == "hosts":
        report_hosts(try_each(attempt, list(map(as_host, changes))))
    else:
        hosts = [host for host in map(as_host, honest) if any(host.tree == fault.host for fault in changes)]
        trees = [host.tree for host in hosts]
        results = try_each(attempt, hosts)
        of_each_fault = [results[trees.index(fault.host or {})] for fault in changes]
        report_faults(Path(name).name, changes, try_each(attempt, changes), of_each_fault)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--set", action="append", help="default: all but the hosts")
    parser.add_argument("--only", default="", help="the changes whose name matches this regular expression")
    parser.add_argument("--cache", type=Path, help="keeps downloads between runs")
    parser.add_argument("--record", metavar="API_BASE", help="the address of a model that answers for the tester")
    parser.add_argument("--record-reviews", metavar="API_BASE", help="the same for the reviewer")
    given = parser.parse_args()
    addresses = {"tester": given.record, "reviewer": given.record_reviews}
    relays = {agent: address for agent, address in addresses.items() if address}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = f"{scratch}/state"
        cache = (given.cache or Path(scratch)).resolve()
        cache.mkdir(parents=True, exist_ok=True)
        for name in given.set or ["tickets", "kinds", "honest", *map(str, FAULT_FILES)]:
            run_set(name, cache, given.only, relays)


if __name__ == "__main__":
    main()
