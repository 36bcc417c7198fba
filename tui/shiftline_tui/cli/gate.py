"""`inbox`, `approve`, `reject` and `answer`."""

from typing import Annotated

import typer

from shiftline.errors import ShiftlineError
from shiftline.journal.events import Verdict
from shiftline.line import Line
from shiftline_tui.cli import records
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say
from shiftline_tui.text import KIND_STYLES, plain, row

RequestId = Annotated[str, typer.Argument(metavar="ID", help="A request, such as R-41, or a fact.")]


def inbox(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """List the requests that wait for you."""
    line = Line.find(vault)
    emit([records.of_request(request) for request in line.inbox()]) if as_json else print_inbox(line)


def print_inbox(line: Line) -> None:
    requests = line.inbox()
    for request in requests:
        asks = request.asks
        kind = (f"{asks.kind:<13} ", KIND_STYLES.get(asks.kind, "yellow"))
        surprises = asks.evidence.unexpected if asks.evidence else []
        flags = (f"  ! {', '.join(surprises)}" if surprises else "", "yellow")
        say(row((f"{request.id:<6}", "bold"), kind, f"{request.ticket or '':<6}", asks.title, flags))
        if request.result:
            say(plain(f"      {request.result}", "yellow"))
    hint = "`shiftline show ID` shows one; `approve`, `reject --why` or `answer` settles it."
    say(plain(hint, "dim") if requests else "Nothing waits for you.")


def approve(
    names: Annotated[list[str], typer.Argument(metavar="ID...", help="Requests, such as R-41, or facts.")],
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Approve requests, and return when they have been carried out, in this order, or have failed."""
    line, failed = Line.find(vault), False
    if len(names) == 1:
        return _decide(line, names[0], "approved", "", as_json)
    decided = [request.id for request in line.decide_all(names, "approved")]
    for name in decided:
        try:
            say(f"{name}: {line.outcome(name)}", error=as_json)
        except ShiftlineError as error:
            failed = True
            say(f"{name}: {error}", error=True)
    if as_json:
        emit([records.of_request(line.request(name)) for name in decided])
    raise typer.Exit(failed)


def reject(
    name: RequestId,
    why: Annotated[str, typer.Option(help="Your reason. The agent reads it.")] = "",
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Reject a request. A merge goes back to the developer with your reason and your comments."""
    line = Line.find(vault)
    if not why and not line.merges.comments(line.request(line.memory.request_meant(name))):
        raise typer.BadParameter("Give your reason, which is all that the agent will know.", param_hint="--why")
    _decide(line, name, "rejected", why, as_json)


def answer(name: RequestId, text: str, as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Answer a question, give advice on a failure, or name the side that holds in a contradiction."""
    _decide(Line.find(vault), name, "answered", text, as_json)


def _decide(line: Line, name: str, verdict: Verdict, text: str, as_json: bool) -> None:
    name = line.decide(name, verdict, text).id
    outcome = line.outcome(name)
    emit(records.of_request(line.request(name))) if as_json else say(outcome)
