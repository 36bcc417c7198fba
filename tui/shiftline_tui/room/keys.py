"""The registry of the room's actions. The keys, footer, palette and manual are all made from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from shiftline import suggest


@dataclass(frozen=True)
class KeyAction:
    """An action and its key. A screen implements it as `do_NAME`.

    One with no key is only in the palette. `label` is its word in the footer, if that is not its name, and one that
    `writes` is disabled in a read-only room. With `gives_way`, it loses its key if the operator has bound that key to
    another action. If it `reverses` another action, it calls that action's handler with a step of -1.
    """

    name: str
    key: str
    help: str
    label: str = ""
    writes: bool = False
    gives_way: bool = False
    reverses: str = ""


_giving_way = partial(KeyAction, gives_way=True)


_ZOOM = KeyAction("zoom", "d", "Show the selection on the whole screen; Enter does too")
_SCROLL_DOWN = KeyAction("scroll_down", "J", "Scroll the detail pane down, without leaving the list")
_SCROLL_UP = KeyAction("scroll_up", "K", "Scroll the detail pane up, without leaving the list", reverses="scroll_down")
_DETAIL_KEYS = (_ZOOM, _SCROLL_DOWN, _SCROLL_UP)
_EDIT = KeyAction("edit", "e", "Edit the note in $EDITOR", writes=True)
_FILTER = KeyAction("filter", "/", "Filter the list; ! inverts")
_COPY = KeyAction("copy", "C", "Copy the selection to your clipboard, over SSH too")
_MESSAGE = KeyAction("message", "m", "Send the ticket's agent a message", writes=True)
_STOP = KeyAction("stop_run", "x", "Stop the run; its ticket goes to the backlog", "stop", writes=True)
_RETRY = KeyAction("retry", "R", "Try a failed or stopped ticket again", writes=True)
_TAKE = KeyAction("take", "", "Take the ticket's branch to work on yourself", writes=True)
_REVERT = KeyAction("revert", "u", "Revert its merge", writes=True)
_RUN_NOW = _giving_way("run_now", "N", "Run the ticket now, outside the working hours too", "run now", writes=True)
_RELATED = _giving_way("related", ".", "Go from a request to its ticket, then to its transcript, then back", "ticket")
_LEFT = _giving_way("left", "h", "Go to the tab or lane on the left; ← does too", reverses="right")
_RIGHT = _giving_way("right", "l", "Go to the tab or lane on the right; → does too", "tabs")
_BRIEF = KeyAction("brief", "B", "Show the planner's brief for a ticket, with each line's source")

KEY_GROUPS = {
    "Inbox": (
        KeyAction(
            "approve",
            "a",
            "Approve the request on screen, with any that it is built on; or answer it",
            "approve",
            writes=True,
        ),
        _giving_way("agree", "y", "Answer with the assumed or recommended option", "agree", writes=True),
        _giving_way("keep", "Y", "Answer a question and keep the answer as a decision", "keep answer", writes=True),
        KeyAction("reject", "r", "Reject it, with a reason for the agent", "reject", writes=True),
        _giving_way("ask", "i", "Ask an agent about it, or about the line at the cursor", writes=True),
        _giving_way("try", "t", "Try the change: start it in the sandbox with its data, and open a shell", writes=True),
        KeyAction("mark", "space", "Mark a fact, a spec or an unflagged merge, to approve several", writes=True),
        KeyAction("advise", "w", "Write an answer, a reply to a spec, or advice on a failure", writes=True),
        _giving_way("fix", "F", "Run the fix that the request offers, such as repairing set-up", writes=True),
        _giving_way("follow_up", "A", "Approve the merge, and write a follow-up ticket", writes=True),
        replace(_ZOOM, help="Read the code on the whole screen; Enter opens on the card", label="diff"),
        replace(_REVERT, help="Revert a merged change", label="revert", gives_way=True),
        _giving_way("pictures", "P", "Open the request and its pictures in a browser, over SSH too"),
        KeyAction("inline_pictures", "", "Show the pictures in the terminal"),
        replace(_EDIT, help="Edit the change in $EDITOR, at the cursor's line; or else the note"),
        _RELATED,
        _FILTER,
        replace(_RIGHT, help="Switch to the history of decisions, or back; → does too", label="inbox"),
        _LEFT,
        _giving_way("dismiss_summary", "D", "Clear the summary and what merged unread", "clear", writes=True),
        _TAKE,
        _COPY,
        _SCROLL_DOWN,
        _SCROLL_UP,
    ),
    "Diff": (
        _giving_way("files", "f", "List the changed files with their sizes, and go to one"),
        _giving_way("viewed", "space", "Mark this file as viewed, and go to the next", writes=True),
        _giving_way("find", "/", "Search the diff"),
        _giving_way("next_match", "n", "Go to the next match"),
        _giving_way("previous_match", "N", "Go to the previous match", reverses="next_match"),
        _giving_way("side_by_side", "|", "Show old and new side by side, or in one column"),
        KeyAction("next", "]", "Go to the next hunk, which is one block of changed lines"),
        KeyAction("previous", "[", "Go to the previous hunk", reverses="next"),
        KeyAction("next_file", "}", "Go to the next file"),
        KeyAction("previous_file", "{", "Go to the previous file", reverses="next_file"),
        KeyAction("comment", "c", "Comment on the line at the cursor; rejecting sends it", writes=True),
        _giving_way("select_lines", "L", "Start a comment on several lines here; move, then press the comment key"),
        KeyAction("whole", "v", "Show the whole change, or only what is new since you looked"),
        _giving_way("stack", "V", "Show a stack up to this step as one diff, or this step alone"),
        KeyAction("unfold", "z", "Unfold or fold the card's details, and lock and generated files"),
        _giving_way("context_lines", "+", "Show more of this file, then all of it"),
        _giving_way("drop", "x", "Drop the hunk or the file at the cursor from the change", writes=True),
        KeyAction("pager", "o", "Open the diff in $PAGER"),
    ),
    "Board": (
        _giving_way("form", "E", "Edit the ticket in a form", "edit", writes=True),
        _EDIT,
        _giving_way("mark", "space", "Mark several tickets, to move or reprioritise them together"),
        KeyAction("move", "M", "Move the ticket to another lane", "move", writes=True),
        _giving_way(
            "earlier",
            "[",
            "Move the ticket up in its lane, so that it runs earlier",
            writes=True,
            reverses="later",
        ),
        _giving_way("later", "]", "Move the ticket down in its lane", writes=True),
        _giving_way("undo", "U", "Undo your last change to the board", "undo", writes=True),
        _RELATED,
        KeyAction("raise", "+", "Raise its priority", writes=True, reverses="lower"),
        KeyAction("lower", "-", "Lower its priority", writes=True),
        replace(_FILTER, help="Filter by id, title, label or any word of the text; ! inverts"),
        _LEFT,
        replace(_RIGHT, label="lanes"),
        *_DETAIL_KEYS,
        _MESSAGE,
        _STOP,
        _RETRY,
        _RUN_NOW,
        _TAKE,
        _BRIEF,
        _COPY,
        _REVERT,
    ),
    "Agents": (
        _MESSAGE,
        _STOP,
        _RETRY,
        _LEFT,
        _RIGHT,
        replace(_FILTER, help="Search the transcript, or filter the bus by ticket, agent or text", label="search"),
        KeyAction("next", "]", "Go to the next match, or else the next blocked call"),
        KeyAction("previous", "[", "Go to the previous match or blocked call", reverses="next"),
        KeyAction("unfold", "z", "Show long results whole, or fold them"),
        replace(_RELATED, label="request"),
        *_DETAIL_KEYS,
        _COPY,
    ),
    "Report": (
        _LEFT,
        replace(_RIGHT, label="period"),
        KeyAction("resume_rule", "R", "Resume a suspended standing rule", "resume rule", writes=True),
    ),
    "Memory": (
        _LEFT,
        _RIGHT,
        replace(_FILTER, help="Search every note", label="search"),
        KeyAction("approve", "a", "Confirm a fact, or adopt a skill's draft", "confirm", writes=True),
        _giving_way("decide", "w", "Write a decision about the product", "write decision", writes=True),
        KeyAction("retract", "x", "Retract a fact, and see what relied on it", writes=True),
        KeyAction("restore", "u", "Bring a note back from the archive", writes=True),
        _BRIEF,
        _EDIT,
        *_DETAIL_KEYS,
        _COPY,
    ),
    "Everywhere": (
        KeyAction("new", "n", "Write a ticket, or paste a list of them", writes=True),
        _giving_way(
            "plan_ideas", "T", "Plan all of tonight's ideas now, to read their specs first", "plan ideas", writes=True
        ),
        KeyAction("pause", "p", "Pause or resume the line", writes=True),
        KeyAction("start", "s", "Start the engine; it keeps running after you leave the room", writes=True),
        KeyAction("stop", "S", "Stop the engine; its runs resume next time", writes=True),
        KeyAction("boundary", "b", "See what changed in the settings that limit agents"),
        KeyAction("inbox", "1", "Inbox: what waits for you, and the history of decisions"),
        KeyAction("board", "2", "Board: the tickets, the plan, and why one is not running"),
        KeyAction("agents", "3", "Agents: each run's transcript and context, and the bus"),
        KeyAction("report", "4", "Report: merges, time, spend and standing rules"),
        KeyAction("memory", "5", "Memory: the facts, decisions and skills that agents get"),
        _giving_way("products", "0", "Switch to another product, or to all of them"),
        KeyAction("palette", "?", "List every action, or run any command; : does too", "more"),
        KeyAction("back", "escape", "Back, or clear a filter"),
        KeyAction("quit", "q", "Leave the room; runs go on"),
    ),
}
EVERYWHERE = "Everywhere"
# The actions that open the screens, in the order of the bar. Each but the first is in the module of its name.
SCREENS = ("inbox", "board", "agents", "report", "memory")
# By group, the actions that the footer may show, the most important first. It shows the first few that are enabled.
FOOTERS = {
    "Inbox": "agree approve keep reject advise fix revert ask try edit zoom right dismiss_summary new related quit",
    "Diff": "next_match approve reject revert ask try edit zoom drop comment files",
    "Board": "right new retry stop_run run_now plan_ideas form move filter",
    "Agents": "right message stop_run retry next filter related",
    "Report": "right resume_rule",
    "Memory": "right approve retract restore decide edit filter",
}
MOVEMENT = {
    "j k g G": "Move; arrows and page keys work too",
    "^D ^U": "Scroll half a page, with Ctrl+D and Ctrl+U",
    "Tab": "Go to the next pane",
}
# Actions of earlier releases. A binding of one goes to the action that replaced it, or is ignored if there is none.
_REPLACED = {"help": "palette", "search": "filter", "select": "mark", "shell": "try"}
_REMOVED = ("bus", "context", "plan", "history", "theme", "follow", "prune")
# Lists and dialogs use these keys, so no action can be bound to them.
_RESERVED = ("j", "k", "g", "G", "tab", "enter", "up", "down")


def rebind(bindings: Mapping[str, str]) -> tuple[dict[str, tuple[KeyAction, ...]], str]:
    """The registry with the operator's bindings applied. If they are invalid, the default registry and the error."""
    current = {name: typed for name, typed in bindings.items() if name not in (*_REPLACED, *_REMOVED)}
    inherited = {new: bindings[old] for old, new in _REPLACED.items() if old in bindings}
    groups, problem = _rebind(inherited | current)
    # A replacement is in more places than the old action was, so its key may clash. That must not undo the others.
    return _rebind(current) if problem else (groups, problem)


def _rebind(bindings: Mapping[str, str]) -> tuple[dict[str, tuple[KeyAction, ...]], str]:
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


def _bound(key: KeyAction, bindings: Mapping[str, str]) -> KeyAction:
    """The action with the operator's binding applied. If it loses its key, it is still in the palette."""
    is_taken = key.gives_way and key.key in bindings.values()
    return replace(key, key=bindings.get(key.name, "" if is_taken else key.key))


def key_label(key: KeyAction) -> str:
    return {"escape": "Esc", "space": "Space"}.get(key.key, key.key)


def _is_key_name(name: str) -> bool:
    from textual.keys import Keys

    return name in {key.value for key in Keys}
