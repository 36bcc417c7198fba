"""The one registry of the room's keys. It feeds the bindings, the footer and the help."""

from dataclasses import dataclass

from rich.table import Table
from rich.text import Text
from textual.binding import Binding, BindingType


@dataclass(frozen=True)
class Key:
    """`label` puts it in the footer. A key that `acts` changes something, and is off in a read-only room."""

    key: str
    action: str
    help: str
    label: str = ""
    acts: bool = False


KEYS = (
    Key("a", "approve", "Approve the request on screen, or answer a question", "approve", acts=True),
    Key("r", "reject", "Reject it, with a reason for the agent", "reject", acts=True),
    Key("w", "advise", "Write advice on a failure, and try again", acts=True),
    Key("d", "zoom('card')", "Read the card and its diff on the whole screen", "diff"),
    Key("J", "scroll_card(1)", "Scroll the card down without leaving the inbox"),
    Key("K", "scroll_card(-1)", "Scroll the card up"),
    Key("n", "new", "Add a ticket", "new", acts=True),
    Key("m", "message", "Send a run a message", acts=True),
    Key("x", "stop_run", "Stop a run; its ticket goes to the backlog", acts=True),
    Key("b", "boundary", "See what changed in the hooks or the boundary"),
    Key("p", "pause", "Pause or resume the line", "pause", acts=True),
    Key("s", "start", "Start the engine; it outlives the room", acts=True),
    *(Key(str(n), f"zoom('{pane}')", "") for n, pane in enumerate(("inbox", "board", "agents", "bus"), 1)),
    Key("escape", "zoom('')", ""),
    Key("?", "help", "This help", "help"),
    Key("q", "app.quit", "Leave the room; runs go on", "quit"),
)
_MOVEMENT = {"1-4": "Zoom a pane; Esc goes back", "Tab": "Next pane", "j k g G": "Move within a pane; arrows work too"}


def bindings() -> list[BindingType]:
    return [Binding(key.key, key.action, show=False) for key in KEYS]


def footer(read_only: bool, relabelled: dict[str, str]) -> Text:
    text = Text(no_wrap=True)
    for key in KEYS:
        if label := relabelled.get(key.key, key.label):
            off = key.acts and read_only
            text.append(f" {key.key} ", "dim" if off else "bold cyan").append(f"{label} ", "dim" if off else "")
    return text.append(" 1-4 ", "bold cyan").append("zoom")


def help_table() -> Table:
    table = Table.grid(padding=(0, 2))
    for name, text in ({key.key: key.help for key in KEYS if key.help} | _MOVEMENT).items():
        table.add_row(Text(name, "bold cyan"), text)
    return table
