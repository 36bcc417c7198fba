"""What each kind of agent may see and do. Code asks for these capabilities, and never tests a role's name.

Every layer may import this module.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Role:
    """Its note is `agents/NAME.md`."""

    name: str
    # It may change files. Only such a role may be an outside agent, because the others judge its work.
    writes: bool = False
    # It is told what memory holds, and passes on what matters.
    gets_brief: bool = False
    # It judges the work of a role that writes, so it is shown none of that role's words.
    independent: bool = False
    # It may end its work with the answer that the ticket needs no change.
    may_answer: bool = False
    # It writes tests in a throwaway copy of the base, beside the role that writes. It never sees the change.
    tests: bool = False

    @property
    def edits_its_tree(self) -> bool:
        return self.writes or self.tests


PLANNER = Role("planner", gets_brief=True, may_answer=True)
DEVELOPER = Role("developer", writes=True, may_answer=True)
TESTER = Role("tester", independent=True, tests=True)
REVIEWER = Role("reviewer", independent=True)
SCOUT = Role("scout")
LIBRARIAN = Role("librarian")

# The roles that work on tickets.
TICKET_ROLES = (PLANNER, TESTER, DEVELOPER, REVIEWER)
_BY_NAME = {role.name: role for role in (*TICKET_ROLES, SCOUT, LIBRARIAN)}


def role_named(name: str) -> Role:
    """A role that this release does not know has no capabilities."""
    return _BY_NAME.get(name) or Role(name)
