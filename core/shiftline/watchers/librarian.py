"""The librarian: a small model that reads changed notes for prose that disagrees. It can only propose."""

import hashlib
from collections.abc import Callable
from functools import partial

from pydantic import BaseModel, Field

from shiftline.agents.loop import Opening, on_each_model, run_agent
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp, Rejected
from shiftline.agents.tools.base import Arguments, Name
from shiftline.config import Config
from shiftline.context.blocks import Block
from shiftline.errors import Interrupted
from shiftline.journal import views
from shiftline.journal.events import Perused
from shiftline.journal.opening import open_request
from shiftline.journal.store import Journal
from shiftline.log import log
from shiftline.memory.entries import passages
from shiftline.memory.recall import Memory, recall
from shiftline.memory.sources import RANKS, Source, key
from shiftline.models.caller import Caller
from shiftline.models.failures import Refused
from shiftline.requests.types.contradiction import DisagreeingNotes, about_prose
from shiftline.roles import Role
from shiftline.vault.agents import read_agent
from shiftline.vault.store import Vault
from shiftline.watchers.memory_upkeep import MOST_OPEN

LIBRARIAN = Role("librarian", tools=(), turns=3)
NOTES_A_WAKE_UP = 10
_NEIGHBOURS = 6
_PASSAGES = 4
_NOTE_CHARS = 12_000


class Disagreement(BaseModel):
    subject: str = Field(min_length=1, max_length=200, description="What they disagree about, in a few words.")
    quote: str = Field(min_length=10, max_length=500, description="The changed note's words, exactly.")
    other_path: Name
    other_quote: str = Field(min_length=10, max_length=500, description="The other note's words, exactly.")


class SubmitContradictions(Arguments):
    """Report where the changed note and another cannot both be true, or an empty list. This ends your work."""

    name = "submit_contradictions"
    contradictions: list[Disagreement] = Field(max_length=3)

    def accepted_requests(self, note: Source, others: list[Source]) -> list[DisagreeingNotes]:
        requests = []
        for found in self.contradictions:
            other = next((source for source in others if source.path == found.other_path), None)
            if other is None:
                raise Rejected(f"`other_path` must be one of: {', '.join(source.path for source in others)}.")
            quotes = [(note, found.quote), (other, found.other_quote)]
            for source, quote in quotes:
                if len(key(quote)) < 10 or key(quote) not in key(source.text):
                    raise Rejected(
                        f"{source.path} does not hold these words. Copy them exactly, from one line: {quote}"
                    )
            if key(found.quote) != key(found.other_quote):
                requests.append(about_prose(found.subject, quotes, LIBRARIAN.name))
        return requests


def unread(vault: Vault, journal: Journal) -> list[str]:
    """The notes that have changed since the librarian read them, newest first."""
    read = {event.path: event.digest for event in journal.events(Perused)}
    with recall(vault) as memory:
        notes = memory.index.where(f"kind IN {tuple(RANKS)}", order="n DESC")
        return [
            source.path for source in notes if read.get(source.path) != _digest(source) and _has_prose(memory, source)
        ][:NOTES_A_WAKE_UP]


def scan_note(
    vault: Vault, journal: Journal, config: Config, caller: Caller, path: str, raise_if_stopped: Callable[[], None]
) -> None:
    """Have the librarian compare a note with similar ones. It does nothing while too many contradictions are open."""
    if sum(request.asks.kind == "contradiction" for request in views.unsettled(journal)) >= MOST_OPEN:
        return
    with recall(vault) as memory:
        found = [source for source in memory.index.at([path]) if _has_prose(memory, source)]
        if not found:
            return
        note = memory.current(found[0])
        near = map(memory.current, memory.index.matching(f"{note.title}\n{note.text}", list(RANKS), 3 * _NEIGHBOURS))
        others = [source for source in near if source.path != path and _has_prose(memory, source)][:_NEIGHBOURS]
    requests = _consult(vault, journal, config, caller, note, others, raise_if_stopped) if others else []
    with journal.transaction():
        for request in requests:
            if not any(_same_notes(request, waiting) for waiting in views.unsettled(journal)):
                open_request(journal, request, once=True)
        journal.append(Perused(path=path, digest=_digest(note)))


def _consult(
    vault: Vault,
    journal: Journal,
    config: Config,
    caller: Caller,
    note: Source,
    others: list[Source],
    raise_if_stopped: Callable[[], None],
) -> list[DisagreeingNotes]:
    agent = read_agent(vault, LIBRARIAN)
    goal = [Block("changed_note", f"{note.path}\n{note.text[:_NOTE_CHARS]}")]
    goal += [
        Block("other_note", "\n".join([source.path, *passages(source, note.text, _PASSAGES)])) for source in others
    ]
    name = f"{agent.name}-{hashlib.sha256(repr([agent, goal]).encode(errors='replace')).hexdigest()[:12]}"
    cancelled = partial(_must_end, raise_if_stopped)
    run = AgentRun(name, agent, agent.first_models(config), config, vault, journal, caller, raise_if_stopped, cancelled)
    hand_off = SubmitContradictions.tool(lambda given: given.accepted_requests(note, others))
    try:
        return on_each_model(run, lambda run: run_agent(run, lambda: Opening(goal), [], hand_off))
    except (GaveUp, Refused) as error:
        log.warning("the librarian gave no report on %s: %s", note.path, error)
        return []


def _must_end(raise_if_stopped: Callable[[], None]) -> bool:
    try:
        raise_if_stopped()
    except Interrupted:
        return True
    return False


def _has_prose(memory: Memory, source: Source) -> bool:
    """Whether the librarian may read a note: it has text, is not withheld, and is not an agent's unconfirmed work."""
    return bool(source.text) and source.vouched and memory.may_show(source)


def _same_notes(new: DisagreeingNotes, waiting: views.Request) -> bool:
    old = waiting.as_type(DisagreeingNotes)
    return old is not None and {side.path for side in old.dispute.sides} == {side.path for side in new.dispute.sides}


def _digest(source: Source) -> str:
    return hashlib.sha256(source.text.encode(errors="replace")).hexdigest()[:16]
