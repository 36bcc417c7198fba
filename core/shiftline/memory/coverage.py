"""Chooses notes that cover the whole of a ticket, so that many notes on one word cannot crowd out the rest."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

# The position of one of the ticket's words, and whether a note has that word in its title.
Aspect = tuple[int, bool]


def covering(scores: Mapping[int, Mapping[Aspect, float]]) -> Iterator[int]:
    """Notes, best first. An aspect counts half for the second note that has it, a third for the third, and so on."""
    # Notes with the same aspects form a group, with the best one last.
    groups: dict[frozenset[Aspect], list[int]] = defaultdict(list)
    for note in sorted(scores, key=lambda note: sum(scores[note].values())):
        groups[frozenset(scores[note])].append(note)
    times_covered = Counter[Aspect]()

    def heap_entry(group: list[int]) -> tuple[float, int, list[int]]:
        best = group[-1]
        value = sum(score / (1 + times_covered[aspect]) for aspect, score in scores[best].items())
        return -value, best, group

    # A group's value can only fall, so one that is still on top after it is scored again is the best.
    heap = sorted(map(heap_entry, groups.values()))
    while heap:
        _, _, group = heapq.heappop(heap)
        rescored = heap_entry(group)
        if heap and rescored[0] > heap[0][0]:
            heapq.heappush(heap, rescored)
            continue
        times_covered.update(scores[group[-1]].keys())
        yield group.pop()
        if group:
            heapq.heappush(heap, heap_entry(group))
