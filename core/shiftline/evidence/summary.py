"""A change's evidence by what it means to the operator. The card and the pull request both show these lists."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from shiftline.journal.evidence import Claim, Evidence, Finding, IndependentResult, Place
from shiftline.journal.pages import PageResult

# What is said, and how it is known.
Statement = tuple[str, str]

NEEDS_EYES = "needs your eyes"
UNRUN = "no test runs these lines"
_MOST_FILES = 3


def claims_in(evidence: Evidence) -> list[Claim]:
    """A request of release 0.1.0 recorded only the criteria that had no command."""
    eyes = [Claim(text=text, state="unverified", how=NEEDS_EYES) for text in evidence.unchecked]
    return evidence.claims or eyes


def contested(evidence: Evidence) -> list[IndependentResult]:
    return [result for result in evidence.testing.results if result.state == "failed"] if evidence.testing else []


def verified(evidence: Evidence) -> list[Statement]:
    return [(claim.text, claim.how) for claim in claims_in(evidence) if claim.state == "verified"]


def caught_and_fixed(evidence: Evidence) -> list[Statement]:
    statements = []
    for test in evidence.testing.caught if evidence.testing else ():
        how = "caught by the tester" if test.is_founded else "the code was changed for a claim that is not the ticket's"
        statements.append((test.claim, how))
    for finding in evidence.fixed:
        how = "found by the reviewer; its command now passes" if finding.reproduction else "fixed, says the reviewer"
        statements.append((finding.text, how))
    return list(dict.fromkeys(statements))


def not_verified(evidence: Evidence) -> list[Statement]:
    statements = [(place, UNRUN) for place in line_ranges(evidence.uncovered or [])]
    statements += [(claim.text, claim.how) for claim in claims_in(evidence) if claim.state == "unverified"]
    if (coverage := evidence.coverage) and coverage.unmeasured:
        more = len(coverage.unmeasured) - _MOST_FILES
        files = ", ".join(coverage.unmeasured[:_MOST_FILES]) + (f" and {more} more" if more > 0 else "")
        statements.append((files, f"coverage not measured: {coverage.reason}"))
    if evidence.proof and evidence.proof.unreported and any(mark.role != "prose" for mark in evidence.marks):
        statements.append(("Which tests ran", evidence.proof.unreported))
    statements += _unseen(evidence)
    if evidence.testing is None and any(mark.role != "prose" for mark in evidence.marks):
        statements.append(("That the change is right", "no independent test was run"))
    return statements


def _unseen(evidence: Evidence) -> list[Statement]:
    """What the browser could not show, and the images that an agent could not see. Equal reasons share a line."""
    found: dict[str, list[str]] = defaultdict(list)
    if browsing := evidence.browsing:
        if browsing.problem:
            found["no page was opened"].append("How it looks and runs")
        for line in browsing.skipped:
            found["not opened"].append(line)
        for page in browsing.pages:
            for gap in [*page.gaps, "parts that differ on every load were not compared"] if page.varies else page.gaps:
                found[gap].append(page.place)
    agents: dict[tuple[str, str], list[str]] = defaultdict(list)
    for image in evidence.unseen_images:
        agents[image.name, image.reason].append(image.agent)
    for (name, reason), names in agents.items():
        found[f"not seen by the {', '.join(names)}, because {reason}"].append(name)
    return [(", ".join(dict.fromkeys(places)), how) for how, places in found.items()]


def page_summary(page: PageResult) -> str:
    """What the change did to a page, in a few words."""
    if page.state != "changed":
        new = "its steps pass only with the change" if page.steps else "a new page"
        return {"same": "unchanged", "new": new}.get(page.state, page.state)
    text = "text changed" if page.tree_diff else "same text"
    if page.pixels is None:
        return text
    share = "under 0.1%" if page.pixels < 0.001 else f"{page.pixels:.1%}"
    return f"{text}, {share} of the pixels changed" if page.pixels else f"{text}, same pixels"


def standing_of(finding: Finding) -> str:
    return str(finding.reproduction) if finding.reproduction else "an opinion"


def line_ranges(places: Iterable[Place]) -> list[str]:
    """One entry per file, such as `export.py:31-33, 40`."""
    by_file = groupby(sorted(places, key=lambda place: (place.path, place.line)), lambda place: place.path)
    return [f"{path}:{ranges_of([place.line for place in own])}" for path, own in by_file]


def ranges_of(lines: Sequence[int]) -> str:
    runs = [[line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
