"""What each kind of agent may see and do. Code asks a role for these, and never tests its name.

An agent's instructions, model and choice of tools are the operator's, in the note `agents/NAME.md`.
"""

from dataclasses import dataclass
from typing import Literal

OpeningPart = Literal["product", "brief", "ticket", "earlier_requests"]


@dataclass(frozen=True)
class Role:
    name: str
    # The most tools that its note can give it. None means all that the fields below allow.
    tools: tuple[str, ...] | None = None
    # The tools that can end its work on a ticket.
    hand_offs: tuple[str, ...] = ()
    # What its first message on a ticket holds, in order, before what the stage adds.
    opening: tuple[OpeningPart, ...] = ()
    # Its own limit, in place of `budget.run_turns`.
    turns: int | None = None
    # It writes the change. Only such a role may be an outside agent, because the others judge its work.
    writes: bool = False
    # It judges the work of a role that writes, so it is shown none of that role's words.
    independent: bool = False
    # It writes tests in a throwaway copy of the base, beside the role that writes. It never sees the change.
    tests: bool = False
    # It must understand code that it does not change, so it is shown the definitions of the ticket's identifiers.
    gets_definitions: bool = False
    # Its hand-off cites lines, so whole files that the ticket names are numbered too.
    cites_lines: bool = False
    # A vault that lacks its note uses the starter note in the package.
    optional_note: bool = False
    # The note of one of the operator's own reviewers.
    own_note: str = ""

    @property
    def note(self) -> str:
        return self.own_note or f"agents/{self.name}.md"

    @property
    def edits_its_tree(self) -> bool:
        return self.writes or self.tests

    @property
    def gets_brief(self) -> bool:
        """Whether it may be told what the vault's notes say."""
        return "brief" in self.opening


PLANNER = Role(
    "planner",
    hand_offs=("submit_no_change", "submit_split", "submit_spec"),
    opening=("product", "brief", "ticket", "earlier_requests"),
    gets_definitions=True,
)
DEVELOPER = Role(
    "developer",
    hand_offs=("submit_no_change", "submit_work"),
    opening=("product", "ticket", "earlier_requests"),
    writes=True,
)
TESTER = Role(
    "tester",
    hand_offs=("submit_tests",),
    opening=("product", "ticket"),
    independent=True,
    tests=True,
    gets_definitions=True,
)
REVIEWER = Role(
    "reviewer", hand_offs=("submit_review",), opening=("product", "ticket"), independent=True, cites_lines=True
)

# A role that needs no ticket is defined in the one file that runs it, as the scout's is.
TICKET_ROLES = (PLANNER, TESTER, DEVELOPER, REVIEWER)


def role_named(name: str) -> Role:
    """The role of this name. A name that is not a ticket role gives a role with no capabilities."""
    return next((role for role in TICKET_ROLES if role.name == name), Role(name))
