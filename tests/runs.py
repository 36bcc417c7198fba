"""An agent's run in a real checkout and sandbox, with no ticket and no engine."""

from contextlib import contextmanager

from shiftline.agents.catalog import tools_for
from shiftline.agents.handoffs.work import SubmitWork
from shiftline.agents.loop import Opening, run_agent
from shiftline.agents.run import AgentRun
from shiftline.agents.tools.tree import AgentTree
from shiftline.context.blocks import Block
from shiftline.identity.state import state_of
from shiftline.models.caller import Caller
from shiftline.roles import Role
from shiftline.trees.clean import clean_tree
from shiftline.trees.making import Trees
from shiftline.vault.agents import Agent
from world import SUBMIT

BUILDER = Role("builder", writes=True)
TOOLS = ("read", "search", "glob", "write", "edit", "run", "plan", "scout")


def new_run(world, tools=TOOLS, tree=None):
    line = world.line
    agent, config = Agent(BUILDER, ("default",), None, tools, "You build."), line.config()
    models = agent.first_models(config)
    return AgentRun("builder-1", agent, models, config, line.vault, line.journal, Caller(line.journal), works_in=tree)


@contextmanager
def checkout(world):
    line = world.line
    trees = Trees(line.config(), line.vault.root, state_of(line.journal), line.vault.secrets, journal=line.journal)
    base = trees.mirror.fetch_base()
    with clean_tree(trees, base, None) as tree:
        yield AgentTree(trees, tree, base)


def finish(run, *more_tools):
    """Returns the summary. The hand-off is the developer's, so `model.developer` gives the replies."""
    hand_off = SubmitWork.tool(lambda work: work.summary)
    return run_agent(run, lambda: Opening([Block("task", "Build it.")]), [*tools_for(run), *more_tools], hand_off)


def run_alone(world, *replies):
    if replies:
        world.model.developer = list(replies)
    with checkout(world) as tree:
        return finish(new_run(world, tree=tree))


def tool_results(world, *calls):
    run_alone(world, *calls, SUBMIT)
    return world.model.results()
