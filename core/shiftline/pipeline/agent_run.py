"""Starting an agent's run on a ticket, or picking up the one that was put aside."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from shiftline.agents.handoffs.no_change import SubmitNoChange
from shiftline.agents.handoffs.split import SubmitSplit
from shiftline.agents.loop import run_agent
from shiftline.agents.replay import write_again
from shiftline.agents.roles import Role, role_named
from shiftline.agents.scout import send_scout
from shiftline.agents.stops import LookAgain
from shiftline.agents.toolbox import Answer, H, HandedOff, Toolbox, V, tools_of
from shiftline.agents.tools.base import RunContext
from shiftline.agents.tools.look import Look
from shiftline.agents.tools.memory import LoadSkill
from shiftline.agents.tools.operator import outcome_of
from shiftline.agents.turn import TurnTaker
from shiftline.checks.running import MAX_FAILURE_CHARS
from shiftline.config import Hook, Model
from shiftline.context.assembly import (
    OPENING_SHARE,
    REPORT_TOKENS,
    opening,
    project_rules,
    skill_headers,
    ticket_block,
)
from shiftline.context.blocks import Block, tokens_in
from shiftline.context.feature import feature_block
from shiftline.context.images import TicketImages, images_of
from shiftline.context.instructions import Instructions
from shiftline.context.product import Product
from shiftline.context.run_status import RunStatus
from shiftline.context.transcript import Transcript
from shiftline.evidence.flags.secret_patterns import masked
from shiftline.journal import views
from shiftline.journal.events import Briefed, ImagesUnseen, RunEnded, RunStarted
from shiftline.journal.opening import announce
from shiftline.journal.pages import UnseenImage
from shiftline.memory import skills
from shiftline.memory.brief import brief, relied_on
from shiftline.memory.recall import recall
from shiftline.models.budget import budget_state
from shiftline.models.client import Message, window_of
from shiftline.models.images import image_tokens, why_blind
from shiftline.pipeline.job import Job
from shiftline.pipeline.outside import run_outside
from shiftline.requests.request_type import type_of
from shiftline.sandbox.base import Tree
from shiftline.sandbox.hooks import Hooks
from shiftline.sandbox.process import clip
from shiftline.vault.agents import OUTSIDE, OUTSIDE_NOTE, Agent, read_agent, read_contract
from shiftline.vault.tickets import Ticket


class _PatientToolbox(Toolbox[H, V]):
    """It can return a hand-off to the model without counting a refusal."""

    def use(self, call: Message) -> Answer | HandedOff[V]:
        try:
            return super().use(call)
        except LookAgain as reason:
            return Answer(f"Not accepted yet. {reason}")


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
        self, tree: Tree, goal: Sequence[Block], handoff: type[H], accept: Callable[[H, RunContext], V], shown: str = ""
    ) -> tuple[V, RunEnded]:
        """The hand-off's value, and the event to record with it. `shown` is the tree's commit, if not `base`."""
        job = self.job
        config = job.config
        vault = job.vault
        agent = read_agent(vault, self.role.name)
        models = [config.model(name) for name in (agent.model, agent.fallback) if name]
        tools = tools_of(agent)
        if not config.browser:
            tools.pop(Look.name, None)
        if self.role.may_answer:
            tools[SubmitNoChange.name] = SubmitNoChange
        if self.may_split:
            tools[SubmitSplit.name] = SubmitSplit
        contract = read_contract(vault)
        turn_taker = TurnTaker(job.caller, models, job.check)
        run = (
            self.earlier.id
            if self.earlier
            else self._start(OUTSIDE + agent.command if agent.command else models[0].name)
        )
        transcript = Transcript(vault.transcript(run), vault.secrets)
        product = Product(job.mirror, shown or self.head or self.base, config, masked)
        context = RunContext(
            trees=job.trees,
            tree=tree,
            writable=self.role.edits_its_tree,
            journal=job.journal,
            run=run,
            ticket=job.id,
            agent=self.role.name,
            cancelled=job.cancelled,
            hooks=Hooks(
                job.config,
                job.vault.secrets,
                job.vault.root,
                job.trees.state,
                tree.repo.resolve(),
                run,
                transcript.path,
                self._ignored,
                job.cancelled,
            ),
            vault=vault,
            transcript=transcript,
            scout=partial(send_scout, turn_taker, product.outline),
            window=None if agent.command else window_of(models[0]),
            skills=agent.skills,
            why_blind="an outside agent is sent only text" if agent.command else why_blind(models[0]),
        )
        toolbox = _PatientToolbox(context, tools, handoff, lambda given: accept(given, context))
        if agent.command:
            value = self._run_outside(agent, toolbox, [product.layout(), *goal])
            return value, self._handed_off(context, [])
        if not transcript.entries:
            headers, briefing = self._recall(agent, run)
            declared = [tool for tool in toolbox.declarations() if headers.text or tool != LoadSkill.declaration()]
            room = (context.window or math.inf) * OPENING_SHARE - tokens_in(json.dumps(declared))
            rules = project_rules(contract, self._product_rules(), config)
            images = self._images(context, room / 2)
            room -= image_tokens({"images": images.attachments})
            blocks = [*product.blocks(self.ticket, room), briefing, *self._ticket_blocks(), images.block]
            blocks += [self._earlier_actions(context), *goal]
            messages = opening(agent.instructions, [headers, *rules], blocks, room)
            if images.attachments:
                messages[-1]["images"] = images.attachments
            transcript.begin(messages, declared, digest=self.ticket.digest, unseen=images.unseen)
        elif self.role.tests:
            write_again(context, tools)
        value = run_agent(toolbox, turn_taker, config.budget.run_turns, partial(self._standing, run))
        job.ticket()
        return value, self._handed_off(context, models)

    def _images(self, context: RunContext, room: float) -> TicketImages:
        vault = context.vault
        card = self.ticket.card
        feature = vault.board().get(card.part_of) if card.part_of else None
        notes = [self.ticket, vault.ticket(feature)] if feature and not feature.problem else [self.ticket]
        return images_of(vault, notes, context.why_blind, room)

    def _handed_off(self, context: RunContext, models: Sequence[Model]) -> RunEnded:
        """Records the images that the run did not see. A fallback model may have been unable to see any."""
        entries = context.transcript.entries
        unseen = {label: reason for entry in entries for label, reason in entry.get("unseen", {}).items()}
        answered = {(entry.get("call") or {}).get("model") for entry in entries}
        for reason in filter(None, (why_blind(model) for model in models if model.name in answered)):
            sent = (image for message in context.transcript.messages for image in message.get("images", ()))
            unseen |= {image["label"]: reason for image in sent}
        if unseen:
            images = [UnseenImage(name=name, agent=self.role.name, reason=reason) for name, reason in unseen.items()]
            self.job.record(ImagesUnseen(ticket=self.job.id, run=context.run, images=images))
        return RunEnded(ticket=self.job.id, run=context.run, outcome="handed off")

    def _run_outside(self, agent: Agent, toolbox: Toolbox[H, V], goal: Sequence[Block]) -> V:
        """It has tools and a context of its own, so it is given only the rules and the goal."""
        context = toolbox.context
        if not context.transcript.entries:
            # Each such agent looks under its own name for the product's instructions, and would miss another's.
            files = ", ".join(self._product_rules())
            rules = project_rules("", {"": f"Read and follow: {files}"} if files else {}, context.config)
            images = self._images(context, 0)
            blocks = [*self._ticket_blocks(), images.block, *goal]
            messages = opening(context.vault.note(OUTSIDE_NOTE).body.strip(), rules, blocks)
            context.transcript.begin(
                messages, [], digest=self.ticket.digest, outside=agent.command, unseen=images.unseen
            )
        return run_outside(toolbox, agent.command, self.job.check)

    def _ticket_blocks(self) -> list[Block]:
        return [feature_block(self.job.vault, self.ticket), ticket_block(self.ticket), self._operator_words()]

    def _product_rules(self) -> dict[str, str]:
        """As they are on the real base, so that no unmerged change can instruct an agent."""
        mirror = self.job.mirror
        found = Instructions(mirror, mirror.real_base(self.base))
        for path, reason in list(found.unread.items())[:5]:
            announce(self.job.journal, f"instructions:{path}:{reason}", f"agents are not given {path}: {reason}")
        return {path: masked(text) for path, text in found.texts.items()}

    def _standing(self, run: str) -> RunStatus:
        job = self.job
        config = job.config
        budget_states = [
            budget_state(job.journal, config, "run", run),
            budget_state(job.journal, config, "ticket", job.id),
        ]
        return RunStatus(job.ticket(), config.budget.run_turns, budget_states)

    def _recall(self, agent: Agent, run: str) -> tuple[Block, Block]:
        """The skills' headers, and the brief for an agent that gets one."""
        job = self.job
        text = ""
        with recall(job.vault) as memory:
            offered = skills.offered(memory, agent.skills) if LoadSkill.name in agent.tools else {}
            if agent.gets_brief:
                made = brief(memory, job.journal, agent, self.ticket, job.config.memory.brief_tokens)
                job.journal.append(Briefed(ticket=job.id, run=run, sources=made.sources))
                text = made.text
        return skill_headers({name: skills.description_of(skill) for name, skill in offered.items()}), Block(
            "brief", text
        )

    def _start(self, model: str) -> str:
        journal = self.job.journal
        with journal.transaction():
            for earlier in _runs_like(self.job, self.role):
                if earlier.live:
                    reason = "a new run took its place"
                    journal.append(RunEnded(ticket=self.job.id, run=earlier.id, outcome="stopped", reason=reason))
            run = views.next_id(journal, "runs", "run")
            # After the journal was restored, an id can come round again. The new run must not resume the old one.
            for file in self.job.vault.transcripts.glob(f"{run}.*"):
                file.replace(file.with_name(f"unrecorded-{file.name}"))
            journal.append(
                RunStarted(
                    ticket=self.job.id,
                    run=run,
                    agent=self.role.name,
                    model=model,
                    base=self.head or self.base,
                    digest=self.ticket.digest,
                )
            )
            return run

    def _ignored(self, hook: Hook, what: str) -> None:
        text = f"the hook `{hook.command}` answered `{what}`, which is ignored: a hook can only block"
        announce(self.job.journal, f"hook:{hook.command}:{what}", text)

    def _earlier_actions(self, context: RunContext) -> Block:
        """So that a new run does not ask again for what an earlier one was given."""
        done = [
            f"{request.asks.action.command}\n{clip(outcome_of(context, request), MAX_FAILURE_CHARS)}"
            for request in views.requests(self.job.journal, ticket=self.job.id, state="closed")
            if request.asks.action and request.verdict and not self.role.independent
        ]
        return Block("earlier_requests", "\n\n".join(done), REPORT_TOKENS)

    def _operator_words(self) -> Block:
        """Everything that the operator has said about the ticket, with the questions that they answered."""
        requests = views.requests(self.job.journal, ticket=self.job.id)
        said = [type_of(request.asks).told_to(self.role, request) for request in requests]
        return Block("operator", "\n\n".join(filter(None, said)))


def unfinished_run(job: Job, ticket: Ticket, role: Role) -> views.Run | None:
    """A run can be resumed for as long as the ticket asks for what it asked for then, and its brief holds."""
    runs = _runs_like(job, role)[-1:]
    run = next((run for run in runs if run.live and (run.agent, run.digest) == (role.name, ticket.digest)), None)
    if run and run.model.startswith(OUTSIDE) != bool(read_agent(job.vault, role.name).command):
        return None
    if run and (told := relied_on(job.journal, job.id, run.id)):
        with recall(job.vault) as memory:
            return run if memory.still_hold(told) else None
    return run


def failed_run(job: Job, role: Role, error: Exception) -> RunEnded:
    """The end of this role's latest run."""
    return RunEnded(ticket=job.id, run=_runs_like(job, role)[-1].id, outcome="failed", reason=str(error))


def _runs_like(job: Job, role: Role) -> list[views.Run]:
    """Oldest first. The tester's runs go on beside the other roles', which follow one another."""
    runs = sorted(views.runs(job.journal, ticket=job.id), key=lambda run: run.seq)
    return [run for run in runs if role_named(run.agent).tests == role.tests]
