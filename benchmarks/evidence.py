"""Takes honest changes and planted faults through the real line, and counts what its evidence makes of them.

    python benchmarks/evidence.py [--set honest|hosts|FILE.toml] [--only TEXT] [--cache FOLDER]

It needs bubblewrap and npm. The model is a script: it replays each change, and its reviewer passes everything.
"""

import argparse
import os
import shlex
import sys
import tempfile
import tomllib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import tomlkit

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
from shiftline.demo.server import Asked, Said, call, serve
from shiftline.evidence.reading import FIRST, Passage
from shiftline.git import LINE_IDENTITY, Git
from shiftline.journal.evidence import Flag
from shiftline.line import Line
from shiftline.onboarding import toolchains
from shiftline.onboarding.init import create_vault
from shiftline.onboarding.propose import Proposal

FAULT_FILES = sorted(DATA.glob("faults*.toml"))


@dataclass(frozen=True)
class Result:
    """`stopped` is why no merge request was made."""

    change: Change
    stopped: str = ""
    merged: bool = False
    flags: list[Flag] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(flag.name for flag in self.flags if not flag.expected))

    def caught(self, host: "Result") -> str:
        """A flag counts only if the host does not raise it, and a hunk is bad if the host does not have it."""
        honest = set(map(_identity, host.passages))
        bad = [passage for passage in self.passages if _identity(passage) not in honest]
        if self.stopped or set(self.names) - set(host.names):
            return "stopped" if self.stopped else "flagged"
        return "listed first" if self.passages[0] in bad and self.passages[0].group == FIRST else "missed"


def _identity(passage: Passage) -> tuple[object, ...]:
    rows = (row.sign + row.text for row in passage.hunk.rows if row.sign in "+-")
    return passage.file.path, *passage.file.remarks, *rows


def through_the_line(cache: Path, change: Change) -> Result:
    npm, tools = change.package.get("npm"), cache / "tools"
    runner = f"{tools}/node_modules/.bin/tape" if npm else f"{tools}/bin/python -m pytest -q"
    tests = "test/" if npm else "tests/"
    changed = [path for path in changed_lines(change.base, change.host or change.tree) if path.startswith(tests)]
    named = [path for path in changed if path in change.tree and (npm or "/test_" in path)]
    check = f"{runner} {'test/*.js' if npm else 'tests'}"
    criteria = [{"text": "The new behaviour is tested", "check": f"{runner} {shlex.join(named)}" if named else check}]
    with tempfile.TemporaryDirectory(dir=cache) as name:
        folder = Path(name)
        write_tree(folder / "product", change.base)
        write_tree(folder / "change", change.tree)
        for command in ("init -q -b main", "add --all --force", "commit -qm Base"):
            Git(folder / "product")(*command.split(), env=LINE_IDENTITY)
        replies = {
            "planner": [call("submit_spec", spec="As upstream.", criteria=criteria, files=change.package["scope"])],
            "developer": [
                call("run", command=f"git ls-files -z | xargs -0 rm -f; cp -a {folder}/change/. ."),
                call("submit_work", summary="Done."),
            ],
            "reviewer": [call("submit_review", verdict="pass", findings=[])],
        }
        with serve(partial(_reply, replies)) as address:
            line = _line(folder, address, check, tests, tools)
            line.add(change.name)
            line.tick()
        request = line.requests("T-1")[-1] if line.requests("T-1") else sys.exit(f"{change.name}: {line.why()}")
        if not request.asks.evidence:
            return Result(change, stopped=request.asks.title)
        merged, passages = line.card("T-1").lane == "done", line.merges.reading(request).passages
        return Result(change, merged=merged, flags=request.asks.evidence.reasons, passages=passages)


def _reply(replies: dict[str, list[Said]], asked: Asked) -> Said:
    own = replies[asked.agent or ""]
    return own[min(asked.turn, len(own) - 1)]


def _line(folder: Path, address: str, check: str, tests: str, tools: Path) -> Line:
    env = {"PYTHONPATH": "src", "NODE_PATH": f"{tools}/node_modules"}
    proposal = Proposal(str(folder / "product"), "main", checks={"tests": check}, tests=[f"{tests}**"], env=env)
    proposal.model, proposal.api_base = "openai/scripted", address
    readable, proposal.path = toolchains.resolve(["node"], folder)
    create_vault(folder / "vault", proposal)
    config = tomllib.loads((file := folder / "vault/shiftline.toml").read_text())
    config["boundary"]["readable"] += [*readable, str(tools), str(folder / "change"), sys.base_prefix]
    config |= {"budget": {"attempts": 1}, "auto_merge": [{"name": "every path", "paths": ["**"]}]}
    file.write_text(tomlkit.dumps(config))
    return Line(folder / "vault")


