"""The one registry of the room's keys. It feeds the bindings, the footer and the help."""

from collections.abc import Sequence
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
    Key("space", "mark", "Mark a clean merge or a fact; a then approves all that are marked", acts=True),
    Key("w", "advise", "Write advice on a failure, and try again", acts=True),
    Key("d", "zoom('card')", "Read the card and its diff on the whole screen", "diff"),
    Key("J", "scroll_card(1)", "Scroll the card down without leaving the inbox"),
    Key("K", "scroll_card(-1)", "Scroll the card up"),
    Key("]", "jump(1)", "The next hunk"),
    Key("[", "jump(-1)", "The hunk before"),
    Key("c", "comment", "Comment on the line at the cursor; r sends the comments", acts=True),
    Key("v", "view('whole')", "The whole change, or what is new since you last looked"),
    Key("z", "view('unfolded')", "Unfold or fold lock and generated files"),
    Key("n", "new", "Add a ticket", "new", acts=True),
    Key("m", "message", "Send a run a message", acts=True),
    Key("x", "stop_run", "Stop a run; its ticket goes to the backlog", acts=True),
    Key("b", "boundary", "See what changed in the hooks or the boundary"),
    Key("p", "pause", "Pause or resume the line", "pause", acts=True),
    Key("s", "start", "Start the engine; it outlives the room", acts=True),
    *(Key(str(n), f"zoom('{pane}')", "") for n, pane in enumerate(("inbox", "board", "agents", "bus"), 1)),
    Key("5", "memory", "Open memory: facts, decisions, skills and search", "memory"),
    Key("6", "report", "Open the report: merges, your minutes, money and rules", "report"),
    Key("escape", "zoom('')", ""),
    Key("?", "help", "This help", "help"),
    Key("q", "app.quit", "Leave the room; runs go on"),
)
MEMORY_KEYS = (
    Key("h", "turn(-1)", "The list to the left; arrows work too"),
    Key("l", "turn(1)", "The list to the right", "next list"),
    Key("/", "search", "Search every note", "search"),
    Key("a", "approve", "Confirm a fact, or adopt a skill's draft", "confirm", acts=True),
    Key("x", "retract", "Retract a fact, and see what relied on it", "retract", acts=True),
    Key("J", "scroll_card(1)", "Scroll the note down"),
    Key("K", "scroll_card(-1)", "Scroll the note up"),
    Key("?", "help", "This help", "help"),
    Key("escape", "dismiss", "Back to the home screen", "back"),
)
REPORT_KEYS = (
    Key("h", "turn(-1)", "A shorter period", "shorter"),
    Key("l", "turn(1)", "A longer period", "longer"),
    Key("escape", "dismiss", "Back to the home screen", "back"),
)
_MOVEMENT = {"1-4": "Zoom a pane; Esc goes back", "Tab": "Next pane", "j k g G": "Move within a pane; arrows work too"}


def bindings(keys: Sequence[Key] = KEYS) -> list[BindingType]:
    return [Binding(key.key, key.action, show=False) for key in keys]


def footer(read_only: bool, relabelled: dict[str, str], keys: Sequence[Key] = KEYS) -> Text:
    text = Text(no_wrap=True)
    for key in keys:
        if label := relabelled.get(key.key, key.label):
            off = key.acts and read_only
            text.append(f" {_name(key)} ", "dim" if off else "bold cyan").append(f"{label} ", "dim" if off else "")
    return text


def help_table(keys: Sequence[Key] = KEYS) -> Table:
    table = Table.grid(padding=(0, 2))
    movement = {name: text for name, text in _MOVEMENT.items() if keys is KEYS or name != "1-4"}
    for name, text in ({_name(key): key.help for key in keys if key.help} | movement).items():
        table.add_row(Text(name, "bold cyan"), text)
    return table


def _name(key: Key) -> str:
    return key.key.replace("escape", "Esc").replace("space", "Space")
