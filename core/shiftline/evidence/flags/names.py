"""The names of a merge request's flags, and their order."""

from collections.abc import Sequence

from shiftline.journal.evidence import SENSITIVE, Flag
from shiftline.vault.tickets import Ticket

GENERATED_EDIT, MIGRATION_EDITED = "generated-edit", "migration-edited"
# The most serious flags come first.
NAMES = (
    "resubmitted", "secret", SENSITIVE, MIGRATION_EDITED, "contested", "page-failed", "unfounded-test",
    "tests-weakened", "checks-changed", "ignored-file", GENERATED_EDIT, "unproven", "untested", "not-opened", "schema",
    "dependency", "deletion", "out-of-scope", "outside-source", "flaky", "unreviewed", "oversize", "criterion-changed",
)  # fmt: skip
# The flags that a spec may announce. The others are always unexpected.
ANNOUNCEABLE = (
    "tests-weakened",
    "checks-changed",
    GENERATED_EDIT,
    "unproven",
    "schema",
    "dependency",
    "deletion",
    "oversize",
)


def ranked(flags: Sequence[Flag], ticket: Ticket) -> list[Flag]:
    """The flags with the unexpected ones first. A flag is expected if the ticket's spec announced it."""
    announced = set(ticket.flags) & set(ANNOUNCEABLE)
    marked = [flag.model_copy(update={"expected": flag.name in announced}) for flag in dict.fromkeys(flags)]
    return sorted(marked, key=lambda flag: (flag.expected, severity_of(flag), flag.about != "review"))


def severity_of(flag: Flag) -> int:
    """A flag's rank, with the most serious first. A flag that is not listed comes last."""
    return NAMES.index(flag.name) if flag.name in NAMES else len(NAMES)
