"""The `setup` command."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from shiftline import CONFIG_NAME, CheckChange, SetupProposal, ShiftlineError, cost, count, listening
from shiftline_tui.cli.options import JsonOption, VaultOption
from shiftline_tui.cli.output import emit, has_terminal, say
from shiftline_tui.cli.progress import StepProgress
from shiftline_tui.cli.start import say_diagnosis
from shiftline_tui.cli.vaults import open_line
from shiftline_tui.render.text import plain

_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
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

    say(_NOTICE, error=as_json)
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
        say(*(plain(line, _DIFF_STYLES.get(line[:1], "")) for line in edit.diff.split("\n")[2:]))
    say("", plain("The replay from clean", "bold"))
    for found in proposal.replay:
        say_diagnosis(found.state, found.name, found.text, found.detail)
    say("", plain("Checks, before → after", "bold"), *map(_check_line, proposal.checks))
    if proposal.left_out:
        say("", plain("Left out, as the model says", "bold"), *(f"  - {_one_line(text)}" for text in proposal.left_out))
    if proposal.weaker:
        say("", plain("It checks less than before", "bold red"))
        say(*(plain(f"  - {_one_line(text)}", "red") for text in proposal.weaker))
    if proposal.gets_secrets:
        names = ", ".join(proposal.gets_secrets)
        say("", plain(f"Once confirmed, this set-up gets {names} with the network. The replay ran without.", "yellow"))
    if proposal.exposes:
        names = ", ".join(proposal.exposes)
        say("", plain(f"Once confirmed, agents can read {names}. Move what is private out of the folder.", "yellow"))
    spend, (minutes, seconds) = proposal.spend, divmod(round(proposal.seconds), 60)
    time = f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
    say("", f"Cost: {cost(spend.usd, spend.unpriced_calls)} for {count(spend.calls, 'model call')}. Time: {time}.")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _check_line(change: CheckChange) -> str:
    line = f"  {_one_line(change.name)}: {change.before or 'new'} → {change.after or 'dropped'}"
    return f"{line} (the old command with the new set-up: {change.old_command})" if change.old_command else line


def _print_outcome(result: SetupProposal, was_asked: bool) -> None:
    if result.applied:
        say(f"Committed {', '.join(edit.path for edit in result.edits)}. Next: `shiftline doctor`.")
    elif not result.edits:
        say(f"The model proposes no change to {CONFIG_NAME}.")
    elif was_asked:
        say(f"Nothing was changed. {_KEPT}")
    if result.retried:
        say(f"The tickets that waited on {', '.join(result.retried)} are tried again.")


def _as_json(result: SetupProposal) -> dict[str, Any]:
    return {
        **asdict(result),
        "edits": [{"path": edit.path, "diff": edit.diff} for edit in result.edits],
        "passed": result.passed,
    }
