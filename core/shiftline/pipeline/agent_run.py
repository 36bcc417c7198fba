"""Starting an agent's run on a ticket, or resuming the one that was suspended."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError

from shiftline.agents.catalog import EDITING_TOOLS, tool_names, tools_for
from shiftline.agents.handoffs.no_change import no_change_tool
from shiftline.agents.handoffs.split import split_tool
from shiftline.agents.loop import Opening, run_agent
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp, Rejected
from shiftline.agents.toolbox import V
from shiftline.agents.tools.base import AnyTool, Arguments, Tool
from shiftline.agents.tools.memory import SkillArguments
from shiftline.agents.tools.operator import outcome_of
from shiftline.agents.tools.tree import AgentTree
from shiftline.checks.running import MAX_FAILURE_CHARS
from shiftline.config.models import Model
from shiftline.context.assembly import (
    OPENING_SHARE,
    REPORT_TOKENS,
    feature_block,
    for_tools,
    project_rules,
    ticket_block,
)
from shiftline.context.blocks import Block, tokens_in
from shiftline.context.decision import decision_block
from shiftline.context.images import TicketImages, images_of
from shiftline.context.instructions import Instructions
from shiftline.context.product import ProductView
from shiftline.context.rule_notes import rules_block
from shiftline.context.run_status import RunStatus
from shiftline.context.transcript import Transcript
from shiftline.evidence.flags.secret_patterns import masked
from shiftline.journal import views
from shiftline.journal.events import Briefed, Built, ImagesUnseen, RunEnded, RunStarted
from shiftline.journal.opening import announce
from shiftline.journal.pages import UnseenImage
from shiftline.log import ignoring
from shiftline.memory import skills
from shiftline.memory.brief import brief, relied_on
from shiftline.memory.recall import recall
from shiftline.memory.rule_notes import RuleNote
from shiftline.models.budget import budget_state
from shiftline.models.failures import Misconfigured, Refused
from shiftline.models.images import image_tokens, why_blind
from shiftline.pipeline.attached_rules import as_given, files_named_in, rules_for, show_further_rules
from shiftline.pipeline.escalation import NextModel, models_left, moving_up
from shiftline.pipeline.job import Job
from shiftline.pipeline.outside import from_closing_words, pass_on_rejection
from shiftline.requests.actions import ActionRequest
from shiftline.requests.assumptions import assumptions_of, sources_of
from shiftline.requests.types import type_of
from shiftline.requests.types.question import Question
from shiftline.roles import OpeningPart, Role
from shiftline.sandbox.base import Tree
from shiftline.sandbox.files import FileRefused
from shiftline.sandbox.process import clip
from shiftline.trees.clean import clean_tree
from shiftline.vault.agents import OUTSIDE, Agent, read_agent, read_contract
from shiftline.vault.lane import WORKED
from shiftline.vault.tickets import Ticket

H = TypeVar("H", bound=Arguments)


@dataclass(frozen=True)
class Assignment:
    """What a run is given. It starts from `base`, or from a change's `head`. `earlier` is a run to resume."""

    job: Job
    ticket: Ticket
    role: Role
    base: str
    earlier: views.Run | None
    head: str = ""
    may_split: bool = False

    def run(
        self, tree: Tree, goal: Sequence[Block], handoff: type[H], accept: Callable[[H, AgentRun], V], shown: str = ""
    ) -> tuple[V, RunEnded]:
        """Run the agent. Returns what `accept` gave and the `RunEnded` to record. `shown` is the tree's commit."""
        job, role = self.job, self.role
        assert handoff.name in role.hand_offs
        agent = read_agent(job.vault, role)
        ladder = models_left(job, self.ticket, agent, self.base, self.earlier)
        models = agent.with_fallback(job.config, ladder[0][1])
        # These two calls raise on a faulty agent note or contract, so they come before the run is recorded.
        tool_names(agent)
        contract = read_contract(job.vault)
        name = self.earlier.id if self.earlier else self._start(agent, models[0])
        copy = None if role.edits_its_tree else self._throwaway_copy
        setup = job.setup_for(self.base)
        place = AgentTree(job.trees, tree, shown or self.head or self.base, job.cancelled, copy, setup)
        config, vault, journal = job.config, job.vault, job.journal
        run = AgentRun(
            name, agent, models, config, vault, journal, job.caller, job.raise_if_stopped, job.cancelled, job.id, place
        )

        def accepted(given: H) -> V:
            if files := files_named_in(given):
                show_further_rules(job, run, files)
            return accept(given, run)

        hand_off = handoff.tool(accepted) if config.browser else handoff.tool(accepted).without("pages")
        if agent.command:
            pass_on_rejection(run.record)
            value = run_agent(run, partial(self._outside_opening, run, goal), [], from_closing_words(run, hand_off))
            return value, self._handed_off(run)
        tools = [*tools_for(run), *self._other_hand_offs(run)]
        if role.tests:
            _replay_edits(run.transcript, tools)
        opening = partial(self._opening, run, contract, goal, [*tools, hand_off])
        try:
            with closing(place):
                value = run_agent(run, opening, tools, hand_off, partial(self._status, run.id))
        except (GaveUp, Refused, Misconfigured) as error:
            if not ladder[1:]:
                raise
            ended = RunEnded(ticket=job.id, run=run.id, outcome="failed", reason=str(error))
            job.record(ended, moving_up(job, agent, ladder, str(error)))
            raise NextModel from error
        job.ticket()
        return value, self._handed_off(run)

    def _other_hand_offs(self, run: AgentRun) -> list[AnyTool]:
        """The role's tools that end a run without the stage's usual result: no change, or a split."""
        possible = [no_change_tool(run.record, run.vault, self.job.mirror)]
        if self.may_split:
            possible.append(split_tool(run.id))
        return [tool for tool in possible if tool.name in self.role.hand_offs]

    def _opening(self, run: AgentRun, contract: str, goal: Sequence[Block], tools: Sequence[Tool[Any]]) -> Opening:
        attached = rules_for(self.job, run)
        headers, briefing = self._recall(run.agent, run.id, attached)
        undeclared = [] if headers.text else [SkillArguments.name]
        declared = {tool.name: tool.declaration for tool in tools if tool.name not in undeclared}
        room = (run.window or math.inf) * OPENING_SHARE - tokens_in(json.dumps(list(declared.values())))
        rules = [headers, *project_rules(for_tools(contract, declared), self._product_rules(), run.config)]
        images = self._images(run, room / 2)
        room -= image_tokens({"images": images.attachments})
        parts: dict[OpeningPart, list[Block]] = {
            "product": self._product(run).blocks(self.ticket, room, self.role),
            "brief": [briefing],
            "ticket": [*self._ticket_blocks(attached), images.block],
            "earlier_requests": [self._earlier_requests()],
        }
        blocks = [block for part in self.role.opening for block in parts[part]]
        facts: dict[str, Any] = {"digest": self.ticket.digest, "unseen": images.unseen, **as_given(attached)}
        board = run.vault.board()
        if sum(card.lane in WORKED and not board.parts(card) for card in board.cards) > run.config.clock.parallel:
            facts["tickets_wait"] = True
        return Opening([*blocks, *goal], rules, room, images.attachments, undeclared, facts)

    def _outside_opening(self, run: AgentRun, goal: Sequence[Block]) -> Opening:
        """The opening for an outside agent. It is short, since such an agent reads the product by itself."""
        # An outside agent looks only for its own instructions file, so the others are named here.
        files = ", ".join(self._product_rules())
        rules = project_rules("", {"": f"Read and follow: {files}"} if files else {}, run.config)
        images = self._images(run, 0)
        facts = {"digest": self.ticket.digest, "outside": run.agent.command, "unseen": images.unseen}
        attached = rules_for(self.job, run)
        blocks = [*self._ticket_blocks(attached), images.block, self._product(run).layout(), *goal]
        return Opening(blocks, rules, facts={**facts, **as_given(attached)})

    def _product(self, run: AgentRun) -> ProductView:
        return ProductView(self.job.mirror, run.tree.commit, run.config, masked)

    @contextmanager
    def _throwaway_copy(self) -> Iterator[Tree]:
        """A checkout of the run's commit. An independent agent gets the change as one commit with a neutral title."""
        job = self.job
        commit = base = self.head or self.base
        built = [event for event in job.journal.events(Built, ticket=job.id) if event.commit == commit]
        if built or self.role.independent:
            base = (built and built[-1].base) or job.mirror.fork_point(commit)
        if self.role.independent and commit != base:
            commit = job.mirror.commit(f"{commit}^{{tree}}", [base], "The change under review")
        with clean_tree(job.trees, commit, job.setup_for(base), job.cancelled, reuse_build=True) as tree:
            yield tree

    def _images(self, run: AgentRun, room: float) -> TicketImages:
        vault = run.vault
        card = self.ticket.card
        feature = vault.board().get(card.part_of) if card.part_of else None
        notes = [self.ticket, vault.ticket(feature)] if feature and not feature.problem else [self.ticket]
        return images_of(vault, notes, run.output.why_blind, room)

    def _handed_off(self, run: AgentRun) -> RunEnded:
        """Record the images that the run did not see, and return the event that ends the run."""
        entries = run.transcript.entries
        unseen = {label: reason for entry in entries for label, reason in entry.get("unseen", {}).items()}
        answered = {(entry.get("call") or {}).get("model") for entry in entries}
        for reason in filter(None, (why_blind(model) for model in run.models if model.name in answered)):
            sent = (image for message in run.transcript.messages for image in message.get("images", ()))
            unseen |= {image["label"]: reason for image in sent}
        if unseen:
            images = [UnseenImage(name=name, agent=self.role.name, reason=reason) for name, reason in unseen.items()]
            self.job.record(ImagesUnseen(ticket=self.job.id, run=run.id, images=images))
        return RunEnded(ticket=self.job.id, run=run.id, outcome="handed off")

    def _ticket_blocks(self, attached: Sequence[RuleNote]) -> list[Block]:
        feature = feature_block(self.job.vault, self.ticket)
        rules = rules_block(attached, f"{self.ticket.card.title}\n{self.ticket.note.body}")
        # A brief already holds the decision.
        decision = [] if self.role.gets_brief else [decision_block(self.job.vault, self.ticket)]
        return [feature, ticket_block(self.ticket), *decision, rules, self._assumptions(), self._operator_words()]

    def _product_rules(self) -> dict[str, str]:
        """The product's instructions as they are on the real base, so that no unmerged change can instruct an agent."""
        mirror = self.job.mirror
        found = Instructions(mirror, mirror.real_base(self.base))
        for path, reason in list(found.unread.items())[:5]:
            announce(self.job.journal, f"instructions:{path}:{reason}", f"agents are not given {path}: {reason}")
        return {path: masked(text) for path, text in found.texts.items()}

    def _status(self, run: str) -> RunStatus:
        job = self.job
        budgets = [
            budget_state(job.journal, job.config, "run", run),
            budget_state(job.journal, job.config, "ticket", job.id),
        ]
        return RunStatus(job.ticket(), job.config.budget.run_turns, budgets)

    def _recall(self, agent: Agent, run: str, attached: Sequence[RuleNote]) -> tuple[Block, Block]:
        """The skills' headers, and the brief for an agent that gets one."""
        job = self.job
        text = ""
        with recall(job.vault) as memory:
            offered = skills.offered(memory, agent.skills) if SkillArguments.name in agent.tools else {}
            if agent.gets_brief:
                made = brief(memory, job.journal, agent, self.ticket, job.config.memory.brief_tokens, attached)
                job.journal.append(Briefed(ticket=job.id, run=run, sources=made.sources))
                text = "" if made.is_empty else made.text
        headers = "\n".join(f"{name}: {skills.description_of(skill)}" for name, skill in offered.items())
        return Block("skills", headers), Block("brief", text)

    def _start(self, agent: Agent, model: Model) -> str:
        journal = self.job.journal
        with journal.transaction():
            for earlier in _runs_like(self.job, self.role):
                if earlier.live:
                    reason = "a new run took its place"
                    journal.append(RunEnded(ticket=self.job.id, run=earlier.id, outcome="stopped", reason=reason))
            run = views.next_id(journal, "runs", "run")
            # After a restore of the journal a run's id can be reused, so any old transcript is moved aside.
            for file in self.job.vault.transcripts.glob(f"{run}.*"):
                file.replace(file.with_name(f"unrecorded-{file.name}"))
            journal.append(
                RunStarted(
                    ticket=self.job.id,
                    run=run,
                    agent=self.role.name,
                    model=OUTSIDE + agent.command if agent.command else model.name,
                    base=self.head or self.base,
                    digest=self.ticket.digest,
                )
            )
            return run

    def _earlier_requests(self) -> Block:
        """What came of earlier requests for commands, so that a new run does not ask for them again."""
        done = [
            f"{asked.action.command}\n{clip(outcome_of(self.job.journal, request), MAX_FAILURE_CHARS)}"
            for request in views.requests(self.job.journal, ticket=self.job.id, state="closed")
            if isinstance(asked := type_of(request), ActionRequest) and request.verdict
        ]
        return Block("earlier_requests", "\n\n".join(done), REPORT_TOKENS)

    def _assumptions(self) -> Block:
        """The answers that the work goes on with. They are not the operator's words, so they have their own block."""
        journal = self.job.journal
        lines = [
            f"Asked on {assumed.ticket}: {question.detail}\nAssumed until the operator answers: {assumed.answer}"
            for assumed in assumptions_of(self.job.vault, journal, self.ticket.card)
            if (question := views.request(journal, assumed.request).as_type(Question))
            if not question.is_hidden_from(self.role)
        ]
        return Block("assumptions", "\n\n".join(lines), REPORT_TOKENS)

    def _operator_words(self) -> Block:
        """Everything that the operator has said about the ticket, and their answers on the tickets that it rests on."""
        journal = self.job.journal
        others = sources_of(self.job.vault, self.ticket.card)[:-1]
        requests = [asked for other in others for asked in views.requests(journal, ticket=other, type_name="question")]
        requests += views.requests(journal, ticket=self.job.id)
        said = [type_of(request).told_to(self.role, request) for request in requests]
        return Block("operator", "\n\n".join(filter(None, said)))


