"""Forgetting is a move to `archive/`, and `restore` undoes it. Law and decisions never fade."""

import time
from contextlib import suppress
from datetime import datetime
from pathlib import PurePosixPath

from shiftline.config import Config
from shiftline.errors import ShiftlineError
from shiftline.journal.events import Briefed
from shiftline.journal.store import Journal
from shiftline.memory.recall import Memory, recall
from shiftline.memory.sources import ARCHIVE, Source, subject_key
from shiftline.vault.store import Vault

DAY = 86400
# A fact is unused only if this many briefs have done without it. A line that stood still forgets nothing.
CHANCES = 20


def fading(memory: Memory, journal: Journal, config: Config) -> dict[str, str]:
    """Why each note that is due for the archive is."""
    reasons, now = dict(memory.lapsed), time.time()
    used = {row[0]: row[1] for row in journal.query("SELECT path, at FROM used")}
    for one in memory.index.where("kind = 'episode' AND problem IS NULL"):
        # A rejection's reason is kept for as long as it is of use.
        is_reason = one.detail("agent") == "operator"
        last = max(_born(one), used.get(one.path, 0) * is_reason)
        if one.fades and now - last > DAY * (config.memory.unused_days if is_reason else config.memory.episode_days):
            reasons[one.path] = "it is an old episode"
    briefs = journal.entries([Briefed], last=CHANCES)
    before = min(now - DAY * config.memory.unused_days, briefs[0].at if len(briefs) == CHANCES else 0)
    probed = set(map(subject_key, config.probes))
    # A retracted fact stays, so that it is known when it is proposed again.
    for one in memory.index.where("kind = 'fact' AND state != 'retracted' AND problem IS NULL") if before > 0 else ():
        watched = one.state == "active" and subject_key(one.detail("subject")) in probed
        if one.fades and not watched and max(_born(one), used.get(one.path, 0)) < before:
            reasons[one.path] = f"no brief has used it in {config.memory.unused_days:g} days"
    return reasons


def archive(vault: Vault, reasons: dict[str, str]) -> None:
    moves = {}
    for path in reasons:
        target, number = PurePosixPath(ARCHIVE + path), 1
        while (vault.root / target).exists():
            number += 1
            target = target.with_stem(f"{PurePosixPath(path).stem} {number}")
        moves[path] = str(target)
    why = "\n".join(f"{path}: {reason}" for path, reason in list(reasons.items())[:200])
    vault.move_files(moves, f"Archive {len(moves)} {'note' if len(moves) == 1 else 'notes'}\n\n{why}")


def restore(vault: Vault, name: str) -> str:
    """Bring a note back, marked `kept` so that it does not fade again. Returns its path."""
    with vault.locked(), recall(vault) as memory:
        named = memory.index.named(name)
        path = named.path if named and named.kind == "archive" else ARCHIVE + name.removeprefix(ARCHIVE)
        # Archived episodes are too many to index.
        episode = f"{ARCHIVE}episodes/{name.removesuffix('.md')}.md"
        path = episode if (vault.root / episode).is_file() else path
        if ".." in PurePosixPath(path).parts or not (vault.root / path).is_file():
            raise ShiftlineError(f"There is no {name} in {ARCHIVE}. Name it by its id or its path.")
        target = path.removeprefix(ARCHIVE)
        vault.edit(path, lambda note: note.with_field("kept", "yes"), f"Keep {target}")
        vault.move_files({path: target}, f"Restore {target}")
        return target


def _born(source: Source) -> float:
    with suppress(ValueError):
        return datetime.fromisoformat(source.detail("confirmed") or source.detail("date")).timestamp()
    return source.modified
