"""The `upgrade` command."""

from typing import Annotated, Any

import typer

from shiftline import Line, NoteChange, ShiftlineError, Upgrade, count
from shiftline_tui.cli.options import JsonOption, VaultOption
from shiftline_tui.cli.output import emit, has_terminal, say
from shiftline_tui.render.text import diff_style, plain


def upgrade(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Make the changes without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
    take: Annotated[
        list[str] | None,
        typer.Option(metavar="NOTE", help="Use this release's text for a note that you edited or deleted. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Bring the vault's starter notes up to this release. Your edits are kept."""
    can_ask = has_terminal() and not as_json

    def confirm(plan: Upgrade) -> bool:
        if not as_json:
            _print_plan(plan)
        return not dry_run and (yes or (can_ask and typer.confirm("Make these changes?")))

    result = Line.find(vault).upgrade(confirm=confirm, take=take or ())
    if as_json:
        emit(_as_json(result))
    elif result.applied:
        say(f"Committed the upgrade to Shiftline {result.to_release}.")
    elif not (result.writes or result.skipped):
        say(f"The vault is up to date with Shiftline {result.to_release}.")
    elif result.writes and (dry_run or can_ask):
        say("Nothing was changed.")
    if result.writes and not (result.applied or dry_run or can_ask):
        raise ShiftlineError("Nothing was changed. Add --yes to make these changes without being asked.")
    if result.skipped and not dry_run:
        causes = [f"{change.path} was skipped: {change.reason}." for change in result.skipped]
        raise ShiftlineError("\n".join([*causes, "Fix that, and run `shiftline upgrade` again."]))


def _print_plan(plan: Upgrade) -> None:
    """Print each note's diff and then a summary, which comes last so that it is on screen beside the question."""
    for change in plan.changes:
        if change.diff or change.conflicts:
            _print_details(change)
    for change in plan.changes:
        conflicts = f" ({count(len(change.conflicts), 'conflict')})" if change.conflicts else ""
        style = "yellow" if change.action in ("keep", "skip") or conflicts else ""
        say(plain(f"{change.action:<8}{change.path}: {change.reason}{conflicts}", style))
    if not plan.changes:
        say("No note needs a change. Only the vault's record of its release does.")
    if any(change.conflicts or change.action == "keep" for change in plan.changes):
        say("`shiftline upgrade --take NOTE` gives a note this release's text instead.")


def _print_details(change: NoteChange) -> None:
    say(plain(change.path, "bold"))
    say(*(plain(line, diff_style(line)) for line in change.diff.splitlines()[2:]))
    for text in change.conflicts:
        what = "this release's text here is left out:" if text else "this release removes a part that you edited."
        say(plain(f"Conflict: yours is kept, and {what}", "yellow"))
        say(*(plain(f"  {line}", "dim") for line in text.splitlines()))
    say("")


def _as_json(result: Upgrade) -> dict[str, Any]:
    fields = ("path", "action", "reason", "diff", "conflicts")
    return {
        "from_release": result.from_release,
        "to_release": result.to_release,
        "applied": result.applied,
        "changes": [{name: getattr(change, name) for name in fields} for change in result.changes],
    }
