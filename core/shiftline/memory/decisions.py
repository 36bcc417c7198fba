"""The tree of decisions, and whether the work under one may run."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from shiftline.memory.sources import ACCEPTED, STATUS_WORDS, SUPERSEDED, Source, decision_id, key
from shiftline.vault.tickets import Card

_NAMED = r"\b(?:d|adr)-\d+\b"
_BETWEEN = r"(?: *(?:still|now|not|n't|yet|never|already|only|an?|been|be)\b)*"
_STATUS = rf"(?P<between>{_BETWEEN}) *(?P<word>{'|'.join(STATUS_WORDS)})\b"
# "D-3 is open" and "still undecided (D-3)" state a status. "Per D-3, open the file" does not.
_STATES = re.compile(
    rf"(?:{_NAMED}(?:'s)?(?: \([^)]*\))?(?:[ .]status)? *(?:[:=(]|is|was|has|had|remains|stays)"
    rf"|\b(?:is|are) (?=still|not yet)|\bremains){_STATUS}"
)


class Decisions:
    """Each decision's `state` here takes in that an accepted one may supersede it."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._index(list(sources))
        replaced = {
            old.path
            for one in self.all
            for name in one.lists.get("supersedes", [])
            if one.state == ACCEPTED and (old := self.find(name)) and old != one
        }
        replaced |= {one.path for one in self.all if "superseded_by" in one.lists}
        self._index([replace(one, state=SUPERSEDED) if one.path in replaced else one for one in self.all])

    def find(self, name: str | None) -> Source | None:
        typed = key(name or "").removesuffix(".md")
        number = decision_id(typed) or ""
        # `ADR-0001` is first of all the record that was imported with that number, which may be D-7 now.
        imported = self._by_old_id.get(number) if typed.startswith(("adr", "decision")) else None
        return self._by_name.get(typed) or imported or self._by_name.get(key(number))

    def parent(self, decision: Source) -> Source | None:
        return self.find(next(iter(decision.lists.get("parent", [])), None))

    def chain(self, name: str | None) -> list[Source]:
        """A decision and those above it, up to the root."""
        chain: dict[str, Source] = {}
        decision = self.find(name)
        while decision and decision.path not in chain:
            chain[decision.path] = decision
            decision = self.parent(decision)
        return list(chain.values())

    def bars(self, name: str | None) -> str | None:
        """Why work under this decision may not run, if it may not."""
        chain = self.chain(name)
        for link in chain:
            for one in self._by_id.get(link.id or "", [link]):
                state = "marked `overruled`" if "overruled" in one.lists else one.state
                if one.problem or state not in ("", ACCEPTED):
                    above = "" if link == chain[0] else f" is under {label(one)}, which"
                    fate = f"cannot be read ({one.problem})" if one.problem else f"is {state}"
                    return f"its decision {label(chain[0])}{above} {fate}"
        return None

    def misstated_in(self, text: str) -> bool:
        """Whether English prose plainly gives a decision another status than it has."""
        for sentence in re.split(r"[.;\n]\s", text.lower()):
            for said in _STATES.finditer(sentence):
                denied = re.search("not|n't|never|yet", said["between"]) is not None
                for one in filter(None, map(self.find, re.findall(_NAMED, said[0]) or re.findall(_NAMED, sentence))):
                    if one.state and (one.state == STATUS_WORDS[said["word"]]) == denied:
                        return True
        return False

    def beneath(self, decision: Source, cards: Iterable[Card]) -> list[Card]:
        """The tickets under a decision, at any depth."""
        return [
            card for card in cards if card.decision and decision.path in (one.path for one in self.chain(card.decision))
        ]

    def outline(self) -> list[Source]:
        """Every decision, each below its parent."""
        return sorted(self.all, key=lambda one: [(len(label(up)), label(up)) for up in self.chain(one.path)[::-1]])

    def problems(self) -> Iterator[str]:
        for name, holders in self._by_id.items():
            if len(holders) > 1:
                yield f"{' and '.join(one.path for one in holders)} share the id {name}; give one another `id`"
        for one in self.all:
            named = next(iter(one.lists.get("parent", [])), "")
            if decision_id(named) and not self.parent(one):
                yield f"{one.path} names the parent {named}, which does not exist"
            elif self.parent(self.chain(one.path)[-1]) == one:
                yield f"the parents of {one.path} go in a circle"

    def _index(self, decisions: list[Source]) -> None:
        self.all = decisions
        self._by_name = {name: one for one in reversed(decisions) for name in one.names}
        self._by_old_id = {number: one for one in reversed(decisions) if (number := decision_id(one.detail("old_id")))}
        self._by_id: dict[str, list[Source]] = {}
        for one in decisions:
            if one.id:
                self._by_id.setdefault(one.id, []).append(one)
                self._by_name[key(one.id)] = self._by_id[one.id][0]


def label(source: Source) -> str:
    return source.id or source.path
