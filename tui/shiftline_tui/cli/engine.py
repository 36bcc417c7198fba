"""`tick`, `run`, `stop`, `pause` and `resume`."""

import signal
from dataclasses import asdict
from typing import Annotated

import typer

from shiftline.demo.stage import staged
from shiftline.journal.views import BusLine
from shiftline.line import AlreadyRunning, Line
from shiftline_tui.cli.common import JsonOption, VaultOption, emit, say
from shiftline_tui.status import warnings
from shiftline_tui.text import bus_row, count, plain

_REASONS_SHOWN = 10


def tick(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Do one wake-up in the foreground: take each ticket as far as it can go."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lines: list[BusLine] = []
    with staged(Line.find(vault)) as line:
        if not as_json:
            return print_tick(line)
        try:
            worked = line.tick(lines.append)
        except AlreadyRunning:
            worked = False
        return emit({"worked": worked, "bus": list(map(asdict, lines)), "held": line.why(), **asdict(line.status())})


def print_tick(line: Line) -> None:
    _warn(line)
    try:
        worked = line.tick(lambda moved: say(bus_row(moved)))
    except AlreadyRunning as error:
        return say(f"{error} This wake-up is left to it.")
    held, status = list(line.why().items()), line.status()
    say(*(plain(f"{ticket}: {reason}", "yellow") for ticket, reason in held[:_REASONS_SHOWN]))
    if len(held) > _REASONS_SHOWN:
        say(f"and {len(held) - _REASONS_SHOWN} more")
    if status.engine == "paused":
        return say("The line is paused. `shiftline resume` lets it go on.")
    return say(f"{count(status.waiting, 'request')} in the inbox" if worked else "pool empty, sleeping")


def run(
    detach: Annotated[bool, typer.Option("--detach", help="Run in the background, beyond this terminal.")] = False,
    vault: VaultOption = None,
) -> None:
    """Keep the line running: on its schedule, and at once when the board or a decision changes."""
    line = Line.find(vault)
    _warn(line)
    if detach:
        line.start()
        return say("The engine is running. `shiftline` watches it, and `shiftline stop` stops it.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    say("On duty. Ctrl+C stops the line; its runs resume next time.")
    try:
        with staged(line):
            line.run(lambda moved: say(bus_row(moved)))
    except KeyboardInterrupt:
        pass
    return say("Stopped.")


def stop(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Stop the engine, once its model calls in flight have ended. Its runs resume next time."""
    line = Line.find(vault)
    _report(line, "Stopped." if line.stop() else "The engine was not running.", as_json)


def pause(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Let the current model call or command end, and start no more."""
    line = Line.find(vault)
    line.pause()
    _report(line, "Paused. `shiftline resume` carries on.", as_json)


def resume(as_json: JsonOption = False, vault: VaultOption = None) -> None:
    """Carry on after a pause."""
    line = Line.find(vault)
    line.resume()
    _report(line, "Resumed." if line.status().on_duty else "Resumed. `shiftline tick` or `run` does the work.", as_json)


def _report(line: Line, text: str, as_json: bool) -> None:
    emit(asdict(line.status())) if as_json else say(text)


def _warn(line: Line) -> None:
    line.config()
    say(*(plain(warning, "bold yellow") for warning in warnings(line.status())))
