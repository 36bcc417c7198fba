"""Running the commands of a reviewer's findings, and carrying findings from one review to the next."""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

from shiftline.checks.named_runs import FreshTrees
from shiftline.journal.evidence import Finding, Reproduction
from shiftline.repo.change import Change

_SAME_ABOVE = 0.8


def reproduce(fresh: FreshTrees, change: Change, command: str) -> Reproduction:
    """Run `command` on the base and on the change, each in a fresh tree so that no earlier command affects it."""
    results = []
    for commit in (change.base, change.head):
        with fresh.open(commit, change.base) as runner:
            results.append(runner.run(command).as_check())
    return Reproduction(on_base=results[0], on_change=results[1])


def tried_again(fresh: FreshTrees, change: Change, earlier: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Rerun earlier findings' commands. Returns the findings that may still stand, and those that are fixed."""
    standing, fixed = [], []
    for finding in earlier:
        if finding.reproduction and finding.reproduction.reproduced:
            reproduction = reproduce(fresh, change, finding.reproduction.on_change.command)
            finding = finding.model_copy(update={"reproduction": reproduction})
            if not reproduction.reproduced:
                fixed.append(finding)
                continue
        standing.append(finding)
    return standing, fixed


def reconcile(
    earlier: Sequence[Finding], new: Sequence[Finding], closed: Collection[Finding], changed: Collection[str]
) -> tuple[list[Finding], list[Finding]]:
    """Merge earlier and new findings. Returns those that stand, without duplicates, and those that are fixed. An
    earlier finding stands until it is `closed` and its command passes. It loses its line if its file `changed`."""
    standing: list[Finding] = []
    for finding in new:
        if not any(_same(finding, other) and finding.line == other.line for other in standing):
            known = next((old.reproduction for old in earlier if old.reproduction and _same(finding, old)), None)
            standing.append(finding.model_copy(update={"reproduction": finding.reproduction or known}))
    fixed = []
    for finding in earlier:
        if any(_same(finding, other) for other in standing):
            continue
        if finding in closed and not finding.is_reproduced:
            fixed.append(finding.model_copy(update={"reproduction": None}))
        else:
            standing.append(finding.model_copy(update={"line": None}) if finding.path in changed else finding)
    return standing, fixed


def _same(one: Finding, other: Finding) -> bool:
    commands = [found.reproduction.on_change.command for found in (one, other) if found.reproduction]
    if len(commands) == 2:
        return commands[0] == commands[1] and one.path == other.path
    if one.path != other.path:
        return False
    words, other_words = (found.text.lower().split()[:300] for found in (one, other))
    return SequenceMatcher(None, words, other_words).ratio() > _SAME_ABOVE
