"""The tools with which an agent draws on memory and adds to it. Nothing that they write binds anyone."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import Name, Prose, RunContext, Tool
from shiftline.agents.tools.operator import Brief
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

Short = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300, pattern=r"^[^\x00]*$")]

MOST_NOTES_A_RUN = 3
_SKILL_CHARS = 60_000


class LoadSkill(Tool):
    """Load one of the skills that are listed under <skills>, before you do what it describes."""

    name = "skill"
    skill: Name = Field(alias="name")
    file: str = Field("", description="A file or folder that the skill mentions, relative to the skill.")
    start: int = Field(1, ge=1, description="First line to show.")

    @property
    def lasts(self) -> bool:
        return self.file in ("", "SKILL.md")

    def use(self, context: RunContext, call: str) -> str:
        with recall(context.vault) as memory:
            source, wanted = self._source(context, memory), self._path(context, memory)
            if str(wanted.relative_to(context.vault.root)) in memory.withheld:
                raise Rejected(f"{self.file} disagrees with a higher source, and is withheld.")
        context.journal.append(SkillUsed(ticket=context.ticket, run=context.run, skill=self.skill))
        if not self.file and self.start == 1 and len(source.text) <= _SKILL_CHARS:
            return source.text or "This skill has a description and nothing more."
        text = self._files(context, source).read(self.file or "SKILL.md", self.start, _SKILL_CHARS)
        return context.transcript.clipped(text, 2 * _SKILL_CHARS)

    def as_hooks_see_it(self, context: RunContext) -> ToolUse:
        with recall(context.vault) as memory:
            return ToolUse("Read", {"file_path": str(self._path(context, memory)), "offset": self.start})

    def _source(self, context: RunContext, memory: Memory) -> Source:
        offered = skills.offered(memory, context.skills)
        if self.skill not in offered:
            raise Rejected(f"There is no skill `{self.skill}`. {suggest(self.skill, offered) if offered else ''}")
        return offered[self.skill]

    def _path(self, context: RunContext, memory: Memory) -> Path:
        files = self._files(context, self._source(context, memory))
        return files.root / files.locate(self.file or "SKILL.md").relative_to(files.root.resolve())

    def _files(self, context: RunContext, source: Source) -> Files:
        folder = (context.vault.root / source.path).parent
        return Files(folder, folder)


class Recall(Tool):
    """Search the operator's law, decisions, architecture, rules and facts for what the brief left out.

    Notes are matched by their words and not by meaning, so give synonyms too. Each line is as binding as in the brief.
    """

    name = RECALL_TOOL
    query: Name = Field(description="Words that the note might use, in its language, or its id or path.")

    def use(self, context: RunContext, call: str) -> str:
        with recall(context.vault) as memory:
            found = recalled(memory, self.query, context.output_chars)
        if found.sources:
            context.journal.append(Briefed(ticket=context.ticket, run=context.run, sources=found.sources))
        return found.text or "No note that holds has any of those words. Try others with the same meaning."

    def as_hooks_see_it(self, context: RunContext) -> ToolUse:
        return ToolUse("Grep", {"pattern": self.query, "path": str(context.vault.root)})


class ProposeFact(Tool):
    """Propose a lasting fact about this product that later tickets would need and the code does not show.

    It binds nobody until the operator, or a probe of theirs, confirms it.
    """

    name = "propose_fact"
    subject: Short = Field(description="A short dotted name, such as db.version. Reuse one that you were given.")
    value: Short = Field(description="The value alone, such as 15.")
    note: str = Field("", max_length=2000, description="How you know, so that the operator can check it.")

    def use(self, context: RunContext, call: str) -> str:
        with _refusing():
            fact, new = facts.propose(context.vault, self.subject, self.value, self.note, context.agent, context.ticket)
        context.journal.append(Proposed(ticket=context.ticket, run=context.run, path=fact.path))
        with recall(context.vault) as memory:
            won = next((dispute.winner for dispute in memory.contradictions if fact.path in dispute.losing_paths), None)
        if won and won.rank < UNBINDING:
            return f"Do not rely on it: {won.source.path} ranks higher, and says {won.subject} = {won.value}."
        if fact.over:
            return f"Do not rely on it: it is known as {fact.id}, and no longer holds."
        if fact.state == "active":
            return "That is already a confirmed fact."
        return f"{'Proposed' if new else 'Already proposed'} as {fact.id}. It is unconfirmed; go on with the ticket."


class ProposeSkill(Tool):
    """Draft a procedure that took effort to find and that later tickets will need again.

    No agent sees it until the operator adopts it.
    """

    name = "propose_skill"
    skill: Annotated[str, StringConstraints(max_length=64, pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")] = Field(
        alias="name", description="Lower-case words joined by hyphens."
    )
    description: Short = Field(description="When to use it.")
    body: Prose = Field(description="The steps, in markdown.")

    def use(self, context: RunContext, call: str) -> str:
        with _refusing():
            if not skills.draft(context.vault, self.skill, self.description, self.body, context.agent):
                return f"There is already a skill or a draft named {self.skill}, and it stays as it is."
        text = f"drafted a skill: `shiftline skills {self.skill}` shows it"
        context.journal.append(Posted(ticket=context.ticket, sender=context.agent, to="operator", text=text))
        return "Drafted. Go on with the ticket."


class Remember(Tool):
    """Leave a short note for your own next runs, such as a dead end. It comes back marked as unchecked."""

    name = "remember"
    repeatable = False
    text: Brief

    def use(self, context: RunContext, call: str) -> str:
        with recall(context.vault) as memory:
            number = len(memory.index.column("path", "path GLOB ?", f"episodes/*-{context.run}-note-*")) + 1
        if number > MOST_NOTES_A_RUN:
            raise Rejected(f"A run may leave {MOST_NOTES_A_RUN} notes.")
        fields = {
            "title": f"A note on {context.ticket}",
            "agent": context.agent,
            "ticket": context.ticket,
            "run": context.run,
        }
        observed = [f"the {context.agent} left a note while on {context.ticket}."]
        note = episodes.episode(
            f"{context.run}-note-{number}",
            time.time(),
            fields,
            observed,
            episodes.SAID,
            self.text,
            context.vault.secrets,
        )
        context.vault.create(note, f"Remember a note of {context.run}")
        return "Noted."


@contextmanager
def _refusing() -> Iterator[None]:
    """A limit goes back to the model. Trouble with the vault is the line's."""
    try:
        yield
    except (VaultBusy, GitError):
        raise
    except ShiftlineError as error:
        raise Rejected(str(error)) from None
