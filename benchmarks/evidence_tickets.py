"""Tickets that each have a correct change and two wrong ones, all green, and the tests that a tester wrote for them.

A ticket's folder holds `ticket.md`, the three patches, `faults.toml` (what is wrong, for the reader) and
`tester.json` (the tester's files and hand-off).
"""

import json
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from evidence_changes import DATA
from evidence_line import PASS, SUBMIT, Result, share, through_the_line
from shiftline.demo.server import Said, call
from shiftline.discovery.propose import Proposal

TICKETS = DATA / "tickets"
CORRECT = "correct.patch"
_RECORDING = "tester.json"


def patches() -> list[Path]:
    return sorted(TICKETS.glob("*/*/*.patch"))


def name_of(patch: Path) -> str:
    return str(patch.relative_to(TICKETS).with_suffix(""))


def try_patch(cache: Path, patch: Path, relay: str = "") -> Result:
    """The ticket has no spec and names no files, so it says the same whichever patch is built for it."""
    title, _, body = (patch.parent / "ticket.md").read_text().removeprefix("# ").partition("\n")
    with tempfile.TemporaryDirectory(dir=cache) as name:
        folder = Path(name)
        shutil.copytree(patch.parents[1] / "product", folder / "product")
        apply = [*call("write", path="change.patch", content=patch.read_text()).calls]
        apply += call("run", command="git apply change.patch && rm change.patch").calls
        replies = {"developer": [Said(apply), SUBMIT], "reviewer": [PASS]}
        if not relay:
            replies["tester"] = _recorded_replies(patch.parent)
        result = through_the_line(
            folder,
            _proposal(folder / "product", cache / "tools"),
            replies,
            [cache / "tools"],
            lambda line: line.add(title, body=body.strip(), lane="ready"),
            relay,
        )
    if result.evidence and "change.patch" in (file.path for file in result.evidence.files):
        sys.exit(f"{patch} does not apply.")
    return replace(result, name=name_of(patch))


def record_tester(cache: Path, patch: Path, relay: str) -> None:
    """Have the model at `relay` answer the tester's real prompt, and keep what it hands in. It is never asked twice."""
    file = patch.parent / _RECORDING
    if file.exists():
        return
    evidence = try_patch(cache, patch, relay).evidence
    assert evidence and evidence.testing
    testing = evidence.testing
    tests = [
        {"path": test.path, "claim": test.claim, "check": test.check, "existing": test.protects}
        for test in (result.test for result in testing.results)
    ]
    recording = {"files": testing.files, "tests": tests, "untestable": testing.untestable}
    file.write_text(json.dumps(recording, indent=1, ensure_ascii=False) + "\n")


def report_tickets(results: list[Result]) -> None:
    for result in results:
        state = "MERGED" if result.merged else result.stopped or ", ".join(result.flags) or result.held
        print(f"  {result.name:48}{state}")
        for passage in result.first if result.name.endswith("correct") else ():
            print(f"      {passage.file.path}:{passage.hunk.line} {'; '.join(passage.notes)}")
    correct = [result for result in results if result.name.endswith("correct")]
    wrong = [result for result in results if result not in correct]
    for label, group in (("wrong", wrong), ("correct", correct)):
        print(f"{len(group)} {label} changes, with recorded tests")
        print(f"  merged by a rule for every path: {share(sum(result.merged for result in group), len(group))}")
        print(f"  contested: {share(sum('contested' in result.flags for result in group), len(group))}")
        others = Counter(
            ", ".join(result.flags) or result.held or result.stopped
            for result in group
            if not result.merged and "contested" not in result.flags
        )
        for reason, times in others.most_common():
            print(f"  held only for: {reason}: {times}")
    missed = sum(result.merged or result.flags == ["untested"] for result in wrong)
    print(f"wrong changes that were merged, or held only as untested: {share(missed, len(wrong))}")


def _recorded_replies(folder: Path) -> list[Said]:
    recording = json.loads((folder / _RECORDING).read_text())
    writes = [("write", {"path": path, "content": text}) for path, text in recording["files"].items()]
    return [Said(writes), call("submit_tests", tests=recording["tests"], untestable=recording["untestable"])]


def _proposal(product: Path, tools: Path) -> Proposal:
    if not (product / "package.json").exists():
        checks = {"tests": "python -m pytest -q -p no:cacheprovider"}
        return Proposal(str(product), "main", checks=checks, tests=["tests/**"], path=[str(tools / "bin")])
    setup = f"mkdir node_modules && ln -s {tools}/node_modules/* {tools}/node_modules/.bin node_modules/"
    checks = {"tests": "npx vitest run --no-isolate --no-file-parallelism"}
    return Proposal(str(product), "main", setup=[setup], checks=checks, tests=["test/**"], path=[str(tools / "bin")])
