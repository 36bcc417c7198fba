"""Choosing notes that cover all of a ticket, so that a hundred on one of its words cannot crowd out the rest."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

# One of the ticket's words, and whether a note has it in its title.
Aspect = tuple[int, bool]


def covering(scores: Mapping[int, Mapping[Aspect, float]]) -> Iterator[int]:
    """Notes, best first. An aspect counts half for the second note that has it, a third for the third, and so on."""
    alike: dict[frozenset[Aspect], list[int]] = defaultdict(list)
    for note in sorted(scores, key=lambda note: sum(scores[note].values())):
        alike[frozenset(scores[note])].append(note)
    taken = Counter[Aspect]()

    def entry(group: list[int]) -> tuple[float, int, list[int]]:
        return -sum(score / (1 + taken[aspect]) for aspect, score in scores[group[-1]].items()), group[-1], group

    # Worth only falls, so a group that is still on top once it has been weighed again is the best.
    heap = sorted(map(entry, alike.values()))
    while heap:
        worth, _, group = fresh = entry(heapq.heappop(heap)[2])
        if heap and worth > heap[0][0]:
            heapq.heappush(heap, fresh)
            continue
        taken.update(scores[group[-1]].keys())
        yield group.pop()
        if group:
            heapq.heappush(heap, entry(group))
