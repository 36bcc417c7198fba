"""The one registry of the room's actions. It feeds the keys, the footer, the help, the palette and the manual."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from shiftline.errors import suggest


@dataclass(frozen=True)
class Key:
    """A screen carries it out with `do_NAME`. `label` puts it in the footer; one that `acts` is off when read-only."""

    name: str
    key: str
    help: str
    label: str = ""
    acts: bool = False


_DETAIL = (
    Key("zoom", "d", "Read the selection on the whole screen; Enter does too"),
    Key("scroll_down", "J", "Scroll it down from the list"),
    Key("scroll_up", "K", "Scroll it up from the list"),
)
_EDIT = Key("edit", "e", "Edit the note in $EDITOR", acts=True)
_FILTER = Key("filter", "/", "Filter the list; ! inverts", "filter")
_COPY = Key("copy", "C", "Copy it to your clipboard, over SSH too")
_MESSAGE = Key("message", "m", "Send the ticket's agent a message", acts=True)
_STOP = Key("stop_run", "x", "Stop the run; its ticket goes to the backlog", acts=True)
_RETRY = Key("retry", "R", "Try a failed or stopped ticket again", acts=True)
_TAKE = Key("take", "t", "Take the ticket's branch to work on yourself", acts=True)
_TURN = (Key("left", "h", "To the left"), Key("right", "l", "To the right"))
_BRIEF = Key("brief", "B", "The planner's brief for a ticket, with each line's source")

PLACES = {
    "Inbox": (
        Key("approve", "a", "Approve the request on screen, or answer it", "approve", acts=True),
        Key("reject", "r", "Reject it, with a reason for the agent", "reject", acts=True),
        Key("mark", "space", "Mark a clean merge or a fact, to approve several", acts=True),
        Key("advise", "w", "Write advice on a failure, and try again", acts=True),
        replace(_DETAIL[0], label="diff"),
        *_DETAIL[1:],
        *(_EDIT, _TAKE, _COPY, _MESSAGE, _STOP, replace(_FILTER, label="")),
    ),
    "Diff": (
        Key("next", "]", "The next hunk"),
        Key("previous", "[", "The hunk before"),
        Key("next_file", "}", "The next file"),
        Key("previous_file", "{", "The file before"),
        Key("comment", "c", "Comment on the line at the cursor; rejecting sends it", acts=True),
        Key("whole", "v", "The whole change, or what is new since you looked"),
        Key("unfold", "z", "Unfold or fold lock and generated files"),
        Key("pager", "o", "Open the diff in $PAGER"),
        Key("shell", "!", "Open a shell on a copy of the change", acts=True),
    ),
    "Board": (
        replace(_EDIT, label="edit"),
        Key("move", "M", "Move the ticket to another lane", "move", acts=True),
        Key("raise", "+", "Raise its priority", acts=True),
        Key("lower", "-", "Lower its priority", acts=True),
        *(_FILTER, Key("search", "f", "Find tickets by the words in their text", "find")),
        *(*_TURN, *_DETAIL, _MESSAGE, _STOP, _RETRY, _TAKE, _BRIEF, _COPY),
        Key("revert", "u", "Revert its merge", acts=True),
        Key("prune", "P", "Ask to delete the branches that are merged", acts=True),
    ),
    "Agents": (
        *(replace(key, label=key.name.partition("_")[0]) for key in (_MESSAGE, _STOP, _RETRY)),
        Key("search", "/", "Search the transcript", "search"),
        Key("next", "]", "The next match, or else the next blocked call"),
        Key("previous", "[", "The one before"),
        Key("unfold", "z", "Show long results whole, or fold them"),
        Key("follow", "F", "Go to the end and follow the run", "follow"),
        *(*_DETAIL, _COPY),
    ),
    "Bus": (replace(_FILTER, help="Filter by ticket, agent or text"), replace(_MESSAGE, label="post"), *_DETAIL, _COPY),
    "Memory": (
        *(_TURN[0], replace(_TURN[1], label="next list")),
        Key("search", "/", "Search every note", "search"),
        Key("approve", "a", "Confirm a fact, or adopt a skill's draft", "confirm", acts=True),
        Key("retract", "x", "Retract a fact, and see what relied on it", "retract", acts=True),
        Key("restore", "u", "Bring a note back from the archive", acts=True),
        *(_BRIEF, _EDIT, *_DETAIL, _COPY),
    ),
    "Report": (
        *(replace(_TURN[0], help="A shorter period"), replace(_TURN[1], help="A longer period", label="period")),
        Key("resume_rule", "R", "Resume a suspended standing rule", acts=True),
    ),
    "Context": (
        Key("next", "]", "The next compaction or cache miss", "next miss"),
        Key("previous", "[", "The one before"),
        *(
            replace(_TURN[0], help="The run before", label="older"),
            replace(_TURN[1], help="The next run", label="newer"),
        ),
        *_DETAIL,
    ),
    "Everywhere": (
        Key("new", "n", "Add a ticket", acts=True),
        Key("pause", "p", "Pause or resume the line", acts=True),
        Key("start", "s", "Start the engine; it outlives the room", acts=True),
        Key("stop", "S", "Stop the engine; its runs resume next time", acts=True),
        Key("boundary", "b", "See what changed in the hooks or the boundary"),
        Key("inbox", "1", "Inbox"),
        Key("board", "2", "Board"),
        Key("agents", "3", "Agents"),
        Key("bus", "4", "Bus"),
        Key("memory", "5", "Memory"),
        Key("report", "6", "Report"),
        Key("context", "7", "Context of a run: blocks, cache and cost"),
        Key("theme", "T", "The next theme"),
        Key("palette", ":", "Find any action, or run any command"),
        Key("back", "escape", "Back, or clear a filter"),
        Key("help", "?", "Help", "help"),
        Key("quit", "q", "Leave the room; runs go on"),
    ),
}
EVERYWHERE = "Everywhere"
MOVEMENT = {"j k g G": "Move; arrows and page keys work too", "Tab": "The next pane"}
# A list or a dialog takes these before any action could.
_RESERVED = ("j", "k", "g", "G", "tab", "enter", "up", "down")


def rebound(wanted: Mapping[str, str]) -> tuple[dict[str, tuple[Key, ...]], str]:
    """The registry with the operator's keys, or as it is, and what is wrong with them."""
    names = {key.name for keys in PLACES.values() for key in keys}
    for name, key in wanted.items():
        if name not in names:
            return PLACES, f"room.keys: there is no action `{name}`. {suggest(name, sorted(names))}"
        if key in _RESERVED or not (len(key) == 1 or _is_a_key_name(key)):
            return PLACES, f"room.keys: `{key}` cannot be bound. Use a character, or a name such as ctrl+a or f2."
    places = {
        place: tuple(replace(key, key=wanted.get(key.name, key.key)) for key in keys) for place, keys in PLACES.items()
    }
    for place, keys in places.items():
        taken: dict[str, str] = {}
        for one in (*keys, *places[EVERYWHERE], *places["Diff"] * (place == "Inbox")):
            if taken.setdefault(one.key, one.name) != one.name:
                return PLACES, f"room.keys: `{one.key}` would be both {taken[one.key]} and {one.name}."
    return places, ""


def spelled(key: Key) -> str:
    return {"escape": "Esc", "space": "Space"}.get(key.key, key.key)


def _is_a_key_name(name: str) -> bool:
    from textual.keys import Keys

    return name in {key.value for key in Keys}
