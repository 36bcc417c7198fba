"""Episodes: short notes of what happened. What code observed is kept apart from what anyone said."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from shiftline.journal.views import Request
from shiftline.memory.sources import Source
from shiftline.secrets import Secrets
from shiftline.vault.notes import new_note, quoted

OBSERVED = "Observed by code"
SAID = "Said by the agent"
REJECTED_FOR = "The operator's reason"
_SAID_CHARS = 2000


def episode(
    name: str,
    at: float,
    fields: Mapping[str, str | list[str]],
    observed: Sequence[str],
    speaker: str,
    said: str,
    secrets: Secrets,
) -> dict[str, bytes]:
    """The episode's path and content. The file name starts with the time, so that episodes sort in order."""
    moment = datetime.fromtimestamp(at).astimezone()
    body = "\n".join([f"## {OBSERVED}", *(f"- {' '.join(line.split())}" for line in observed)])
    if said.strip():
        body += f"\n\n## {speaker}\n{quoted(said[:_SAID_CHARS])}"
    note = new_note({**fields, "date": moment.isoformat(timespec="seconds")}, body.replace("\0", ""))
    return {f"episodes/{moment:%Y-%m-%d-%H%M%S}-{name}.md": secrets.redact(note.source).encode(errors="replace")}


def of_rejection(request: Request, secrets: Secrets) -> dict[str, bytes]:
    files = ", ".join(file.path for file in request.merge.evidence.files[:10]) if request.merge else ""
    fields = {"title": f"Rejected: {request.asks.title}", "agent": "operator", "ticket": request.ticket or ""}
    observed = [f"{request.ticket} passed its checks, and the operator rejected it. It changed {files}."]
    return episode(request.id, request.at, fields, observed, REJECTED_FOR, request.reply, secrets)


def of_revert(request: Request, title: str, secrets: Secrets) -> dict[str, bytes]:
    fields = {"title": f"Reverted: {title}", "agent": "operator", "ticket": request.ticket or ""}
    observed = [f"{request.ticket} was merged, and the operator reverted it."]
    return episode(request.id, request.at, fields, observed, REJECTED_FOR, request.reply, secrets)


def went_well(source: Source) -> bool:
    """Whether it records a run that ended in a hand-off."""
    return re.match(r"the \S+ on \S+: handed off", part(source, OBSERVED)) is not None


def part(source: Source, heading: str) -> str:
    """One section of an episode, on one line."""
    found = re.search(rf"^## {re.escape(heading)}\n(.*?)(?=^## |\Z)", source.text, re.DOTALL | re.MULTILINE)
    return " ".join(re.sub(r"^[->] ?", "", found[1], flags=re.MULTILINE).split()) if found else ""
