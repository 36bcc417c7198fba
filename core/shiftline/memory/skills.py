"""Skills, in the Agent Skills format, and how often the work that used each one was merged or rejected."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from shiftline.errors import ShiftlineError, suggest
from shiftline.journal import views
from shiftline.journal.events import Merged, RequestDecided, SkillUsed
from shiftline.journal.store import Journal
from shiftline.memory.recall import Memory, recall
from shiftline.memory.sources import SKILL_DRAFTS, Source
from shiftline.vault.notes import NoteError, new_note
from shiftline.vault.store import Vault

MOST_OFFERED = 100
MOST_DRAFTS = 20
_DESCRIPTION_CHARS = 1024


@dataclass(frozen=True)
class Skill:
    """`merged` and `rejected` count the operator's decisions on work that had loaded it."""

    name: str
    description: str
    path: str
    draft: bool
    merged: int
    rejected: int
    problem: str | None
    source: Source


def name_of(source: Source) -> str:
    """The name of the skill's folder. The format requires the `name` field to equal it."""
    return PurePosixPath(source.path).parent.name


def description_of(source: Source) -> str:
    return " ".join(source.detail("description").split())[:_DESCRIPTION_CHARS]


def offered(memory: Memory, only: tuple[str, ...] | None = None) -> dict[str, Source]:
    usable = {name_of(skill): skill for skill in memory.index.where("kind = 'skill'") if memory.may_show(skill)}
    names = [name for name in sorted(usable) if only is None or name in only]
    return {name: usable[name] for name in names[:MOST_OFFERED]}


def all_skills(memory: Memory, journal: Journal) -> list[Skill]:
    merged, rejected = records(journal)
    skills = []
    for source in memory.index.where("kind IN ('skill', 'skill draft')", order="kind, path"):
        name = name_of(source)
        is_draft = source.kind != "skill"
        skill = Skill(
            name=name,
            description=description_of(source),
            path=source.path,
            draft=is_draft,
            merged=0 if is_draft else merged[name],
            rejected=0 if is_draft else rejected[name],
            problem=source.problem,
            source=source,
        )
        skills.append(skill)
    return skills


def records(journal: Journal) -> tuple[Counter[str], Counter[str]]:
    """How often each skill was in work that was merged, and in work that was rejected."""
    merged = Counter[str]()
    rejected = Counter[str]()
    for ticket in {event.ticket for event in journal.events(SkillUsed)}:
        merges = views.merge_request_ids(journal, ticket)
        used: set[str] = set()
        for entry in journal.entries([SkillUsed, Merged, RequestDecided], ticket=ticket):
            match entry.event:
                case SkillUsed(skill=skill):
                    used.add(skill)
                case Merged():
                    merged.update(used)
                    used = set()
                case RequestDecided(verdict="rejected", request=request) if request in merges:
                    rejected.update(used)
                    used = set()
    return merged, rejected


def draft(vault: Vault, name: str, description: str, body: str, by: str) -> bool:
    """Save a draft, and return whether it is new. An existing draft is kept, as the operator may be reading it."""
    with vault.locked(), recall(vault) as memory:
        existing = memory.index.where("kind IN ('skill', 'skill draft')")
        if name in map(name_of, existing):
            return False
        if sum(skill.kind != "skill" for skill in existing) >= MOST_DRAFTS:
            raise ShiftlineError(f"{MOST_DRAFTS} drafts already wait for the operator, which is the limit.")
        try:
            note = new_note(
                {"name": name, "description": vault.secrets.redact(description), "proposed_by": by},
                vault.secrets.redact(body),
            )
        except NoteError as error:
            raise ShiftlineError(f"The draft could not be saved: {error}.") from None
        vault.create({f"{SKILL_DRAFTS}{name}/SKILL.md": note.source.encode()}, f"Draft the skill {name}")
        return True


def adopt(vault: Vault, name: str) -> str:
    with vault.locked(), recall(vault) as memory:
        drafts = {name_of(source): source.path for source in memory.index.where("kind = 'skill draft'")}
        if name not in drafts:
            hint = suggest(name, drafts) if drafts else ""
            raise ShiftlineError(f"There is no draft of a skill `{name}`. {hint}".strip())
        vault.move_files({drafts[name]: f"skills/{name}/SKILL.md"}, f"Adopt the skill {name}")
        return f"skills/{name}/SKILL.md"
