"""The copy in which an agent that may not change files runs its commands. Nothing else reads that copy."""

from collections.abc import Iterator
from contextlib import contextmanager

from shiftline.agents.roles import role_named
from shiftline.agents.tools.context import RunContext
from shiftline.journal import views
from shiftline.journal.events import Built
from shiftline.sandbox.base import Tree
from shiftline.trees.clean import clean_tree
from shiftline.trees.dependencies import setup_for

_MESSAGE = "The change under review"
_NEW_COPY = "[Your run was resumed in a fresh copy. What your earlier commands wrote is gone.]\n"


def working_tree(context: RunContext) -> tuple[Tree, str]:
    """Where the agent's commands run, and a note for the model if that is no longer the tree that it was."""
    if tree := context.tree if context.writable else context.throwaway.tree:
        return tree, ""
    tree = context.throwaway.open(throwaway_copy(context))
    note = _NEW_COPY if context.transcript.last("copied") else ""
    context.transcript.append({"copied": True})
    return tree, note


@contextmanager
def throwaway_copy(context: RunContext) -> Iterator[Tree]:
    """A checkout of the run's commit. An independent agent gets the change as one commit, with a neutral message."""
    journal = context.journal
    (run,) = views.runs(journal, id=context.run)
    commit = base = run.base
    built = [event for event in journal.events(Built, ticket=context.ticket) if event.commit == commit]
    independent = role_named(context.agent).independent
    if built or independent:
        base = (built and built[-1].base) or context.mirror.fork_point(commit)
    if independent and commit != base:
        commit = context.mirror.commit(f"{commit}^{{tree}}", [base], _MESSAGE)
    with clean_tree(
        context.trees, commit, setup_for(context.mirror, journal, context.ticket, base), context.cancelled
    ) as tree:
        yield tree
