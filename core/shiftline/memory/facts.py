"""Facts. An agent can only propose one. Only the operator's approval or a probe leads to `confirm`."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime

from shiftline.errors import ShiftlineError
from shiftline.log import ignoring
from shiftline.memory.recall import Memory, recall
from shiftline.memory.sources import Source, subject_key
from shiftline.vault.notes import Note, NoteError, new_note, parse, quoted
from shiftline.vault.store import Vault

MOST_PROPOSALS_A_TICKET = 5


class Changed(ShiftlineError):
    """A fact was edited between being read and being written."""


def all_facts(memory: Memory) -> list[Source]:
    return sorted(memory.index.where("kind = 'fact'"), key=lambda fact: (len(fact.id or ""), fact.id or "", fact.path))


def about(memory: Memory, subject: str) -> list[Source]:
    facts = (source for source in memory.index.claiming(subject) if source.kind == "fact")
    return [fact for fact in facts if subject_key(fact.detail("subject")) == subject_key(subject)]


def find_fact(memory: Memory, name: str) -> Source:
    """Find a fact by its id, by its file, or by a subject that has only one fact."""
    named = memory.index.named(re.sub(r"(?i)^F-?0*(?=\d+$)", "F-", name.strip()))
    if named and named.kind == "fact":
        if named.problem:
            raise ShiftlineError(named.problem)
        return named
    found = [fact for fact in about(memory, name) if fact.state != "retracted"]
    if not found:
        raise ShiftlineError(f"There is no fact {name}. `shiftline facts` shows them all.")
    if len(found) > 1:
        names = ", ".join(fact.id or fact.path for fact in found)
        raise ShiftlineError(f"{name} has several facts: {names}. Name one.")
    return found[0]


def same_value(first: str, second: str) -> bool:
    return first.split() == second.split()


def propose(vault: Vault, subject: str, value: str, note: str, by: str, ticket: str) -> tuple[Source, bool]:
    """Returns the fact, and whether it is new. Repeating a proposal only adds the ticket to it, never any text."""
    subject = " ".join(vault.secrets.redact(subject).split())
    value = " ".join(vault.secrets.redact(value).split())
    with vault.locked(), recall(vault) as memory:
        for fact in about(memory, subject):
            if same_value(fact.detail("value"), value):
                tickets = fact.lists.get("tickets", [])
                if fact.state == "proposed" and ticket not in tickets:
                    _update(vault, fact, {"tickets": [*tickets, ticket][-20:]}, f"{by} proposes it too")
                return fact, False
        for fact in about(memory, subject):
            if fact.state in ("active", "proposed") and any(
                same_value(old, value) for old in _past_values(vault, fact)
            ):
                raise ShiftlineError(f"Do not rely on it: the operator corrected that to {fact.detail('value')}.")
        proposed = memory.index.where("kind = 'fact' AND state = 'proposed'")
        if sum(fact.lists.get("tickets", [""])[0] == ticket for fact in proposed) >= MOST_PROPOSALS_A_TICKET:
            raise ShiftlineError(f"{MOST_PROPOSALS_A_TICKET} facts from this ticket already wait, which is the limit.")
        names = memory.index.column("id", "id LIKE 'F-%'") + _ids_in_history(vault)
        name = f"F-{max((int(name[2:]) for name in names), default=0) + 1}"
        fields: dict[str, str | list[str]] = {"id": name, "subject": subject, "value": value, "state": "proposed"}
        fields |= {"proposed_by": by, "tickets": [ticket], "date": _now()}
        content = new_note(fields, quoted(vault.secrets.redact(note))).source.encode()
        vault.create({f"facts/{name}.md": content}, f"Propose {name}: {subject}")
    with recall(vault) as memory:
        return find_fact(memory, name), True


def confirm(vault: Vault, fact: Source, by: str, evidence: str) -> None:
    fields = {"state": "active", "confirmed_by": by, "confirmed": _now(), "evidence": evidence}
    fields |= {"refuted": "", "reason": ""}
    _update(vault, fact, fields, f"confirmed by {by}")


def demote(vault: Vault, fact: Source, state: str, why: str) -> None:
    _update(vault, fact, {"state": state, "reason": f"{_now()}: {vault.secrets.redact(why)}"}, state)


def refute(vault: Vault, fact: Source, why: str) -> None:
    """Mark a proposal that its probe disagrees with. It stays a proposal, but no brief or request shows it."""
    _update(vault, fact, {"refuted": why}, "refuted")


def _update(vault: Vault, fact: Source, fields: Mapping[str, str | list[str]], summary: str) -> None:
    def change(note: Note) -> Note:
        if any(note.text(name) != fact.detail(name) for name in ("subject", "value")):
            raise Changed(f"{fact.path} was edited meanwhile, so it was left as it is.")
        if (note.word("state").lower() or "active") != fact.state:
            raise Changed(f"The state of {fact.path} changed meanwhile, so it was left as it is.")
        for name, value in fields.items():
            note = note.with_field(name, value) if value else note.without_field(name)
        return note

    vault.edit(fact.path, change, f"{fact.id or fact.path}: {summary}")


def _past_values(vault: Vault, fact: Source) -> Iterator[str]:
    """The fact's recent values in git. Only a person edits a value, so an earlier one was corrected."""
    git = vault.history.git
    for commit in git.attempt("log", "-50", "--format=%H", "--", fact.path).out.split():
        with ignoring(NoteError, doing=f"read an earlier version of {fact.path}"):
            yield parse((git.read(f"{commit}:./{fact.path}") or b"").decode(errors="replace")).text("value")


def _ids_in_history(vault: Vault) -> list[str]:
    """The ids of recently added facts, so that the id of a deleted fact is not used again."""
    names = (path.removeprefix("facts/").removesuffix(".md") for path in vault.history.recently_added("facts"))
    return [name for name in names if name.startswith("F-") and name[2:].isdecimal()]


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
