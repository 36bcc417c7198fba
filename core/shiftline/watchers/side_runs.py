"""An agent's run that a watcher starts on a change, outside the stages of its ticket."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from shiftline.agents.catalog import tools_for
from shiftline.agents.loop import Opening, on_each_model, run_agent
from shiftline.agents.run import AgentRun
from shiftline.agents.toolbox import V
from shiftline.agents.tools.base import Tool
from shiftline.agents.tools.tree import AgentTree
from shiftline.checks.named_runs import FreshTrees
from shiftline.context.assembly import DIFF_TOKENS, OPENING_SHARE, project_rules
from shiftline.context.blocks import Block
from shiftline.errors import Interrupted
from shiftline.evidence.flags.secret_patterns import masked
from shiftline.journal import views
from shiftline.journal.store import Journal
from shiftline.memory.rule_notes import RuleNote
from shiftline.models.caller import Caller
from shiftline.repo.change import Change
from shiftline.repo.diff import as_patch, read_change
from shiftline.trees.clean import clean_tree
from shiftline.trees.dependencies import setup_for
from shiftline.trees.making import Trees
from shiftline.vault.agents import Agent
from shiftline.vault.store import Vault


@dataclass(frozen=True)
class SideRuns:
    """Their calls count against the day's budget, and not against a ticket's."""

    vault: Vault
    journal: Journal
    trees: Trees
    caller: Caller
    cancelled: Callable[[], bool]

    def raise_if_stopped(self) -> None:
        if self.cancelled() or views.pause(self.journal):
            raise Interrupted("the next wake-up goes on")

    def fresh_trees(self, ticket: str, change: Change) -> FreshTrees:
        setup = setup_for(self.trees.mirror, self.journal, ticket, change.base)
        return FreshTrees(self.trees, setup, self.raise_if_stopped, self.cancelled)

    def diff(self, tag: str, change: Change, rules: Sequence[RuleNote]) -> Block:
        """The part of a change that the rules cover."""
        files = read_change(self.trees.mirror.git, change.base, change.head)
        covered = [file for file in files if any(rule.covers(file.path) for rule in rules)]
        return Block(tag, masked(as_patch(covered)), DIFF_TOKENS)

    @contextmanager
    def start(self, agent: Agent, goal: Sequence[Block], commit: str, setup: str) -> Iterator[AgentRun]:
        """A run in a checkout of `commit`. It is named after what it is given, so an interrupted one is resumed."""
        trees, config = self.trees, self.trees.config
        given = repr([agent, goal, commit]).encode(errors="replace")
        name = f"{agent.name}-{hashlib.sha256(given).hexdigest()[:12]}"
        models = agent.first_models(config)
        run = AgentRun(name, agent, models, config, self.vault, self.journal, self.caller, self.raise_if_stopped)
        copy = partial(clean_tree, trees, commit, setup, self.cancelled, reuse_build=True)
        with (
            clean_tree(trees, commit, None, self.cancelled) as files,
            closing(AgentTree(trees, files, commit, self.cancelled, copy, setup)) as tree,
        ):
            yield replace(run, cancelled=self.cancelled, works_in=tree)


def finish(run: AgentRun, goal: Sequence[Block], hand_off_for: Callable[[AgentRun], Tool[V]]) -> V:
    def attempt(run: AgentRun) -> V:
        opening = Opening(goal, project_rules("", {}, run.config), (run.window or math.inf) * OPENING_SHARE)
        return run_agent(run, lambda: opening, tools_for(run), hand_off_for(run))

    return on_each_model(run, attempt)
