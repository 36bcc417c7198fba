"""Lays out the demo's product and vault, and puts the scripted model behind a demo vault's line."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from shiftline.config import CONFIG_NAME, load_config
from shiftline.demo import script
from shiftline.demo.server import Asked, Json, Said, serve
from shiftline.errors import ShiftlineError
from shiftline.git import LINE_IDENTITY, Git
from shiftline.line import Line
from shiftline.onboarding.init import create_vault
from shiftline.onboarding.propose import Proposal

# Seconds that each scripted reply takes, so that a person can watch.
PACE_VARIABLE = "SHIFTLINE_DEMO_PACE"


def lay_out(folder: Path) -> Line:
    """A new demo in an empty folder, or the one that is already there."""
    product, vault = folder / "gradebook", folder / "vault"
    if (vault / CONFIG_NAME).exists() and load_config(vault).demo:
        return Line(vault)
    if folder.exists() and any(folder.iterdir()):
        raise ShiftlineError(f"{folder} is not empty. Give the demo a new folder, or none.")
    shutil.copytree(Path(__file__).parent / "product", product, ignore=shutil.ignore_patterns("__pycache__"))
    git = Git(product)
    git("init", "--quiet", "--initial-branch=main")
    git("add", "--all")
    git("commit", "--quiet", "--message", "Keep marks and print report cards", env=LINE_IDENTITY)
    checks = {"tests": "python3 -m unittest"}
    create_vault(
        vault,
        Proposal(str(product), "main", checks=checks, model="openai/scripted-demo", demo=True, probes=script.PROBES),
    )
    line = Line(vault)
    line.vault.create({path: text.encode() for path, text in script.NOTES.items()}, "Add the school's decisions")
    for story in script.STORIES:
        line.add(story.title, body=story.body, decision=story.decision)
    return line


@contextmanager
def staged(line: Line) -> Iterator[Line]:
    """The line, with the scripted model listening if its vault is a demo."""
    if not line.status().scripted:
        yield line
        return

    def paced(asked: Asked) -> Said:
        time.sleep(float(os.environ.get(PACE_VARIABLE, 0)))
        return replace(script.reply(asked), usage=_made_up_usage(asked))

    with serve(paced) as line.scripted_at:
        yield line


def _made_up_usage(asked: Asked) -> Json:
    """As from a provider that has cached the request before this one."""
    replies = [number for number, message in enumerate(asked.messages) if message["role"] == "assistant"]
    sent, cached = (
        len(json.dumps([asked.body.get("tools"), asked.messages[:end]])) // 4 for end in (None, max(replies, default=0))
    )
    return {
        "prompt_tokens": sent,
        "completion_tokens": 150,
        "prompt_tokens_details": {"cached_tokens": cached * bool(replies)},
    }
