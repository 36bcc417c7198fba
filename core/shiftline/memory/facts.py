"""Facts. An agent can only propose one; `confirm` is reached from the operator's approval and from a probe."""

import re
from collections.abc import Mapping
from datetime import datetime

from shiftline.errors import ShiftlineError
from shiftline.memory.recall import Memory, recall
from shiftline.memory.sources import Source, subject_key
from shiftline.redact import redact
from shiftline.vault.notes import Note, new_note, quoted
from shiftline.vault.store import Vault

MOST_PROPOSALS_A_TICKET = 5


class Changed(ShiftlineError):
    """A fact was edited between being read and being written."""


def all_facts(memory: Memory) -> list[Source]:
    return sorted(memory.index.where("kind = 'fact'"), key=lambda fact: (len(fact.id or ""), fact.id or "", fact.path))


def about(memory: Memory, subject: str) -> list[Source]:
    facts = (one for one in memory.index.claiming(subject) if one.kind == "fact")
    return [fact for fact in facts if subject_key(fact.detail("subject")) == subject_key(subject)]


def find_fact(memory: Memory, name: str) -> Source:
    """By its id, its file, or a subject that has one fact."""
    named = memory.index.named(re.sub(r"(?i)^F-?0*(?=\d+$)", "F-", name.strip()))
    if named and named.kind == "fact":
        if named.problem:
            raise ShiftlineError(named.problem)
        return named
    found = [fact for fact in about(memory, name) if fact.state != "retracted"]
    if len(found) != 1:
        several = f"{name} has several facts: {', '.join(fact.id or fact.path for fact in found)}. Name one."
        raise ShiftlineError(several if found else f"There is no fact {name}. `shiftline facts` shows them all.")
    return found[0]


def same_value(one: str, other: str) -> bool:
    return one.split() == other.split()


def propose(vault: Vault, subject: str, value: str, note: str, by: str, ticket: str) -> tuple[Source, bool]:
    """The fact, and whether it is new. A repeat adds its ticket to one that is still proposed, and never any words."""
    subject, value = (" ".join(redact(text).split()) for text in (subject, value))
    with vault.locked(), recall(vault) as memory:
        for fact in about(memory, subject):
            if same_value(fact.detail("value"), value):
                tickets = fact.lists.get("tickets", [])
                if fact.state == "proposed" and ticket not in tickets:
                    _set(vault, fact, {"tickets": [*tickets, ticket][-20:]}, f"{by} proposes it too")
                return fact, False
        proposed = memory.index.where("kind = 'fact' AND state = 'proposed'")
        if sum(fact.lists.get("tickets", [""])[0] == ticket for fact in proposed) >= MOST_PROPOSALS_A_TICKET:
            raise ShiftlineError(f"{MOST_PROPOSALS_A_TICKET} facts from this ticket already wait, which is the limit.")
        names = memory.index.column("id", "id LIKE 'F-%'") + _ever_added(vault)
        name = f"F-{max((int(name[2:]) for name in names), default=0) + 1}"
        fields: dict[str, str | list[str]] = {"id": name, "subject": subject, "value": value, "state": "proposed"}
        fields |= {"proposed_by": by, "tickets": [ticket], "date": _now()}
        content = new_note(fields, quoted(redact(note))).source.encode()
        vault.create({f"facts/{name}.md": content}, f"Propose {name}: {subject}")
    with recall(vault) as memory:
        return find_fact(memory, name), True


def confirm(vault: Vault, fact: Source, by: str, evidence: str) -> None:
    fields = {"state": "active", "confirmed_by": by, "confirmed": _now(), "evidence": evidence}
    fields |= {"refuted": "", "reason": ""}
    _set(vault, fact, fields, f"confirmed by {by}")


def demote(vault: Vault, fact: Source, state: str, why: str) -> None:
    _set(vault, fact, {"state": state, "reason": f"{_now()}: {redact(why)}"}, state)


def refute(vault: Vault, fact: Source, why: str) -> None:
    """A proposal that a probe disagrees with stays a proposal, and troubles nobody."""
    _set(vault, fact, {"refuted": why}, "refuted")


def _set(vault: Vault, fact: Source, fields: Mapping[str, str | list[str]], what: str) -> None:
    def change(note: Note) -> Note:
        if any(note.text(name) != fact.detail(name) for name in ("subject", "value")):
            raise Changed(f"{fact.path} was edited meanwhile, so it was left as it is.")
        if (note.word("state").lower() or "active") != fact.state:
            raise Changed(f"The state of {fact.path} changed meanwhile, so it was left as it is.")
        for name, value in fields.items():
            note = note.with_field(name, value) if value else note.without_field(name)
        return note

    vault.edit(fact.path, change, f"{fact.id or fact.path}: {what}")


def _ever_added(vault: Vault) -> list[str]:
    """So that the id of a fact that was deleted is not given again."""
    log = vault.history.git.attempt("log", "-50", "--format=", "--name-only", "--diff-filter=A", "--", "facts").out
    names = (path.removeprefix("facts/").removesuffix(".md") for path in log.splitlines())
    return [name for name in names if name.startswith("F-") and name[2:].isdecimal()]


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
