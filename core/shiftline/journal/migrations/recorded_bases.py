"""Release 0.1.0 did not record what a change, an approved set-up or a pull request was based on."""

from shiftline.disk import state_home
from shiftline.git import Git
from shiftline.journal.migrations.stored import StoredEvent, StoredEvents


def migrate(stored: StoredEvents) -> None:
    requests = {event.data["request"]: event.data for event in stored.each("RequestOpened", nested=False)}
    shown = {request["commit"]: request["evidence"]["base"] for request in requests.values() if request["evidence"]}
    for built in stored.each("Built"):
        if not built.data.get("base"):
            commit = built.data["commit"]
            built.data["base"] = shown.get(commit) or _fork_point(stored, commit) or _base_of_run(stored, built)
    for approved in stored.each("SetupApproved"):
        if not approved.data.get("base"):
            request = stored.before(approved, "RequestOpened", kind="dependency") or {}
            approved.data["base"] = request.get("base") or _base_of_run(stored, approved)
    for pull in stored.each("PullSeen"):
        if not pull.data.get("commit"):
            offered = requests[pull.data["request"]]
            pull.data.update(base=offered["evidence"]["into"], commit=offered["commit"])


def _fork_point(stored: StoredEvents, commit: str) -> str | None:
    """Where an unmerged commit leaves the base. The mirror of a backup that is being restored is beside its vault."""
    for folder in (state_home() / stored.journal_id, stored.folder.parent.parent):
        if (mirror := folder / "mirror.git").is_dir():
            found = Git(mirror).attempt("merge-base", "refs/heads/shiftline-base", commit).out.strip()
            if found and found != commit:
                return found
    return None


def _base_of_run(stored: StoredEvents, event: StoredEvent) -> str:
    run = stored.before(event, "RunStarted")
    return str(run["base"] if run else event.data["commit"])
