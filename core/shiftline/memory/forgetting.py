"""Forgetting a note moves it to `archive/`, and `restore` undoes that. Law and decisions are never archived."""

import time
from datetime import datetime
from pathlib import PurePosixPath

from shiftline.config import Config
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import Briefed
from shiftline.journal.store import Journal
from shiftline.log import log
from shiftline.memory.recall import Memory, recall
from shiftline.memory.sources import ARCHIVE, Source, subject_key
from shiftline.vault.store import Vault

DAY = 86400
# A fact counts as unused only after this many briefs have left it out, so an idle line forgets nothing.
CHANCES = 20
# The most `Briefed` events to expect for a run on average: its brief and its `recall` calls.
_RECORDS_A_RUN = 20


def fading(memory: Memory, journal: Journal, config: Config) -> dict[str, str]:
    """The paths of the notes that are due for the archive, each with the reason."""
    reasons = dict(memory.lapsed)
    now = time.time()
    last_used = views.last_used(journal)

    def last_activity(note: Source) -> float:
        return max(_written_at(note), last_used.get(note.path, 0))

    for episode in memory.index.where("kind = 'episode' AND problem IS NULL"):
        if episode.detail("agent") == "operator":
            # The reason for a rejection is kept for as long as briefs use it.
            is_old = now - last_activity(episode) > DAY * config.memory.unused_days
        else:
            is_old = now - _written_at(episode) > DAY * config.memory.episode_days
        if episode.fades and is_old:
            reasons[episode.path] = "it is an old episode"

    briefed_at = _latest_briefs(journal)
    if len(briefed_at) < CHANCES:
        return reasons
    cutoff = min(now - DAY * config.memory.unused_days, briefed_at[0])
    probed = set(map(subject_key, config.probes))
    # A retracted fact stays, so that it is recognised if it is proposed again.
    for fact in memory.index.where("kind = 'fact' AND state != 'retracted' AND problem IS NULL"):
        has_probe = fact.state == "active" and subject_key(fact.detail("subject")) in probed
        if fact.fades and not has_probe and last_activity(fact) < cutoff:
            reasons[fact.path] = f"no brief has used it in {config.memory.unused_days:g} days"
    return reasons


def archive(vault: Vault, reasons: dict[str, str]) -> None:
    moves = {}
    for path in reasons:
        target = PurePosixPath(ARCHIVE + path)
        number = 1
        while (vault.root / target).exists():
            number += 1
            target = target.with_stem(f"{PurePosixPath(path).stem} {number}")
        moves[path] = str(target)
    why = "\n".join(f"{path}: {reason}" for path, reason in list(reasons.items())[:200])
    vault.move_files(moves, f"Archive {len(moves)} {'note' if len(moves) == 1 else 'notes'}\n\n{why}")


def restore(vault: Vault, name: str) -> str:
    """Bring a note back, marked `kept` so that it is not archived again. Returns its path."""
    with vault.locked(), recall(vault) as memory:
        named = memory.index.named(name)
        path = named.path if named and named.kind == "archive" else ARCHIVE + name.removeprefix(ARCHIVE)
        # There are too many archived episodes to index, so they are looked up by file name.
        episode = f"{ARCHIVE}episodes/{name.removesuffix('.md')}.md"
        if (vault.root / episode).is_file():
            path = episode
        if ".." in PurePosixPath(path).parts or not (vault.root / path).is_file():
            raise ShiftlineError(f"There is no {name} in {ARCHIVE}. Name it by its id or its path.")
        target = path.removeprefix(ARCHIVE)
        vault.edit(path, lambda note: note.with_field("kept", "yes"), f"Keep {target}")
        vault.move_files({path: target}, f"Restore {target}")
        return target


def _latest_briefs(journal: Journal) -> list[float]:
    """When each of the latest runs got its brief, oldest first. What a run recalls later is not another brief."""
    first_of_run: dict[str, float] = {}
    for entry in journal.entries([Briefed], last=CHANCES * _RECORDS_A_RUN):
        if isinstance(entry.event, Briefed):
            first_of_run.setdefault(entry.event.run, entry.at)
    return list(first_of_run.values())[-CHANCES:]


def _written_at(source: Source) -> float:
    """When a note was confirmed or dated, or else when its file last changed."""
    typed = source.detail("confirmed") or source.detail("date")
    if typed:
        try:
            return datetime.fromisoformat(typed).timestamp()
        except ValueError as error:
            log.debug("%s has no readable date, so its file's time is used: %s", source.path, error)
    return source.modified