def _replay_edits(transcript: Transcript, tools: Sequence[AnyTool]) -> None:
    """Repeat the tester's earlier writes and edits, since it resumes in a new tree. They passed the hooks before."""
    editing = {tool.name: tool for tool in tools if tool.name in EDITING_TOOLS}
    for call, mark in transcript.answered().values():
        if (tool := editing.get(call.get("name", ""))) and not mark:
            with ignoring(ValidationError, FileRefused, Rejected, OSError, doing="write a file again"):
                tool.function(tool.parse(call["arguments"]))


def unfinished_run(job: Job, ticket: Ticket, role: Role, head: str = "") -> views.Run | None:
    """The run to resume, if there is one. Its ticket, its `head` and the sources of its brief must be unchanged."""
    runs = [run for run in _runs_like(job, role)[-1:] if not head or run.base == head]
    run = next((run for run in runs if run.live and (run.agent, run.digest) == (role.name, ticket.digest)), None)
    if run and run.model.startswith(OUTSIDE) != bool(read_agent(job.vault, role).command):
        return None
    if run and (told := relied_on(job.journal, job.id, run.id)):
        with recall(job.vault) as memory:
            return run if memory.still_hold(told) else None
    return run


def failed_run(job: Job, role: Role, error: Exception) -> RunEnded:
    """The event that ends this role's latest run as failed."""
    return RunEnded(ticket=job.id, run=_runs_like(job, role)[-1].id, outcome="failed", reason=str(error))


def _runs_like(job: Job, role: Role) -> list[views.Run]:
    """The tester's runs if `role` is the tester, and otherwise all other runs on the ticket, oldest first."""
    return [run for run in views.runs(job.journal, ticket=job.id) if run.role.tests == role.tests]
