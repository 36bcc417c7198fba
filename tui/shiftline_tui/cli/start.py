"""`init`, `doctor` and `demo`."""

import os
import shlex
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from shiftline.config import CONFIG_NAME, locate
from shiftline.demo.sample import lay_out
from shiftline.demo.stage import PACE_VARIABLE, staged
from shiftline.line import Line
from shiftline.onboarding.init import create_vault, refuse_taken, sources_in
from shiftline.onboarding.propose import Proposal, propose
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, has_terminal, say
from shiftline_tui.cli.engine import print_tick
from shiftline_tui.cli.gate import print_inbox
from shiftline_tui.text import plain

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}


def init(
    folder: Annotated[Path, typer.Argument(metavar="VAULT", help="The folder to make the vault in.")],
    repo: Annotated[str, typer.Option(help="The product: a path or a git URL.")],
    model: Annotated[str, typer.Option(help="Any litellm name. Default: by the API key that is set.")] = "",
    api_base: Annotated[str, typer.Option(help="The address of a local or private model server.")] = "",
    check: Annotated[list[str] | None, typer.Option(help="A command that must pass. Repeatable.")] = None,
    setup: Annotated[str | None, typer.Option(help="The command that installs the product's packages.")] = None,
    base: Annotated[str | None, typer.Option(help="The branch to merge into.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Take the proposals without asking.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Make a vault for a product, with set-up, checks and a model proposed from what is there."""
    root, repo = folder.expanduser().resolve(), locate(repo, Path.cwd())
    refuse_taken(root, repo)
    proposal = propose(repo, base)
    proposal.model, proposal.api_base = model or proposal.model, api_base
    if setup is not None:
        proposal.setup = [setup]
    if check:
        proposal.checks = {"tests" if number == 1 else f"check{number}": one for number, one in enumerate(check, 1)}
    if has_terminal() and not (yes or as_json):
        _confirm(proposal, ask_setup=setup is None, ask_checks=not check, ask_model=not model)
    create_vault(root, proposal)
    if as_json:
        return emit({"vault": str(root), **asdict(proposal)})
    say(f"Made the vault {root}", "", (root / CONFIG_NAME).read_text().partition("\n\n")[2])
    if folders := sources_in(root):
        say(plain(f"Your notes in {', '.join(folders)} now count as sources, and models may be sent them.", "yellow"))
    if not proposal.checks:
        say(plain(f'No check was found. Add one under [checks] in {CONFIG_NAME}: tests = "COMMAND"', "yellow"))
    if not proposal.model:
        say(plain(f"No API key was found. Name a model under [models.default] in {CONFIG_NAME}.", "yellow"))
    return say(
        f'Next: cd {shlex.quote(str(folder))}, then `shiftline doctor`, `shiftline add "TITLE"` and `shiftline run`.'
    )


def _confirm(proposal: Proposal, *, ask_setup: bool, ask_checks: bool, ask_model: bool) -> None:
    if ask_setup:
        proposal.setup = [typer.prompt("Set-up command", " && ".join(proposal.setup))]
    if ask_checks:
        asked = {
            name: typer.prompt(f"Check `{name}`", line) for name, line in (proposal.checks or {"tests": ""}).items()
        }
        proposal.checks = {name: line for name, line in asked.items() if line}
    if ask_model:
        proposal.model = typer.prompt("Model, such as anthropic/claude-sonnet-5-5", proposal.model)


def doctor(
    renumber: Annotated[bool, typer.Option("--renumber", help="Give new ids to tickets that share one.")] = False,
    unattended: Annotated[
        bool, typer.Option("--unattended", help="Try it as a service would: no SSH agent, and none of your variables.")
    ] = False,
    notify: Annotated[bool, typer.Option("--notify", help="Send a test to each notification address.")] = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Try the config, notes, git, sandbox, set-up, checks and model, and say how to mend each."""
    found = []
    with staged(Line.find(vault)) as line:
        for path, name in line.renumber().items() if renumber else ():
            say(f"{path} is now {name}. Check any `after` that meant it.", error=as_json)
        for diagnosis in line.doctor(unattended=unattended, notify=notify):
            found.append(diagnosis)
            if not as_json:
                mark, style = _MARKS[diagnosis.state]
                say(Text.assemble((f"{mark} ", style), plain(f"{diagnosis.name:<13} ", "bold"), plain(diagnosis.text)))
                say(*(plain(f"    {text}", "dim") for text in diagnosis.detail.splitlines()))
    if as_json:
        emit(list(map(asdict, found)))
    raise typer.Exit(any(diagnosis.state == "failed" for diagnosis in found))


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Where to put it. Default: a temporary folder.")
    ] = None,
    headless: Annotated[bool, typer.Option("--headless", help="Print the run and leave the merges waiting.")] = False,
) -> None:
    """Run the real line on a sample product, with a scripted model. It needs no key."""
    line = lay_out(folder.resolve() if folder else Path(tempfile.mkdtemp(prefix="shiftline-demo-")).resolve())
    if has_terminal() and not headless:
        from shiftline_tui.room.app import open_room

        os.environ.setdefault(PACE_VARIABLE, "0.7")
        line.start(until_exit=True)
        open_room(line)
        line.stop()
    else:
        say("The line, git and the checks are real. The model is a script, and its prices are made up.")
        if line.status().unsandboxed:
            say("No sandbox starts here, so the script's known commands run without one. Real work would be refused.")
        with staged(line):
            print_tick(line)
        say("")
        print_inbox(line)
    program = "shiftline" if shutil.which("shiftline") else shlex.quote(str(Path(sys.argv[0]).absolute()))
    say(
        "",
        f"The demo stays in {line.vault.root.parent}. To go on with it:",
        f"  cd {shlex.quote(str(line.vault.root))} && {program}",
    )
