"""A past of approved merges in a world's journal, since taking twenty tickets through the line is too slow for a test.

`benchmarks/soak.py` takes them through it.
"""

from shiftline.journal.events import Merged, RequestClosed
from shiftline.journal.opening import open_request
from shiftline.requests.recording import decide
from world import independent_test, proven, ticket_of


def approve_again(world, merge, times):
    """Record that the operator approved the same kind of change on other tickets."""
    journal, (merged,) = world.line.journal, world.events(Merged)[:1]
    for _ in range(times):
        ticket = f"T-{1000 + journal.head()}"
        name = open_request(journal, merge.model_copy(update={"ticket": ticket, "cause": ticket}))
        decide(journal, name, "approved", "", "operator")
        own = {"ticket": ticket, "request": name}
        journal.append(merged.model_copy(update=own), RequestClosed(**own, outcome="done"))


def approve_a_run(world, length):
    """T-1 is built and approved, and the others are like it. Returns its payload."""
    world.model.tester = independent_test()
    world.model.developer = lambda asked: proven(ticket_of(asked))
    request = world.build()
    world.approve(request.id)
    approve_again(world, request.merge, length - 1)
    return request.merge


def earn_a_rule(world):
    approve_a_run(world, 20)
    world.line.tick()
