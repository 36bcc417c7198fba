"""Lays out the demo's product and vault."""

import shutil
from pathlib import Path

from shiftline.browser.finding import has_browser
from shiftline.config import CONFIG_NAME, load_config
from shiftline.demo import script
from shiftline.discovery.init import create_vault
from shiftline.discovery.propose import Proposal
from shiftline.errors import ShiftlineError
from shiftline.git import LINE_IDENTITY, Git
from shiftline.line import Line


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
    proposal = Proposal(str(product), "main", checks=checks, model="openai/scripted-demo", demo=True)
    proposal.probes = script.PROBES
    proposal.browser = script.BROWSER if has_browser() else {}
    create_vault(vault, proposal)
    line = Line(vault)
    line.vault.create({path: text.encode() for path, text in script.NOTES.items()}, "Add the school's decisions")
    for story in (*script.STORIES, script.VISIBLE_STORY) if proposal.browser else script.STORIES:
        line.add(story.title, body=story.body, decision=story.decision)
    return line
