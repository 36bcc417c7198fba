"""Whether a criterion of a ticket was verified. Only a test that ran verifies it."""

from shiftline.checks.commands import runs_a_test_file
from shiftline.evidence.kinds.file_roles import FileRoles
from shiftline.journal.evidence import Claim
from shiftline.journal.results.examine import NOT_TRIED, Examined
from shiftline.vault.sections import Criterion

_BEFORE_AND_AFTER = "fails before, passes after"


def claim_of(criterion: Criterion, examined: Examined, roles: FileRoles) -> Claim:
    check, proof = criterion.check, examined.proof
    text = criterion.text or check or ""
    if not check:
        return Claim(text=text, state="unverified", how="needs your eyes")
    if check not in proof.failing:
        if not examined.needs_proof and runs_a_test_file(check, roles.is_test):
            return Claim(text=text, state="verified", how="its test passes")
        passes = any(result.passed for result in proof.on_base if result.command == check)
        how = "its command passes without the change too" if passes else "none of its tests fails without the change"
        return Claim(text=text, state="unverified", how=NOT_TRIED if examined.needed_network else how)
    # Where the runner names no test, a test file that the command runs counts as one.
    if proof.failing[check] or (runs_a_test_file(check, roles.is_test) and proof.kinds[check] == "test"):
        return Claim(text=text, state="verified", how=_BEFORE_AND_AFTER)
    return Claim(text=text, state="unverified", how=f"its command {_BEFORE_AND_AFTER}, but is not a test")
