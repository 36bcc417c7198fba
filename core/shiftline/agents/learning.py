"""The tools with which an agent draws on memory and adds to it. Nothing that they write binds anyone."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from shiftline.agents.stops import Rejected
from shiftline.agents.tools import Bench, Name, Prose, Tool
from shiftline.agents.voices import Brief
from shiftline.boundary.files import Files
from shiftline.boundary.hooks import ToolUse
from shiftline.errors import ShiftlineError, suggest
from shiftline.git import GitError
from shiftline.journal.events import Posted, Proposed, SkillUsed
from shiftline.memory import episodes, facts, skills
from shiftline.memory.recall import Memory, recall
from shiftline.memory.sources import UNBINDING, Source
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

    def use(self, bench: Bench, call: str) -> str:
        with recall(bench.vault) as memory:
            source, wanted = self._source(bench, memory), self._path(bench, memory)
            if str(wanted.relative_to(bench.vault.root)) in memory.withheld:
                raise Rejected(f"{self.file} disagrees with a higher source, and is withheld.")
        bench.journal.append(SkillUsed(ticket=bench.ticket, run=bench.run, skill=self.skill))
        if not self.file and self.start == 1 and len(source.text) <= _SKILL_CHARS:
            return source.text or "This skill has a description and nothing more."
        text = self._files(bench, source).read(self.file or "SKILL.md", self.start, _SKILL_CHARS)
        return bench.transcript.clipped(text, 2 * _SKILL_CHARS)

    def as_hooks_see_it(self, bench: Bench) -> ToolUse:
        with recall(bench.vault) as memory:
            return ToolUse("Read", {"file_path": str(self._path(bench, memory)), "offset": self.start})

    def _source(self, bench: Bench, memory: Memory) -> Source:
        offered = skills.offered(memory, bench.skills)
        if self.skill not in offered:
            raise Rejected(f"There is no skill `{self.skill}`. {suggest(self.skill, offered) if offered else ''}")
        return offered[self.skill]

    def _path(self, bench: Bench, memory: Memory) -> Path:
        files = self._files(bench, self._source(bench, memory))
        return files.root / files.locate(self.file or "SKILL.md").relative_to(files.root.resolve())

    def _files(self, bench: Bench, source: Source) -> Files:
        folder = (bench.vault.root / source.path).parent
        return Files(folder, folder)


class ProposeFact(Tool):
    """Propose a lasting fact about this product that later tickets would need and the code does not show.

    It binds nobody until the operator, or a probe of theirs, confirms it.
    """

    name = "propose_fact"
    subject: Short = Field(description="A short dotted name, such as db.version. Reuse one that you were given.")
    value: Short = Field(description="The value alone, such as 15.")
    note: str = Field("", max_length=2000, description="How you know, so that the operator can check it.")

    def use(self, bench: Bench, call: str) -> str:
        with _refusing():
            fact, new = facts.propose(bench.vault, self.subject, self.value, self.note, bench.agent, bench.ticket)
        bench.journal.append(Proposed(ticket=bench.ticket, run=bench.run, path=fact.path))
        with recall(bench.vault) as memory:
            won = next((one.winner for one in memory.contradictions if fact.path in one.losing_paths), None)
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

    def use(self, bench: Bench, call: str) -> str:
        with _refusing():
            if not skills.draft(bench.vault, self.skill, self.description, self.body, bench.agent):
                return f"There is already a skill or a draft named {self.skill}, and it stays as it is."
        text = f"drafted a skill: `shiftline skills {self.skill}` shows it"
        bench.journal.append(Posted(ticket=bench.ticket, sender=bench.agent, to="operator", text=text))
        return "Drafted. Go on with the ticket."


class Remember(Tool):
    """Leave a short note for your own next runs, such as a dead end. It comes back marked as unchecked."""

    name = "remember"
    repeatable = False
    text: Brief

    def use(self, bench: Bench, call: str) -> str:
        with recall(bench.vault) as memory:
            number = len(memory.index.column("path", "path GLOB ?", f"episodes/*-{bench.run}-note-*")) + 1
        if number > MOST_NOTES_A_RUN:
            raise Rejected(f"A run may leave {MOST_NOTES_A_RUN} notes.")
        fields = {"title": f"A note on {bench.ticket}", "agent": bench.agent, "ticket": bench.ticket, "run": bench.run}
        observed = [f"the {bench.agent} left a note while on {bench.ticket}."]
        note = episodes.episode(f"{bench.run}-note-{number}", time.time(), fields, observed, episodes.SAID, self.text)
        bench.vault.create(note, f"Remember a note of {bench.run}")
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
