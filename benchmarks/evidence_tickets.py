"""Tickets that each have a correct change and two wrong ones, all green, and the tests that a tester wrote for them.

A ticket's folder holds `ticket.md`, the three patches, `faults.toml` (what is wrong, for the reader) and
`tester.json` (the tester's files and hand-off).
"""

import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from evidence_changes import DATA
from evidence_line import PASS, SUBMIT, Result, Setting, share, through_the_line
from shiftline.demo.server import Said, call
from shiftline.discovery.propose import Proposal
from shiftline.journal.events import TestsWritten
from shiftline.journal.evidence import Finding, Risk
from shiftline.journal.results.review import Reviewed

TICKETS = DATA / "tickets"
_RECORDING = "tester.json"
_NO_TESTS = call("submit_tests", tests=[], untestable=["No tests are recorded for this ticket."])


def patches() -> list[Path]:
    return sorted(TICKETS.glob("*/*/*.patch"))


def name_of(patch: Path) -> str:
    return str(patch.relative_to(TICKETS).with_suffix(""))


def try_change(cache: Path, patch: Path, relays: dict[str, str]) -> Result:
    tools = cache / "tools"
    return try_patch(cache, patch, name_of(patch), Setting(partial(_proposal, tools), [tools], relays))


def review_of(patch: Path) -> Path:
    return patch.with_suffix(".review.json")


def try_patch(
    cache: Path, patch: Path, name: str, setting: Setting, then: Sequence[Said] = (), reviewed: bool = False
) -> Result:
    """Build a patch for its ticket. The developer applies it, says `then`, and hands it in.

    The ticket has no spec and names no files, so it says the same whichever patch is built for it. A relay is asked
    only for a hand-off that is not recorded yet, and its answer is recorded.
    """
    title, _, body = (patch.parent / "ticket.md").read_text().removeprefix("# ").partition("\n")
    files = {"tester": patch.parent / _RECORDING} | ({"reviewer": review_of(patch)} if reviewed else {})
    recorded = {agent: json.loads(file.read_text()) for agent, file in files.items() if file.exists()}
    relays = {agent: address for agent, address in setting.relays.items() if agent in files.keys() - recorded}
    apply = [*call("write", path="change.patch", content=patch.read_text()).calls]
    apply += call("run", command="git apply change.patch && rm change.patch").calls
    replies = {
        "developer": [Said(apply), *then, SUBMIT],
        "tester": _replay_tests(recorded["tester"]) if "tester" in recorded else [_NO_TESTS],
        "reviewer": [call("submit_review", **recorded["reviewer"]) if "reviewer" in recorded else PASS],
    }
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        shutil.copytree(patch.parents[1] / "product", Path(scratch, "product"))
        result = through_the_line(
            Path(scratch),
            replace(setting, relays=relays),
            replies,
            lambda line: line.add(title, body=body.strip(), lane="ready"),
        )
    if result.evidence and "change.patch" in (file.path for file in result.evidence.files):
        sys.exit(f"{patch} does not apply.")
    if result.tests and "tester" in relays:
        _record(files["tester"], _tests_hand_off(result.tests))
    elif result.tests and "tester" not in recorded:
        sys.exit(f"{name} needs a tester, and {files['tester']} is missing. Record it with --record.")
    if result.review and result.review.verdict != "unreviewed" and "reviewer" in relays:
        _record(files["reviewer"], _review_hand_off(result.review))
    return replace(result, name=name)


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


def _record(file: Path, hand_off: dict[str, Any]) -> None:
    file.write_text(json.dumps(hand_off, indent=1, ensure_ascii=False) + "\n")


def _tests_hand_off(written: TestsWritten) -> dict[str, Any]:
    tests = [
        {"path": test.path, "claim": test.claim, "check": test.check, "existing": test.protects}
        for test in written.tests
    ]
    return {"files": written.files, "tests": tests, "untestable": written.untestable}


def _review_hand_off(review: Reviewed) -> dict[str, Any]:
    def cited(note: Finding | Risk) -> dict[str, Any]:
        return {"path": note.path, "line": note.line or 1, "text": note.text}

    findings = [
        cited(finding) | ({"check": finding.reproduction.on_change.command} if finding.reproduction else {})
        for finding in review.findings
    ]
    return {"verdict": review.verdict, "findings": findings, "risks": list(map(cited, review.risks))}


def _replay_tests(recording: dict[str, Any]) -> list[Said]:
    writes = [("write", {"path": path, "content": text}) for path, text in recording["files"].items()]
    return [Said(writes), call("submit_tests", tests=recording["tests"], untestable=recording["untestable"])]


def _proposal(tools: Path, product: Path) -> Proposal:
    if not (product / "package.json").exists():
        checks = {"tests": "python -m pytest -q -p no:cacheprovider"}
        return Proposal(str(product), "main", checks=checks, tests=["tests/**"], path=[str(tools / "bin")])
    setup = f"mkdir node_modules && ln -s {tools}/node_modules/* {tools}/node_modules/.bin node_modules/"
    checks = {"tests": "npx vitest run --no-isolate --no-file-parallelism"}
    return Proposal(str(product), "main", setup=[setup], checks=checks, tests=["test/**"], path=[str(tools / "bin")])
