"""Starting an agent's run on a ticket, or picking up the one that was put aside."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from shiftline.agents.learning import LoadSkill
from shiftline.agents.loop import converse
from shiftline.agents.scout import send_scout
from shiftline.agents.speaker import Speaker
from shiftline.agents.toolbox import H, Toolbox, V, tools_of
from shiftline.agents.tools import Bench
from shiftline.agents.voices import outcome_of
from shiftline.boundary.hooks import Hooks
from shiftline.boundary.process import clip
from shiftline.boundary.sandbox import Tree
from shiftline.config import Hook
from shiftline.context.assembly import (
    MAX_FAILURE_CHARS,
    OPENING_SHARE,
    REPORT_TOKENS,
    opening,
    project_rules,
    skill_headers,
    ticket_block,
)
from shiftline.context.blocks import Block, tokens_in
from shiftline.context.product import Product
from shiftline.context.status import Standing
from shiftline.context.transcript import Transcript
from shiftline.engine.job import Job
from shiftline.errors import extra
from shiftline.evidence.secrets import masked
from shiftline.journal import views
from shiftline.journal.asking import announce
from shiftline.journal.causes import REVERT
from shiftline.journal.events import Briefed, RunEnded, RunStarted
from shiftline.memory import skills
from shiftline.memory.brief import brief, relied_on
from shiftline.memory.recall import recall
from shiftline.models.budget import purse
from shiftline.models.client import window_of
from shiftline.vault.agents import OUTSIDE, OUTSIDE_NOTE, Agent, read_agent, read_contract
from shiftline.vault.tickets import Ticket


@dataclass(frozen=True)
class Assignment:
    """What a run is given. `base` is the commit that it starts from; `earlier` the unfinished run to resume."""

    job: Job
    ticket: Ticket
    agent: str
    base: str
    earlier: views.Run | None

    def run(
        self, tree: Tree, goal: Sequence[Block], handoff: type[H], accept: Callable[[H, Bench], V], shown: str = ""
    ) -> tuple[V, RunEnded]:
        """The hand-off's value, and the event to record with it. `shown` is the tree's commit, if not `base`."""
        job, config, vault = self.job, self.job.trees.config, self.job.lanes.vault
        agent = read_agent(vault, self.agent)
        models = [config.model(name) for name in (agent.model, agent.fallback) if name]
        tools, contract, speaker = tools_of(agent), read_contract(vault), Speaker(job.caller, models, job.check)
        run = (
            self.earlier.id
            if self.earlier
            else self._start(OUTSIDE + agent.command if agent.command else models[0].name)
        )
        transcript = Transcript(vault.transcript(run))
        product = Product(job.trees.mirror, shown or self.base, config, masked)
        bench = Bench(
            trees=job.trees,
            tree=tree,
            writable=self.agent == "developer",
            journal=job.journal,
            run=run,
            ticket=job.id,
            agent=self.agent,
            cancelled=job.cancelled,
            hooks=Hooks(job.trees, tree.repo.resolve(), run, transcript.path, self._ignored, job.cancelled),
            vault=vault,
            transcript=transcript,
            scout=partial(send_scout, speaker, product.outline),
            window=None if agent.command else window_of(models[0]),
            skills=agent.skills,
        )
        toolbox = Toolbox(bench, tools, handoff, lambda given: accept(given, bench))
        if agent.command:
            value = self._run_outside(agent, toolbox, goal)
            return value, RunEnded(ticket=job.id, run=run, outcome="handed off")
        if not transcript.entries:
            mirror, (headers, briefing) = job.trees.mirror, self._recall(agent, run)
            declared = [one for one in toolbox.declarations() if headers.text or one != LoadSkill.declaration()]
            room = (bench.window or math.inf) * OPENING_SHARE - tokens_in(json.dumps(declared))
            rules = project_rules(contract, mirror.text(mirror.fork_point(self.base), "AGENTS.md"), config)
            blocks = [*product.blocks(self.ticket, room), briefing, ticket_block(self.ticket), self._operator_words()]
            blocks += [self._earlier_actions(bench), *goal]
            messages = opening(agent.instructions, [headers, *rules], blocks, room)
            transcript.begin(messages, declared, digest=self.ticket.digest)
        value = converse(toolbox, speaker, config.budget.run_turns, partial(self._standing, run))
        job.ticket()
        return value, RunEnded(ticket=job.id, run=run, outcome="handed off")

    def _run_outside(self, agent: Agent, toolbox: Toolbox[H, V], goal: Sequence[Block]) -> V:
        """It has tools and a context of its own, so it is given only the rules and the goal."""
        session, bench = extra("shiftline.agents.outside", "acp").Session, toolbox.bench
        if not bench.transcript.entries:
            rules = project_rules("", None, bench.trees.config)
            blocks = [ticket_block(self.ticket), self._operator_words(), *goal]
            messages = opening(bench.vault.note(OUTSIDE_NOTE).body.strip(), rules, blocks)
            bench.transcript.begin(messages, [], digest=self.ticket.digest, outside=agent.command)

        def accept(said: str) -> V:
            return toolbox.accept(toolbox.handoff.model_validate({"summary": said.replace("\0", "")}))

        value: V = session(bench, agent.command, accept, self.job.check).run()
        return value

    def _standing(self, run: str) -> Standing:
        job, config = self.job, self.job.trees.config
        purses = [purse(job.journal, config, "run", run), purse(job.journal, config, "ticket", job.id)]
        return Standing(job.ticket(), config.budget.run_turns, purses)

    def _recall(self, agent: Agent, run: str) -> tuple[Block, Block]:
        """The skills' headers, and the brief for an agent that gets one."""
        job, text = self.job, ""
        with recall(job.lanes.vault) as memory:
            offered = skills.offered(memory, agent.skills) if LoadSkill.name in agent.tools else {}
            if agent.gets_brief:
                made = brief(memory, job.journal, agent, self.ticket, job.trees.config.memory.brief_tokens)
                job.journal.append(Briefed(ticket=job.id, run=run, sources=made.sources))
                text = made.text
        return skill_headers({name: skills.description_of(one) for name, one in offered.items()}), Block("brief", text)

    def _start(self, model: str) -> str:
        journal = self.job.journal
        with journal.transaction():
            end_live_runs(self.job, "a new run took its place")
            run = views.next_id(journal, "runs", "run")
            journal.append(
                RunStarted(
                    ticket=self.job.id,
                    run=run,
                    agent=self.agent,
                    model=model,
                    base=self.base,
                    digest=self.ticket.digest,
                )
            )
            return run

    def _ignored(self, hook: Hook, what: str) -> None:
        text = f"the hook `{hook.command}` answered `{what}`, which is ignored: a hook can only block"
        announce(self.job.journal, f"hook:{hook.command}:{what}", text)

    def _earlier_actions(self, bench: Bench) -> Block:
        """So that a new run does not ask again for what an earlier one was given."""
        done = [
            f"{request.asks.action.command}\n{clip(outcome_of(bench, request), MAX_FAILURE_CHARS)}"
            for request in views.requests(self.job.journal, ticket=self.job.id, state="closed")
            if request.asks.action and request.verdict and self.agent != "reviewer"
        ]
        return Block("earlier_requests", "\n\n".join(done), REPORT_TOKENS)

    def _operator_words(self) -> Block:
        """Everything that the operator has said about the ticket. The reviewer gets none of the developer's words."""
        said = []
        for request in views.requests(self.job.journal, ticket=self.job.id):
            asks = request.asks
            if asks.kind == "merge" and request.verdict == "rejected":
                said.append(f"Rejected an earlier change: {request.reply}")
            elif asks.cause.startswith(REVERT) and request.verdict == "approved":
                said.append(f"Reverted an earlier change after it was merged. {request.reply}")
            elif asks.kind == "question" and request.reply and self.agent != "reviewer":
                said.append(f"Was asked: {asks.detail}\nReplied: {request.reply}")
            elif asks.cause.startswith("instruction:") and request.verdict == "approved":
                said.append(f"Allowed following this: {asks.title}")
            elif request.verdict == "answered":
                said.append(f"Said: {request.reply}")
        return Block("operator", "\n\n".join(said))


def unfinished_run(job: Job, ticket: Ticket, agent: str) -> views.Run | None:
    """A run can be resumed for as long as the ticket asks for what it asked for then, and its brief holds."""
    runs = views.runs(job.journal, ticket=job.id, last=1)
    run = next((run for run in runs if run.live and (run.agent, run.digest) == (agent, ticket.digest)), None)
    if run and run.model.startswith(OUTSIDE) != bool(read_agent(job.lanes.vault, agent).command):
        return None
    if run and (told := relied_on(job.journal, job.id, run.id)):
        with recall(job.lanes.vault) as memory:
            return run if memory.still_hold(told) else None
    return run


def end_live_runs(job: Job, reason: str) -> None:
    for run in views.runs(job.journal, ticket=job.id):
        if run.live:
            job.journal.append(RunEnded(ticket=job.id, run=run.id, outcome="stopped", reason=reason))
