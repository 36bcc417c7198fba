"""Handing the terminal to the operator's own programs, and talking to the terminal itself."""

import base64
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from textual.app import App, SuspendNotSupported

from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.journal.views import Request
from shiftline.line import Line
from shiftline_tui.text import safe

# Terminals drop a longer sequence without a word.
_MOST_COPIED_BYTES = 56_000
_CLI = "from shiftline_tui.cli.app import main; main()"


def edit(app: App[None], path: Path) -> None:
    _hand_over(app, [*_program(("VISUAL", "EDITOR"), "vi"), str(path)])


def page(app: App[None], text: str) -> None:
    _hand_over(app, _program(("PAGER",), "less"), given=safe(text) + "\n")


def command(app: App[None], line: Line, typed: str) -> None:
    try:
        words = shlex.split(typed)
    except ValueError as error:
        raise ShiftlineError(f"That is not a command: {error}.") from None
    _hand_over(app, [sys.executable, "-P", "-c", _CLI, "--vault", str(line.vault.root), *words], wait=True)


def shell(app: App[None], line: Line, request: Request) -> str | None:
    """The copy is removed afterwards, unless the operator has changed it."""
    folder = Path(tempfile.mkdtemp(prefix=f"shiftline-{request.id}-"))
    git, changed = Git(folder / "change"), False
    try:
        line.merges.copy_into(request, git.folder)
        notice = (
            f"A copy of {request.id}; `git diff base` shows it. No sandbox holds what you run here. Exit to go back."
        )
        _hand_over(app, _program(("SHELL",), "sh"), git.folder, notice=notice)
        changed = bool(git("status", "--porcelain") or git("rev-list", "--all", f"^{request.asks.commit}"))
    finally:
        if not changed:
            shutil.rmtree(folder, ignore_errors=True)
    return f"Your changes stay in {git.folder}. To commit to the ticket, take it." if changed else None


def copy(app: App[None], text: str) -> None:
    """By OSC 52. tmux drops that from programs unless told otherwise, so it is given the text itself too."""
    content = safe(text).encode()
    if len(content) > _MOST_COPIED_BYTES:
        raise ShiftlineError(f"That is over {_MOST_COPIED_BYTES:,} bytes, which is too long for a terminal to copy.")
    write(app, f"\x1b]52;c;{base64.b64encode(content).decode()}\a")
    if os.environ.get("TMUX") and not app.is_headless:
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(["tmux", "load-buffer", "-w", "-"], input=content, capture_output=True, timeout=2)


def write(app: App[None], sequence: str) -> None:
    if app._driver:
        app._driver.write(sequence)


def _program(variables: tuple[str, ...], usual: str) -> list[str]:
    typed = next(filter(None, map(os.environ.get, variables)), usual)
    with suppress(ValueError):
        if (words := shlex.split(typed)) and shutil.which(words[0]):
            return words
    raise ShiftlineError(f"There is no program `{typed}`. Set ${variables[-1]}.")


def _hand_over(
    app: App[None],
    words: list[str],
    folder: Path | None = None,
    given: str | None = None,
    notice: str = "",
    wait: bool = False,
) -> None:
    """Nothing may be raised inside the suspension, or the room would not come back."""
    failure = None
    with ExitStack() as stack:
        with suppress(SuspendNotSupported):
            stack.enter_context(app.suspend())
        # Ctrl+C is for the program. A handler, unlike ignoring, is not inherited.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, lambda *_: None))
        try:
            os.write(1, f"{notice}\n".encode() * bool(notice))
            subprocess.run(words, cwd=folder, input=given, text=True)
            if wait and not app.is_headless:
                os.write(1, b"\nEnter goes back to the room. ")
                os.read(0, 4096)
        except OSError as error:
            failure = error
    if failure:
        raise ShiftlineError(f"{words[0]} did not run: {failure.strerror}.")
