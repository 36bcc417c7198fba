"""The registry of the room's actions. The keys, footer, help, palette and manual are all made from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from shiftline import suggest


@dataclass(frozen=True)
class Key:
    """An action and its key. A screen implements it as `do_NAME`.

    An action with a `label` is listed in the footer. One that `writes` is disabled in a read-only room.
    One that `gives_way` loses its key to any binding of the operator's, which may be older than the action.
    """

    name: str
    key: str
    help: str
    label: str = ""
    writes: bool = False
    gives_way: bool = False


_later = partial(Key, gives_way=True)


_ZOOM = Key("zoom", "d", "Show the selection on the whole screen; Enter does too")
_SCROLL_DOWN = Key("scroll_down", "J", "Scroll the detail pane down, without leaving the list")
_SCROLL_UP = Key("scroll_up", "K", "Scroll the detail pane up, without leaving the list")
_DETAIL_KEYS = (_ZOOM, _SCROLL_DOWN, _SCROLL_UP)
_EDIT = Key("edit", "e", "Edit the note in $EDITOR", writes=True)
_FILTER = Key("filter", "/", "Filter the list; ! inverts", "filter")
_COPY = Key("copy", "C", "Copy the selection to your clipboard, over SSH too")
_MESSAGE = Key("message", "m", "Send the ticket's agent a message", writes=True)
_STOP = Key("stop_run", "x", "Stop the run; its ticket goes to the backlog", writes=True)
_RETRY = Key("retry", "R", "Try a failed or stopped ticket again", writes=True)
_TAKE = Key("take", "t", "Take the ticket's branch to work on yourself", writes=True)
_RUN_NOW = _later("run_now", "N", "Run the ticket now, outside the working hours too", writes=True)
_RELATED = _later("related", ".", "Go from a request to its ticket, then to its transcript, then back")
_LEFT = Key("left", "h", "Go left")
_RIGHT = Key("right", "l", "Go right")
_BRIEF = Key("brief", "B", "Show the planner's brief for a ticket, with each line's source")

KEY_GROUPS = {
    "Inbox": (
        Key(
            "approve",
            "a",
            "Approve the request on screen, with any that it is built on; or answer it",
            "approve",
            writes=True,
        ),
        Key("reject", "r", "Reject it, with a reason for the agent", "reject", writes=True),
        Key("mark", "space", "Mark a fact or an unflagged merge, to approve several at once", writes=True),
        Key("advise", "w", "Write advice on a failure, and try again", writes=True),
        _later("follow_up", "A", "Approve the merge, and write a follow-up ticket", writes=True),
        replace(_ZOOM, help="Read the code on the whole screen; Enter opens on the card", label="diff"),
        _later("pictures", "P", "Open the request and its pictures in a browser, over SSH too"),
        _later("inline_pictures", "i", "Show the pictures in the terminal"),
        _RELATED,
        _SCROLL_DOWN,
        _SCROLL_UP,
        _EDIT,
        _TAKE,
        _COPY,
        _MESSAGE,
        _STOP,
        replace(_FILTER, label=""),
    ),
    "Diff": (
        _later("files", "f", "List the changed files with their sizes, and go to one"),
        _later("viewed", "space", "Mark this file as viewed, and go to the next", writes=True),
        _later("find", "/", "Search the diff"),
        _later("next_match", "n", "Go to the next match"),
        _later("previous_match", "N", "Go to the previous match"),
        _later("side_by_side", "|", "Show old and new side by side, or in one column"),
        Key("next", "]", "Go to the next hunk, which is one block of changed lines"),
        Key("previous", "[", "Go to the previous hunk"),
        Key("next_file", "}", "Go to the next file"),
        Key("previous_file", "{", "Go to the previous file"),
        Key("comment", "c", "Comment on the line at the cursor; rejecting sends it", writes=True),
        _later("select_lines", "L", "Start a comment on several lines here; move, then press the comment key"),
        Key("whole", "v", "Show the whole change, or only what is new since you looked"),
        _later("stack", "V", "Show a stack up to this step as one diff, or this step alone"),
        Key("unfold", "z", "Unfold or fold lock and generated files"),
        Key("pager", "o", "Open the diff in $PAGER"),
        Key("shell", "!", "Open a shell on a copy of the change", writes=True),
    ),
    "Board": (
        _later("form", "E", "Edit the ticket in a form", "edit", writes=True),
        _EDIT,
        _later("select", "space", "Select several tickets, to move or reprioritise them together", "select"),
        Key("move", "M", "Move the ticket to another lane", "move", writes=True),
        _later("earlier", "[", "Move the ticket up in its lane, so that it runs earlier", "up", writes=True),
        _later("later", "]", "Move the ticket down in its lane", "down", writes=True),
        _later("undo", "U", "Undo your last change to the board", "undo", writes=True),
        _RELATED,
        Key("raise", "+", "Raise its priority", writes=True),
        Key("lower", "-", "Lower its priority", writes=True),
        _FILTER,
        Key("search", "f", "Find tickets by the words in their text", "find"),
        _LEFT,
        _RIGHT,
        *_DETAIL_KEYS,
        _MESSAGE,
        _STOP,
        _RETRY,
        _RUN_NOW,
        _TAKE,
        _BRIEF,
        _COPY,
        Key("revert", "u", "Revert its merge", writes=True),
        Key("prune", "P", "Ask to delete the branches that are merged", writes=True),
    ),
    "Agents": (
        replace(_MESSAGE, label="message"),
        replace(_STOP, label="stop"),
        replace(_RETRY, label="retry"),
        Key("search", "/", "Search the transcript", "search"),
        Key("next", "]", "Go to the next match, or else the next blocked call"),
        Key("previous", "[", "Go to the previous match or blocked call"),
        Key("unfold", "z", "Show long results whole, or fold them"),
        Key("follow", "F", "Go to the end and follow the run", "follow"),
        _RELATED,
        *_DETAIL_KEYS,
        _COPY,
    ),
    "Bus": (
        replace(_FILTER, help="Filter by ticket, agent or text"),
        replace(_MESSAGE, label="post"),
        *_DETAIL_KEYS,
        _COPY,
    ),
    "Memory": (
        _LEFT,
        replace(_RIGHT, label="next list"),
        Key("search", "/", "Search every note", "search"),
        Key("approve", "a", "Confirm a fact, or adopt a skill's draft", "confirm", writes=True),
        Key("retract", "x", "Retract a fact, and see what relied on it", "retract", writes=True),
        Key("restore", "u", "Bring a note back from the archive", writes=True),
        _BRIEF,
        _EDIT,
        *_DETAIL_KEYS,
        _COPY,
    ),
    "Report": (
        replace(_LEFT, help="Show a shorter period"),
        replace(_RIGHT, help="Show a longer period", label="period"),
        Key("resume_rule", "R", "Resume a suspended standing rule", writes=True),
    ),
    "Plan": (replace(_RUN_NOW, label="run now"), replace(_EDIT, label="edit"), *_DETAIL_KEYS),
    "History": (replace(_FILTER, help="Filter by name, ticket, verdict or title"), *_DETAIL_KEYS),
    "Context": (
        Key("next", "]", "Go to the next compaction or cache miss", "next miss"),
        Key("previous", "[", "Go to the previous compaction or cache miss"),
        replace(_LEFT, help="Show the previous run", label="older"),
        replace(_RIGHT, help="Show the next run", label="newer"),
        *_DETAIL_KEYS,
    ),
    "Everywhere": (
        Key("new", "n", "Write a ticket, or paste a list of them", writes=True),
        Key("pause", "p", "Pause or resume the line", writes=True),
        Key("start", "s", "Start the engine; it keeps running after you leave the room", writes=True),
        Key("stop", "S", "Stop the engine; its runs resume next time", writes=True),
        Key("boundary", "b", "See what changed in the settings that limit agents"),
        _later("dismiss_summary", "D", "Dismiss the summary under the header, so that it counts from now", writes=True),
        Key("inbox", "1", "Inbox: the requests that wait for you"),
        Key("board", "2", "Board: the tickets, by lane"),
        Key("agents", "3", "Agents: each run and its transcript"),
        Key("bus", "4", "Bus: the log of moves, decisions and messages"),
        Key("memory", "5", "Memory: the facts, decisions and skills that agents are given"),
        Key("report", "6", "Report: merges, time and spend"),
        Key("context", "7", "Context: what a run sent to its model, and what that cost"),
        _later("plan", "8", "Plan: what will run tonight, and what will not"),
        _later("history", "9", "History: who decided what"),
        _later("products", "0", "Switch to another product, or to all of them"),
        Key("theme", "T", "Switch to the next theme"),
        Key("palette", ":", "Find any action, or run any command"),
        Key("back", "escape", "Back, or clear a filter"),
        Key("help", "?", "Help", "help"),
        Key("quit", "q", "Leave the room; runs go on"),
    ),
}
EVERYWHERE = "Everywhere"
MOVEMENT = {
    "j k g G": "Move; arrows and page keys work too",
    "^D ^U": "Scroll half a page, with Ctrl+D and Ctrl+U",
    "Tab": "Go to the next pane",
}
# Lists and dialogs use these keys, so no action can be bound to them.
_RESERVED = ("j", "k", "g", "G", "tab", "enter", "up", "down")


def rebind(bindings: Mapping[str, str]) -> tuple[dict[str, tuple[Key, ...]], str]:
    """The registry with the operator's bindings, and no problem; or the default registry, and what is wrong."""
    names = {key.name for keys in KEY_GROUPS.values() for key in keys}
    for name, typed in bindings.items():
        if name not in names:
            return KEY_GROUPS, f"room.keys: there is no action `{name}`. {suggest(name, sorted(names))}"
        if typed in _RESERVED or not (len(typed) == 1 or _is_key_name(typed)):
            return KEY_GROUPS, f"room.keys: `{typed}` cannot be bound. Use a character, or a name such as ctrl+a or f2."
    groups = {group: tuple(_bound(key, bindings) for key in keys) for group, keys in KEY_GROUPS.items()}
    for group, keys in groups.items():
        active = [*keys, *groups[EVERYWHERE]]
        if group == "Inbox":
            active += groups["Diff"]
        action_of: dict[str, str] = {}
        # Some default keys are shared, and the focus decides between their actions.
        for key in (key for key in active if key.key in bindings.values()):
            if action_of.setdefault(key.key, key.name) != key.name:
                return KEY_GROUPS, f"room.keys: `{key.key}` would be both {action_of[key.key]} and {key.name}."
    return groups, ""


def _bound(key: Key, bindings: Mapping[str, str]) -> Key:
    """An action with no key is still in the palette."""
    is_taken = key.gives_way and key.key in bindings.values()
    return replace(key, key=bindings.get(key.name, "" if is_taken else key.key))


def key_label(key: Key) -> str:
    return {"escape": "Esc", "space": "Space"}.get(key.key, key.key)


def _is_key_name(name: str) -> bool:
    from textual.keys import Keys

    return name in {key.value for key in Keys}
