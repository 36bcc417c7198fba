"""Starting an agent's run on a ticket, or picking up the one that was put aside."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shiftline.agents.learning import LoadSkill
from shiftline.agents.loop import converse
from shiftline.agents.toolbox import H, Toolbox, V, tools_of
from shiftline.agents.tools import Bench
from shiftline.agents.voices import outcome_of
from shiftline.boundary.hooks import Hooks
from shiftline.boundary.process import clip
from shiftline.boundary.sandbox import Tree
from shiftline.config import Hook
from shiftline.context.assembly import MAX_FAILURE_CHARS, Block, opening, project_rules, skill_headers, ticket_block
from shiftline.context.transcript import Transcript
from shiftline.engine.job import Job
from shiftline.gate.causes import REVERT
from shiftline.journal import views
from shiftline.journal.asking import announce
from shiftline.journal.events import Briefed, RunEnded, RunStarted
from shiftline.memory import skills
from shiftline.memory.brief import brief, relied_on
from shiftline.memory.recall import recall
from shiftline.vault.agents import Agent, read_agent, read_contract
from shiftline.vault.store import Vault
from shiftline.vault.tickets import Ticket


def transcript_path(vault: Vault, run: str) -> Path:
    return vault.private / "runs" / f"{run}.jsonl"


@dataclass(frozen=True)
class Assignment:
    """What a run is given. `base` is the commit that it starts from; `earlier` the unfinished run to resume."""

    job: Job
    ticket: Ticket
    agent: str
    base: str
    earlier: views.Run | None

    def run(
        self, tree: Tree, goal: Sequence[Block], handoff: type[H], accept: Callable[[H, Bench], V]
    ) -> tuple[V, RunEnded]:
        """The hand-off's value, and the event to record together with it."""
        job, config, vault = self.job, self.job.trees.config, self.job.lanes.vault
        agent = read_agent(vault, self.agent)
        models = [config.model(name) for name in (agent.model, agent.fallback) if name]
        tools, contract = tools_of(agent), read_contract(vault)
        run = self.earlier.id if self.earlier else self._start(models[0].name)
        hooks = Hooks(job.trees, tree.repo.resolve(), run, transcript_path(vault, run), self._ignored, job.cancelled)
        writable = self.agent == "developer"
        bench = Bench(
            job.trees, tree, writable, job.journal, run, job.id, self.agent, job.cancelled, hooks, vault, agent.skills
        )
        toolbox = Toolbox(bench, tools, handoff, lambda given: accept(given, bench))
        transcript = Transcript(transcript_path(vault, run))
        if not transcript.entries:
            mirror, (headers, briefing) = job.trees.mirror, self._recall(agent, run)
            rules = project_rules(contract, mirror.text(mirror.fork_point(self.base), "AGENTS.md"), config)
            blocks = [briefing, ticket_block(self.ticket), self._operator_words(), self._earlier_actions(bench), *goal]
            declared = [one for one in toolbox.declarations() if headers.text or one != LoadSkill.declaration()]
            transcript.begin(opening(agent.instructions, [headers, *rules], blocks), declared)
        value = converse(transcript, toolbox, job.caller, models, job.check)
        job.ticket()
        return value, RunEnded(ticket=job.id, run=run, outcome="handed off")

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
        return Block("earlier_requests", "\n\n".join(done))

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
    if run and (told := relied_on(job.journal, job.id, run.id)):
        with recall(job.lanes.vault) as memory:
            return run if memory.still_hold(told) else None
    return run


def end_live_runs(job: Job, reason: str) -> None:
    for run in views.runs(job.journal, ticket=job.id):
        if run.live:
            job.journal.append(RunEnded(ticket=job.id, run=run.id, outcome="stopped", reason=reason))
