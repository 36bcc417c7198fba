"""`comment`, `take`, `revert`, `prune` and `policy`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from shiftline.boundary.mirror import branch_of
from shiftline.config import CONFIG_NAME, Rule
from shiftline.errors import ShiftlineError, describe, suggest
from shiftline.line import Line
from shiftline_tui.card import card
from shiftline_tui.cli import records
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say
from shiftline_tui.figures import replay_card
from shiftline_tui.text import count, plain

TicketId = Annotated[str, typer.Argument(metavar="TICKET")]


def comment(
    name: Annotated[str, typer.Argument(metavar="ID", help="A merge request, such as R-41.")],
    place: Annotated[str, typer.Argument(metavar="PATH:LINE", help="In the changed file. Or a path alone.")],
    text: Annotated[str, typer.Argument()] = "",
    drop: Annotated[bool, typer.Option("--drop", help="Withdraw your comment on that line.")] = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Comment on a line of a change. `reject` sends all your comments back as one rework."""
    if drop == bool(text.strip()):
        raise typer.BadParameter("Give the comment's text, or --drop.")
    numbered = re.fullmatch(r"(.+):(\d{1,9}):?", place)
    path, number = (numbered[1], int(numbered[2])) if numbered else (place, None)
    comments = Line.find(vault).merges.comment(name, path, number, text)
    if as_json:
        return emit([one.model_dump() for one in comments])
    hint = f"{count(len(comments), 'comment')}. " + f"`shiftline reject {name}` sends them." * bool(comments)
    return say(*map(str, comments), plain(hint.strip(), "dim"))


def take(
    name: TicketId,
    into: Annotated[Path | None, typer.Option(help="A clone of the product to put the branch in.")] = None,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Take a ticket's branch to work on yourself. Your commits on it are checked and make a new request."""
    line = Line.find(vault)
    ticket = line.card(name).id or ""
    checkout, branch = line.merges.take(ticket, into), branch_of(ticket)
    if as_json:
        return emit({"ticket": ticket, "branch": branch, "checkout": checkout and str(checkout)})
    is_product = checkout is not None and str(checkout) == line.config().product.repo
    switch = f"git -C {shlex.quote(str(checkout))} switch {branch}" if checkout else f"git fetch && git switch {branch}"
    return say(
        f"{branch} is yours, and no agent works on it:",
        f"  {switch}",
        f"Commit to it{'' if is_product else ' and push'}. The line checks your commits and makes a new request.",
    )


def revert(
    name: TicketId,
    why: Annotated[str, typer.Option(help="Your reason. It goes in the commit, and agents read it.")] = "",
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Take a ticket's merge out of the base again, if the checks pass without it."""
    line = Line.find(vault)
    outcome = line.revert(name, why)
    emit(records.of_request(line.requests(line.card(name).id or "")[-1])) if as_json else say(outcome)


def prune(
    names: Annotated[list[str] | None, typer.Argument(metavar="[TICKET]...", help="Default: all merged.")] = None,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Make a request to delete tickets' branches. Nothing is deleted until you approve it."""
    line = Line.find(vault)
    request = line.request(line.merges.ask_to_prune(names or []))
    if as_json:
        return emit(records.of_request(request))
    return say(card(request), "", f"`shiftline approve {request.id}` deletes them.")


def policy(
    name: Annotated[str | None, typer.Argument(metavar="RULE", help="One rule, by its name.")] = None,
    paths: Annotated[list[str] | None, typer.Option(help="Try a rule for this glob instead. Repeatable.")] = None,
    max_lines: Annotated[int | None, typer.Option(min=1, help="Try a rule for changes up to this size.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="Try a rule for this label. Repeatable.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Lift the suspension that a revert put on it.")] = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Replay the standing rules over the journal: what each would have merged, and what you made of that."""
    merges, trial = Line.find(vault).merges, None
    if paths or max_lines or label:
        if name or resume:
            raise typer.BadParameter("Either name a rule, or try one.")
        try:
            trial = Rule(name="A trial rule", paths=paths or ["**"], max_lines=max_lines, labels=label or [])
        except ValidationError as error:
            raise typer.BadParameter(describe(error)) from None
    if resume:
        say(f"The rule `{merges.resume_rule(name)}` is no longer suspended.", error=as_json)
    every = merges.policy(trial)
    replays = [one for one in every if name in (None, one.rule.name)]
    if name and not replays:
        raise ShiftlineError(
            f"There is no rule `{name}`. {suggest(name, [one.rule.name for one in every]) * bool(every)}"
        )
    if as_json:
        return emit(list(map(records.of_replay, replays)))
    if not replays:
        say("No standing rule, so every merge waits for you.", "Try one with `shiftline policy --paths 'src/**'`.")
    say(*[part for one in replays for part in ("", replay_card(one, bool(trial)))][1:])
    return say(*[plain(f"To enable it, write it under [[auto_merge]] in {CONFIG_NAME}.", "dim")] * bool(trial))
