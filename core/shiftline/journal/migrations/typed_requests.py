"""Releases 0.1.0 and 0.2.0 stored no type with a request, and kept some of its data inside its cause."""

from shiftline.journal.migrations.stored import Data, StoredEvents

_TYPE_BY_FIRST_WORD_OF_CAUSE = {
    "added_note": "added_note",
    "already_merged": "already_merged",
    "broken_stack": "broken_stack",
    "conflict": "note_conflict",
    "criterion": "criterion",
    "decision": "notice",
    "dispute": "contradiction",
    "dropped": "dropped_dependency",
    "fact": "fact",
    "instruction": "instruction",
    "journal_restored": "notice",
    "lost_merge": "lost_merge",
    "merge": "merge",
    "model": "model_unusable",
    "no_change": "no_change",
    "prose": "contradiction",
    "prune": "prune",
    "red": "red_base",
    "stalled": "notice",
    "surfaced": "found_instruction",
    "unknown": "unknown_outcome",
    "yours": "own_commits",
}


def migrate(stored: StoredEvents) -> None:
    for event in stored.each("RequestOpened"):
        event.data.update(_new_fields(event.data))


def _new_fields(old: Data) -> Data:
    first, *rest = old["cause"].split(":")
    if old.get("action"):
        if first in ("packages", "manifests"):
            # The causes were packages:TICKET:DIGEST:RUN:TURN and manifests:TICKET:TREE:EVENT.
            return {"type_name": "dependency", "packages": rest[1], "run": rest[2] if first == "packages" else ""}
        return {"type_name": "host_action" if old["action"].get("on_host", True) else "dependency", "run": first}
    if old["kind"] == "question":
        return {"type_name": "question"}
    if old.get("allowance"):
        return {"type_name": "day_budget" if old["allowance"]["scope"] == "day" else "ticket_budget"}
    if first == "revert":
        return {"type_name": "revert" if old.get("commit") else "undo_migration"}
    name = _TYPE_BY_FIRST_WORD_OF_CAUSE.get(first, "failure" if old["kind"] == "failure" else "unsupported")
    if name in ("broken_stack", "dropped_dependency"):
        return {"type_name": name, "parent": rest[-1]}
    return {"type_name": name}
