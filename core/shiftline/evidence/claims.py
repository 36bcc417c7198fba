"""Each claim of a ticket, and what was observed of it. Only a test that ran verifies a claim."""

from collections.abc import Iterator, Sequence

from shiftline.checks.commands import runs_a_test_file
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.evidence.summary import NEEDS_EYES
from shiftline.journal.evidence import Claim, IndependentResult, Proof, Testing
from shiftline.journal.pages import Browsing
from shiftline.vault.sections import Criterion

_BEFORE_AND_AFTER = "fails before, passes after"
_PASSES_ANYWAY = "its test passes without the change too"


def claims_of(criteria: Sequence[Criterion], proof: Proof, testing: Testing | None, roles: FileRoles) -> list[Claim]:
    claims = [_of_criterion(criterion, proof, roles) for criterion in criteria]
    if testing:
        claims += _of_tests(testing.results)
        claims += [
            Claim(text=text, state="unverified", how="the tester could not test it") for text in testing.untestable
        ]
    return list(dict.fromkeys(claims))


def claims_of_pages(browsing: Browsing | None) -> Iterator[Claim]:
    """A page whose steps expect something is a test. One that only loads is listed with the checks."""
    for page in browsing.pages if browsing else ():
        if page.failed_step:
            yield Claim(text=page.title, state="failed", how="a step fails in the browser")
        elif any(step.startswith("expect") for step in page.steps) and not page.errors:
            how = {"new": f"in the browser, {_BEFORE_AND_AFTER}", "not compared": "in the browser"}
            yield Claim(text=page.title, state="verified", how=how.get(page.state, "in the browser, as before"))


def _of_criterion(criterion: Criterion, proof: Proof, roles: FileRoles) -> Claim:
    check = criterion.check
    text = criterion.text or check or ""
    failing = proof.failing or {}
    if not check:
        return Claim(text=text, state="unverified", how=NEEDS_EYES)
    if check not in failing:
        passes = any(result.passed for result in proof.on_base if result.command == check)
        how = "its command passes without the change too" if passes else "none of its tests fails without the change"
        return Claim(text=text, state="unverified", how=how)
    # Where the runner names no test, a test file that the command runs counts as one.
    if failing[check] or (runs_a_test_file(check, roles.is_test) and proof.kinds.get(check, "test") == "test"):
        return Claim(text=text, state="verified", how=_BEFORE_AND_AFTER)
    return Claim(text=text, state="unverified", how=f"its command {_BEFORE_AND_AFTER}, but is not a test")


def _of_tests(results: Sequence[IndependentResult]) -> Iterator[Claim]:
    """A claim with several tests is as good as the worst of them."""
    for text in dict.fromkeys(result.test.claim for result in results):
        own = [result for result in results if result.test.claim == text]
        states = {result.state for result in own}
        if "failed" in states:
            yield Claim(text=text, state="failed", how="an independent test fails")
        elif states != {"passed"}:
            how = "its test both passed and failed" if "flaky" in states else "its test did not run"
            yield Claim(text=text, state="unverified", how=how)
        elif not all(result.test.passes_on_base for result in own):
            yield Claim(text=text, state="verified", how="independent test")
        elif all(result.test.protects or not result.test.quotes_ticket for result in own):
            yield Claim(text=text, state="verified", how="independent test, as before")
        else:
            yield Claim(text=text, state="unverified", how=_PASSES_ANYWAY)
