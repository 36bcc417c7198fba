"""The flags of a merge request, each with its reasons. Which apply is a pure function of what code saw."""

from collections.abc import Iterator, Sequence
from itertools import islice

from shiftline.context.assembly import DIFF_TOKENS
from shiftline.context.blocks import tokens_in
from shiftline.evidence.change import File, as_patch
from shiftline.evidence.checks import failures
from shiftline.evidence.roles import Roles, within
from shiftline.evidence.secrets import added_secrets
from shiftline.evidence.touches import Surroundings, touched
from shiftline.evidence.weakening import doubts_about_tests
from shiftline.journal.events import Checked, Examined, Reviewed
from shiftline.journal.evidence import Flag
from shiftline.vault.tickets import Ticket

# The gravest first.
NAMES = (
    "secret", "tests-weakened", "checks-changed", "unproven", "schema", "access", "dependency", "deletion",
    "out-of-scope", "outside-source", "flaky", "unreviewed", "oversize",
)  # fmt: skip
# What a spec can know beforehand. The others are always a surprise.
ANNOUNCEABLE = (
    "tests-weakened",
    "checks-changed",
    "unproven",
    "schema",
    "access",
    "dependency",
    "deletion",
    "oversize",
)
_MOST_SECRETS_A_FILE = 20


def flags_of_diff(files: list[File], roles: Roles, around: Surroundings, scope: Sequence[str]) -> Iterator[Flag]:
    for file in files:
        yield from touched(file, roles.of(file), around)
        if scope and not within(scope, file.paths):
            yield Flag(name="out-of-scope", path=file.path)
        for line, kind in islice(added_secrets(file), _MOST_SECRETS_A_FILE):
            yield Flag(name="secret", text=f"looks like a {kind}", path=file.path, line=line or None)
    for doubt in doubts_about_tests(files, roles):
        if doubt.weakens:
            yield Flag(name="tests-weakened", text=doubt.text, path=doubt.file.path, line=doubt.hunk.line or None)
    if (lines := lines_to_read(files, roles)) > (limit := around.config.evidence.max_lines):
        yield Flag(name="oversize", text=f"{lines:,} lines to read, where {limit:,} are read well")
    elif tokens_in(as_patch(to_be_read(files, roles))) > DIFF_TOKENS:
        yield Flag(name="oversize", text="too long for the reviewer to be shown whole")


def flags_of_runs(ticket: Ticket, checked: Checked, examined: Examined, reviewed: Reviewed) -> Iterator[Flag]:
    if not examined.proof.proven:
        yield Flag(name="unproven", text="no criterion or changed test fails without the change")
    if failed := failures(examined.proof.base_tests):
        yield Flag(name="tests-weakened", text=f"with the base's own tests, {failed}")
    for name in dict.fromkeys([*checked.flaky, *examined.flaky]):
        yield Flag(name="flaky", text=f"`{name}` both passed and failed on this commit")
    if reviewed.verdict == "unreviewed":
        yield Flag(name="unreviewed", text="the reviewer gave no valid review")
    if ticket.source:
        yield Flag(name="outside-source", text=f"the ticket's text came from {ticket.source[:200]}")


def ranked(flags: Sequence[Flag], ticket: Ticket) -> list[Flag]:
    """Each marked as announced or not, and the surprises first."""
    announced = set(ticket.flags) & set(ANNOUNCEABLE)
    marked = [flag.model_copy(update={"expected": flag.name in announced}) for flag in dict.fromkeys(flags)]
    return sorted(marked, key=lambda flag: (flag.expected, NAMES.index(flag.name)))


def lines_to_read(files: list[File], roles: Roles) -> int:
    return sum(hunk.size for file in to_be_read(files, roles) for hunk in file.hunks)


def to_be_read(files: list[File], roles: Roles) -> list[File]:
    return [file for file in files if roles.of(file) not in ("lock", "generated")]
