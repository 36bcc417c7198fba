"""Photographs the control room on the demo, in a real terminal. It needs tmux and rsvg-convert."""

import html
import io
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from shiftline.demo.sample import lay_out
from shiftline.demo.stage import staged

HERE = Path(__file__).parent
CELL_WIDTH = 12.2
# Each picture's size, and the keys that lead to it from the home screen.
PICTURES = {
    "home": (80, 24, ""),
    "approve": (80, 24, "a"),
    "diff": (80, 24, "d ] j j j"),
    "board": (80, 24, "2"),
    "agents": (80, 24, "3 j j"),
    "bus": (80, 24, "4"),
    "memory": (80, 24, "5 l"),
    "report": (80, 24, "6"),
    "context": (80, 24, "7 h h"),
    "palette": (80, 24, ":"),
    "light": (80, 24, "T T"),
    "home-wide": (200, 50, ""),
    "board-wide": (200, 50, "2"),
}


def in_cells(run: re.Match[str]) -> str:
    """rsvg-convert drops leading spaces and ignores a text's length, so each character is put in its place."""
    cells = enumerate(html.unescape(run[4]))
    places = ((float(run[2]) + column * CELL_WIDTH, html.escape(char)) for column, char in cells if char.strip())
    return "".join(f'<text {run[1]} x="{x:.1f}" {run[3]}>{char}</text>' for x, char in places)


def photograph(vault: Path, name: str, width: int, height: int, keys: str) -> None:
    def tmux(*words: object) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-S", vault.parent / name, *map(str, words)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def settled() -> str:
        seen = ""
        while "help" not in seen or seen != tmux("capture-pane", "-epN"):
            seen = tmux("capture-pane", "-epN")
            time.sleep(1)
        return seen

    program = Path(sys.executable).with_name("shiftline")
    tmux("new-session", "-d", "-x", width, "-y", height, "env", "COLORTERM=truecolor", program, "--vault", vault)
    try:
        settled()
        (vault / ".shiftline/visited").unlink()
        for key in keys.split():
            tmux("send-keys", key)
            time.sleep(5 if key == "T" else 0.5)
        screen = settled()
    finally:
        tmux("kill-server")
    console = Console(record=True, width=width, file=io.StringIO(), force_terminal=True, color_system="truecolor")
    console.print(Text.from_ansi(screen.removesuffix("\n")), no_wrap=True)
    drawing = console.export_svg(title="shiftline", theme=MONOKAI).replace("Fira Code", "DejaVu Sans Mono")
    drawing = re.sub(r'<text (class="\S+") x="(\S+)" (y="\S+") textLength[^>]*>([^<]*)</text>', in_cells, drawing)
    subprocess.run(["rsvg-convert", "--output", HERE / f"{name}.png"], input=drawing.encode(), check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = f"{folder}/state"
        with staged(lay_out(Path(folder, "demo"))) as line:
            line.tick()
        line.add("Attendance by week", lane="backlog", decision="D-1")
        line.add("Export attendance too", after=["T-1"], decision="D-2", priority="high")
        for name in sys.argv[1:] or PICTURES:
            photograph(line.vault.root, name, *PICTURES[name])


if __name__ == "__main__":
    main()
