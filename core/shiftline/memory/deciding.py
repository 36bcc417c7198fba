"""Writing the operator's decisions, and finding those that may already answer an agent's question."""

import textwrap
from collections.abc import Mapping
from datetime import date

from shiftline.errors import ShiftlineError
from shiftline.memory.decisions import label
from shiftline.memory.recall import Memory, decisions_in
from shiftline.memory.sources import ACCEPTED, Source, decision_id, links_in
from shiftline.memory.words import indexed_terms, terms_by_word
from shiftline.vault.notes import MAX_NOTE_BYTES, new_note
from shiftline.vault.store import Vault, checked_title

_MOST_SHOWN = 3
_SEARCHED = 20
_QUESTION_CHARS, _ANSWER_CHARS = 110, 80


def write_decision(vault: Vault, title: str, body: str, parent: str, fields: Mapping[str, str]) -> Source:
    """Add a note to `decisions/`. It is accepted, unless `fields` give another `status`."""
    title, body = checked_title(title.replace("\0", "")), body.replace("\0", "")
    if vault.secrets.found_in(f"{title}\n{body}"):
        raise ShiftlineError("The decision holds one of your keys, and would be committed. Name its variable instead.")
    with vault.locked():
        above = decisions_in(vault).named(parent) if parent else ""
        name = _next_id(vault)
        header = {"title": title, "status": ACCEPTED, "parent": above, "date": date.today().isoformat(), **fields}
        content = new_note(header, body).source.encode()
        if len(content) > MAX_NOTE_BYTES:
            raise ShiftlineError(f"A note can hold {MAX_NOTE_BYTES:,} bytes, and this decision is longer.")
        vault.create({f"decisions/{name}.md": content}, f"Decide {name}: {title}")
        written = decisions_in(vault).find(name)
    assert written
    return written


def title_for(question: str, answer: str) -> str:
    """A title for the decision that keeps this answer."""
    parts = ((question.strip().partition("\n")[0], _QUESTION_CHARS), (answer, _ANSWER_CHARS))
    # Text without spaces has no word to stop at.
    return " ".join(
        short if (short := textwrap.shorten(text, width, placeholder="…")) != "…" else f"{text.strip()[:width]}…"
        for text, width in parts
    )


def may_answer(memory: Memory, question: str) -> list[Source]:
    """The decisions in force that use at least half of the words in a question's first line.

    There are none if the question names a decision, since its author has then looked at the decisions.
    """
    decisions = memory.decisions
    if not decisions.all or any(decision_id(name) and decisions.find(name) for name in links_in(question)):
        return []
    asked = question.strip().partition("\n")[0]
    words = set(terms_by_word(asked))

    def is_close(decision: Source) -> bool:
        known = set(indexed_terms(f"{decision.title}\n{decision.text[:20_000]}"))
        # A word's shortest forms are shared with too many other words.
        shared = sum(any(set(form.split()) <= known for form in word[-2:]) for word in words)
        return shared >= max(len(words) / 2, min(len(words), 2))

    found = map(memory.current, memory.index.matching(asked, ["decision"], _SEARCHED))
    in_force = (one for one in found if one.id and memory.may_show(one) and not decisions.bars(label(one)))
    return list(filter(is_close, in_force))[:_MOST_SHOWN]


def _next_id(vault: Vault) -> str:
    """An id above all that are in use. A ticket may name a decision that was deleted, or that is kept elsewhere."""
    names = [name for decision in decisions_in(vault).all for name in (decision.id or "", decision.path)]
    names += [*vault.history.recently_added("decisions"), *(card.decision or "" for card in vault.board().cards)]
    return f"D-{max((int(name[2:]) for name in filter(None, map(decision_id, names))), default=0) + 1}"
