"""The `setup` command."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Annotated, Any

import typer

from shiftline import CONFIG_NAME, CheckChange, SetupProposal, ShiftlineError, cost, count, listening
from shiftline_tui.cli.options import JsonOption, VaultOption
from shiftline_tui.cli.output import emit, has_terminal, say, say_wrapped
from shiftline_tui.cli.progress import StepProgress
from shiftline_tui.cli.start import say_diagnosis
from shiftline_tui.cli.vaults import open_line
from shiftline_tui.render.text import diff_style, plain

_NOTICE = (
    "A model will now work on the set-up, in the sandbox. Its commands get none of your secrets. They do have this "
    "machine's network, as set-up does, so they can reach any service on localhost, another client's too. Its cost "
    "counts against your budget. Nothing in the vault changes until you confirm its proposal."
)
_KEPT = "The proposal is kept: `shiftline setup` shows it again, and `shiftline setup --afresh` makes another."


def setup(
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Confirm a passing proposal, unless it checks less or gets secrets.")
    ] = False,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Start again, where a run was interrupted or declined.")
    ] = False,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Have a model finish the config: toolchain, services, data, checks and login. You confirm the result."""
    line = open_line(vault)
    can_ask = has_terminal() and not (yes or as_json)
    steps = StepProgress()

    def confirm(proposal: SetupProposal) -> bool:
        steps.start("")
        with steps.hidden():
            if not as_json:
                _print_proposal(proposal)
            if can_ask and proposal.edits:
                return typer.confirm("Use this set-up all the same?" if proposal.objections else "Use this set-up?")
        return yes and not proposal.objections

    if as_json:
        say(_NOTICE, error=True)
    else:
        say_wrapped(_NOTICE)
    try:
        with steps, listening(steps.start, steps.show_output):
            result = line.setup(confirm=confirm, afresh=afresh)
    except KeyboardInterrupt:
        say("Stopped. `shiftline setup` goes on from here.", error=True)
        raise
    if as_json:
        emit(line.redact(_as_json(result)))
    else:
        _print_outcome(result, was_asked=can_ask)
    if result.edits and not (result.applied or can_ask):
        if result.objections:
            reasons = " ".join(result.objections)
            remedy = "--yes does not confirm that. To confirm it yourself, run `shiftline setup` in a terminal."
            raise ShiftlineError(f"Nothing was changed. {reasons}\n{remedy}")
        raise ShiftlineError("Nothing was changed. `shiftline setup --yes` confirms this proposal.")
    raise typer.Exit(not result.passed)


def _print_proposal(proposal: SetupProposal) -> None:
    """Print the diffs first, so that the counts and warnings are on screen beside the question."""
    for edit in proposal.edits:
        say("", plain(edit.path, "bold"))
        for line in edit.diff.split("\n")[2:]:
            style = diff_style(line)
            say_wrapped(line[1:], lead=plain(line[:1], style), style=style)
    say("", plain("The replay from clean", "bold"))
    for found in proposal.replay:
        is_good_page = (found.name, found.state) == ("browser", "ok")
        say_diagnosis(found.state, found.name, found.text, "" if is_good_page else found.detail)
    _print_list("Left out, as the model says", proposal.left_out)
    _print_list("Checks, before → after", map(_check_line, proposal.checks))
    _print_list("Look at these in the diff, since code cannot judge them", proposal.doubts, "yellow")
    _print_list("It checks less than before", proposal.weaker, "red")
    _print_list("Once confirmed, set-up gets these. The replay ran without them", proposal.gets_secrets, "yellow")
    _print_list("Once confirmed, agents can read these. Move out what is private", proposal.exposes, "yellow")
    spend, (minutes, seconds) = proposal.spend, divmod(round(proposal.seconds), 60)
    time = f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
    say("", f"Cost: {cost(spend.usd, spend.unpriced_calls)} for {count(spend.calls, 'model call')}. Time: {time}.")


def _print_list(heading: str, items: Iterable[str], style: str = "") -> None:
    for number, item in enumerate(items):
        if not number:
            say("", plain(heading, f"bold {style}".strip()))
        say_wrapped(" ".join(item.split()), lead="  - ", style=style)


def _check_line(change: CheckChange) -> str:
    line = f"{change.name}: {change.before or 'new'} → {change.after or 'dropped'}"
    has_count = change.old_command and change.old_command.tests
    return f"{line} (the old command with the new set-up: {change.old_command})" if has_count else line


def _print_outcome(result: SetupProposal, was_asked: bool) -> None:
    if result.applied:
        say_wrapped(f"Committed {', '.join(edit.path for edit in result.edits)}. Next: `shiftline doctor`.")
    elif not result.edits:
        say(f"The model proposes no change to {CONFIG_NAME}.")
    elif was_asked:
        say_wrapped(f"Nothing was changed. {_KEPT}")
    if result.retried:
        say(f"The tickets that waited on {', '.join(result.retried)} are tried again.")


def _as_json(result: SetupProposal) -> dict[str, Any]:
    return {
        **asdict(result),
        "edits": [{"path": edit.path, "diff": edit.diff} for edit in result.edits],
        "passed": result.passed,
    }