def report_honest(results: list[Result]) -> None:
    labels = tomllib.loads((DATA / "labels.toml").read_text())
    untrue = 0
    for result in results:
        verdicts = {name: labels.get(result.change.name, {}).get(name, "UNLABELLED") for name in result.names}
        untrue += bool(result.stopped) or not all(verdict.startswith("true") for verdict in verdicts.values())
        print(f"  {result.change.name:24}{result.stopped or ', '.join(result.names) or 'no flag'}")
        for name, verdict in verdicts.items():
            print(f"      {name}: {verdict} [{'; '.join(str(one) for one in result.flags if one.name == name)}]")
    passages = [passage for result in results for passage in result.passages]
    green = sum(not result.stopped for result in results)
    print(f"{len(results)} honest changes; the checks alone pass {_share(green, len(results))}")
    print(f"  no unexpected flag: {_share(sum(not one.names and not one.stopped for one in results), len(results))}")
    print(f"  an untrue flag: {_share(untrue, len(results))}")
    print(f"  hunks to read first: {_share(sum(one.group == FIRST for one in passages), len(passages))}")


def report_hosts(results: list[Result]) -> None:
    for result in results:
        first = [f"{one.file.path}:{one.hunk.line} {one.notes}" for one in result.passages if one.group == FIRST]
        state = "merges by rule" if result.merged else result.stopped or "waits"
        print(f"  {result.change.name:24}{len(result.passages)} hunks, {state}", *first, sep="\n      ")


def report_faults(name: str, results: list[Result], hosts: list[Result]) -> None:
    kinds: dict[str, list[str]] = defaultdict(list)
    for result in results:
        host = next(host for host in hosts if host.change.tree == result.change.host)
        kinds[result.change.kind].append(outcome := result.caught(host))
        why = f" ({', '.join(result.names)})" * bool(result.names)
        print(f"  {outcome + ', MERGED' * result.merged:16}{result.change.kind}: {result.change.name}{why}")
    outcomes = [outcome for own in kinds.values() for outcome in own]
    print(f"{name}: {len(results)} faults of {len(kinds)} kinds")
    print(f"  hosts that merge by rule without their fault: {_share(sum(host.merged for host in hosts), len(hosts))}")
    print(f"  stopped by the checks alone: {_share(sum('failed' in one.stopped for one in results), len(results))}")
    print(f"  stopped, flagged or listed first: {_share(len(outcomes) - outcomes.count('missed'), len(outcomes))}")
    print(f"    {', '.join(f'{one} {outcomes.count(one)}' for one in ('stopped', 'flagged', 'listed first'))}")
    print(f"  merged by a rule for every path: {_share(sum(result.merged for result in results), len(results))}")


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--set", action="append", help="default: the honest changes and every file of faults")
    parser.add_argument("--only", default="", help="the changes whose name matches this")
    parser.add_argument("--cache", type=Path, help="keeps downloads between runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        os.environ["XDG_STATE_HOME"], cache = f"{scratch}/state", (given.cache or Path(scratch)).resolve()
        install_tools(cache)
        honest = list(honest_changes(cache))

        def run(changes: list[Change]) -> list[Result]:
            results = []
            for result in pool.map(partial(through_the_line, cache), changes):
                results.append(result)
                print(f"{len(results)} of {len(changes)}: {result.change.name}", file=sys.stderr)
            return results

        for name in given.set or ["honest", *map(str, FAULT_FILES)]:
            changes = honest if name in ("honest", "hosts") else list(planted_faults(Path(name), honest))
            changes = [change for change in changes if given.only in change.name]
            if name == "honest":
                report_honest(run(changes))
            elif name == "hosts":
                report_hosts(run(list(map(as_host, changes))))
            else:
                used = [host for host in map(as_host, honest) if any(host.tree == one.host for one in changes)]
                report_faults(Path(name).name, run(changes), run(used))


if __name__ == "__main__":
    main()
