"""The tools with which an agent draws on memory and adds to it. Nothing that they write binds anyone."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from shiftline.agents.record import RunRecord
from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import AnyTool, Arguments, Name, Prose, Remark, ToolResult
from shiftline.agents.tools.output import ToolOutput
from shiftline.errors import ShiftlineError, suggest
from shiftline.git import GitError
from shiftline.journal.events import Briefed, Posted, Proposed, SkillUsed
from shiftline.memory import episodes, facts, skills
from shiftline.memory.brief import RECALL_TOOL, recalled
from shiftline.memory.recall import Memory, recall
from shiftline.memory.sources import UNBINDING, Source
from shiftline.sandbox.files import Files
from shiftline.sandbox.hooks import ToolUse
from shiftline.vault.history import VaultBusy
from shiftline.vault.store import Vault

Short = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300, pattern=r"^[^\x00]*$")]

MOST_NOTES_A_RUN = 3
_SKILL_CHARS = 60_000


class SkillArguments(Arguments):
    """Load one of the skills that are listed under <skills>, before you do what it describes."""

    name = "skill"
    skill: Name = Field(alias="name")
    file: str = Field("", description="A file or folder that the skill mentions, relative to the skill.")
    start: int = Field(1, ge=1, description="First line to show.")


def skill_tool(record: RunRecord, vault: Vault, allowed: tuple[str, ...] | None) -> AnyTool:
    """`allowed` are the skills that the agent may load. None means all."""

    def find(memory: Memory, given: SkillArguments) -> tuple[Source, Files, Path]:
        """The skill, its folder, and the file that is asked for."""
        offered = skills.offered(memory, allowed)
        if given.skill not in offered:
            raise Rejected(f"There is no skill `{given.skill}`. {suggest(given.skill, offered) if offered else ''}")
        folder = (vault.root / offered[given.skill].path).parent
        files = Files(folder, folder)
        return offered[given.skill], files, folder / files.relative(given.file or "SKILL.md")

    def use(given: SkillArguments) -> ToolResult:
        with recall(vault) as memory:
            source, files, wanted = find(memory, given)
            if str(wanted.relative_to(vault.root)) in memory.withheld:
                raise Rejected(f"{given.file} disagrees with a higher source, and is withheld.")
        record.journal.append(SkillUsed(ticket=record.ticket, run=record.id, skill=given.skill))
        if not given.file and given.start == 1 and len(source.text) <= _SKILL_CHARS:
            return ToolResult(source.text or "This skill has a description and nothing more.", lasts=True)
        text = files.read(given.file or "SKILL.md", given.start, _SKILL_CHARS)
        return ToolResult(record.transcript.clipped(text, 2 * _SKILL_CHARS), lasts=given.file in ("", "SKILL.md"))

    def hook_inputs(given: SkillArguments) -> list[ToolUse]:
        with recall(vault) as memory:
            *_, wanted = find(memory, given)
        return [ToolUse("Read", {"file_path": str(wanted), "offset": given.start})]

    return SkillArguments.tool(use, hook_inputs=hook_inputs, read_only=True)


class RecallArguments(Arguments):
    """Search the operator's law, decisions, architecture, rules and facts for what the brief left out.

    Notes are matched by their words and not by meaning, so give synonyms too. Each line is as binding as in the brief.
    """

    name = RECALL_TOOL
    query: Name = Field(description="Words that the note might use, in its language, or its id or path.")


def recall_tool(record: RunRecord, vault: Vault, output: ToolOutput) -> AnyTool:
    def use(given: RecallArguments) -> str:
        with recall(vault) as memory:
            found = recalled(memory, given.query, output.chars)
        if found.sources:
            record.journal.append(Briefed(ticket=record.ticket, run=record.id, sources=found.sources))
        return found.text or "No note that holds has any of those words. Try others with the same meaning."

    def hook_inputs(given: RecallArguments) -> list[ToolUse]:
        return [ToolUse("Grep", {"pattern": given.query, "path": str(vault.root)})]

    return RecallArguments.tool(use, hook_inputs=hook_inputs, read_only=True)


class ProposeFactArguments(Arguments):
    """Propose a lasting fact about this product that later tickets would need and the code does not show.

    It binds nobody until the operator, or a probe of theirs, confirms it.
    """

    name = "propose_fact"
    subject: Short = Field(description="A short dotted name, such as db.version. Reuse one that you were given.")
    value: Short = Field(description="The value alone, such as 15.")
    note: str = Field("", max_length=2000, description="How you know, so that the operator can check it.")


def propose_fact_tool(record: RunRecord, vault: Vault) -> AnyTool:
    agent, ticket = record.role.name, record.ticket or "no ticket"

    def use(given: ProposeFactArguments) -> str:
        with _refusing():
            fact, new = facts.propose(vault, given.subject, given.value, given.note, agent, ticket)
        record.journal.append(Proposed(ticket=record.ticket, run=record.id, path=fact.path))
        with recall(vault) as memory:
            won = next((dispute.winner for dispute in memory.contradictions if fact.path in dispute.losing_paths), None)
        if won and won.rank < UNBINDING:
            return f"Do not rely on it: {won.source.path} ranks higher, and says {won.subject} = {won.value}."
        if fact.over:
            return f"Do not rely on it: it is known as {fact.id}, and no longer holds."
        if fact.state == "active":
            return "That is already a confirmed fact."
        return f"{'Proposed' if new else 'Already proposed'} as {fact.id}. It is unconfirmed; go on with the ticket."

    return ProposeFactArguments.tool(use, repeatable=True)


class ProposeSkillArguments(Arguments):
    """Draft a procedure that took effort to find and that later tickets will need again.

    No agent sees it until the operator adopts it.
    """

    name = "propose_skill"
    skill: Annotated[str, StringConstraints(max_length=64, pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")] = Field(
        alias="name", description="Lower-case words joined by hyphens."
    )
    description: Short = Field(description="When to use it.")
    body: Prose = Field(description="The steps, in markdown.")


def propose_skill_tool(record: RunRecord, vault: Vault) -> AnyTool:
    def use(given: ProposeSkillArguments) -> str:
        with _refusing():
            if not skills.draft(vault, given.skill, given.description, given.body, record.role.name):
                return f"There is already a skill or a draft named {given.skill}, and it stays as it is."
        text = f"drafted a skill: `shiftline skills {given.skill}` shows it"
        record.journal.append(Posted(ticket=record.ticket, sender=record.role.name, to="operator", text=text))
        return "Drafted. Go on with the ticket."

    return ProposeSkillArguments.tool(use, repeatable=True)


class RememberArguments(Arguments):
    """Leave a short note for your own next runs, such as a dead end. It comes back marked as unchecked."""

    name = "remember"
    text: Remark


def remember_tool(record: RunRecord, ticket: str, vault: Vault) -> AnyTool:
    def use(given: RememberArguments) -> str:
        with recall(vault) as memory:
            number = len(memory.index.column("path", "path GLOB ?", f"episodes/*-{record.id}-note-*")) + 1
        if number > MOST_NOTES_A_RUN:
            raise Rejected(f"A run may leave {MOST_NOTES_A_RUN} notes.")
        agent, name = record.role.name, f"{record.id}-note-{number}"
        fields = {"title": f"A note on {ticket}", "agent": agent, "ticket": ticket, "run": record.id}
        observed = [f"the {agent} left a note while on {ticket}."]
        note = episodes.episode(name, time.time(), fields, observed, episodes.SAID, given.text, vault.secrets)
        vault.create(note, f"Remember a note of {record.id}")
        return "Noted."

    return RememberArguments.tool(use)


@contextmanager
def _refusing() -> Iterator[None]:
    """Turn a `ShiftlineError` into `Rejected`, for the model to read. A failure of the vault or git stops the run."""
    try:
        yield
    except (VaultBusy, GitError):
        raise
    except ShiftlineError as error:
        raise Rejected(str(error)) from None
