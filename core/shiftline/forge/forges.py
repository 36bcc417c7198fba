"""The operations that the line needs from a forge, with a client for GitHub and one for Gitea."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from shiftline.config.integrations import Forge
from shiftline.errors import ShiftlineError
from shiftline.forge.actions import conclusions
from shiftline.forge.answers import Answers
from shiftline.forge.rest import Declined, Rest
from shiftline.log import log
from shiftline.secrets import Secrets

# The suffix of a placeholder check, which stands for the checks that the token may not read. It never passes.
UNREADABLE = " (the token cannot read them)"
_MERGE_SECONDS, _POLL_SECONDS = 60, 1
_STATES = {
    "success": "passed",
    "neutral": "passed",
    "warning": "passed",
    "pending": "pending",
    None: "pending",
}


@dataclass(frozen=True)
class Pull:
    """A pull request. `merge` is the commit that it was merged as."""

    number: int
    url: str
    base: str
    open: bool
    merge: str | None


@dataclass(frozen=True)
class Remark:
    """A comment or a review. One that `rejects` asks for changes."""

    id: str
    author: str
    text: str
    path: str = ""
    line: int | None = None
    rejects: bool = False


@dataclass(frozen=True)
class Issue:
    url: str
    title: str
    text: str


@dataclass(frozen=True)
class QueueEvent:
    id: str
    entered: bool


class ForgeClient(ABC):
    def __init__(self, settings: Forge, secrets: Secrets, answers: Answers | None = None) -> None:
        self.settings = settings
        self._secrets = secrets
        self._rest = Rest(settings, secrets, answers)
        self._names_now: dict[str, str] = {}

    def pull(self, number: int) -> Pull:
        return _pull(self._rest("GET", f"/pulls/{number}"))

    def offer(self, branch: str, base: str, title: str, body: str) -> Pull:
        """Update the text of the branch's open pull request, or open one if there is none."""
        text = {"title": title, "body": body}
        for found in self._rest.pages("/pulls", state="open"):
            if (found["head"]["ref"], found["base"]["ref"]) == (branch, base) and not _is_from_a_fork(found):
                return _pull(self._rest("PATCH", f"/pulls/{found['number']}", text))
        return _pull(self._rest("POST", "/pulls", {**text, "head": branch, "base": base}))

    def retarget(self, number: int, base: str) -> None:
        self._rest("PATCH", f"/pulls/{number}", {"base": base})

    def close(self, number: int) -> None:
        self._rest("PATCH", f"/pulls/{number}", {"state": "closed"})

    def checks(self, commit: str) -> dict[str, str]:
        """The result of each of the forge's own checks: `passed`, `failed` or `pending`. A skipped one has none."""
        results = [(name, _STATES.get(state, "failed")) for name, state in self._states(commit) if state != "skipped"]
        # Two workflows may each have a job of one name, and the worse one counts.
        return dict(sorted(results, key=lambda result: ("passed", "pending", "failed").index(result[1])))

    def remarks(self, number: int) -> Iterator[Remark]:
        for comment in self._rest.pages(f"/issues/{number}/comments"):
            yield Remark(f"comment {comment['id']}", _login(comment), comment["body"] or "")
        reviews = [review for review in self._rest.pages(f"/pulls/{number}/reviews") if review["state"] != "PENDING"]
        yield from self._line_remarks(number, reviews)
        for review in reviews:
            rejects = review["state"] in ("CHANGES_REQUESTED", "REQUEST_CHANGES") and not review.get("dismissed")
            if rejects or (review["body"] and review["state"] != "APPROVED"):
                yield Remark(f"review {review['id']}", _login(review), review["body"] or "", rejects=rejects)

    def issues(self, label: str) -> Iterator[Issue]:
        """The open issues with this label. Gitea ignores an unknown label, so the labels are checked here too."""
        for issue in self._rest.pages("/issues", state="open", labels=label):
            if not issue.get("pull_request") and label.lower() in (has["name"].lower() for has in issue["labels"]):
                yield Issue(issue["html_url"], issue["title"], issue["body"] or "")

    def may_push(self) -> bool:
        return bool(self._rest("GET", "").get("permissions", {}).get("push"))

    def name_now(self, repo: str) -> str:
        """What a repository is called today, which differs if it has been renamed or moved."""
        if repo not in self._names_now:
            self._names_now[repo] = Rest(self.settings.model_copy(update={"repo": repo}), self._secrets)("GET", "")[
                "full_name"
            ]
        return self._names_now[repo]

    def issue_number(self, url: str) -> str | None:
        """The issue's number, if the address belongs to this repository under any name that it has had."""
        if not (found := re.search(r"/([\w.-]+/[\w.-]+)/issues/(\d+)$", url)):
            return None
        ours = self.settings.repo
        try:
            return (
                found[2] if found[1].lower() == ours.lower() or self.name_now(found[1]) == self.name_now(ours) else None
            )
        except Declined as refusal:
            log.info("%s is taken for an issue of another repository: %s", url, refusal)
            return None

    def try_reading(self) -> None:
        """Raises unless the token may read what the line needs in order to follow a pull request."""
        attempts: dict[str, Callable[[], object]] = {
            "pull requests": lambda: next(self._rest.pages("/pulls", state="open"), None),
            "who has write access": lambda: self.may_write(self.settings.repo.partition("/")[0]),
            "issues": lambda: self.settings.label and next(self.issues(self.settings.label), None),
        }
        for what, attempt in attempts.items():
            try:
                attempt()
            except Declined as refusal:
                raise ShiftlineError(f"The token in ${self.settings.token_env} cannot read {what}: {refusal}") from None

    def queue_history(self, number: int) -> list[QueueEvent] | None:
        """Each time that the pull request entered or left a merge queue. None if that cannot be found out."""
        return None

    @abstractmethod
    def merge(self, number: int, head: str, method: str, title: str, message: str) -> str | None:
        """Merge exactly `head`. Returns the merge commit, or None if it is only queued. May raise `Declined`."""

    @abstractmethod
    def may_write(self, login: str) -> bool: ...

    @abstractmethod
    def protection(self, branch: str) -> list[str]:
        """What the branch demands of a merge, in words."""

    @abstractmethod
    def _line_remarks(self, number: int, reviews: list[Any]) -> Iterator[Remark]: ...

    def _states(self, commit: str) -> Iterator[tuple[str, str | None]]:
        statuses = self._if_allowed(f"/commits/{quote(commit, safe='')}/status", "statuses")
        if statuses is None:
            yield f"commit statuses{UNREADABLE}", "pending"
        for status in statuses or ():
            yield status["context"], status.get("state") or status.get("status")

    def _if_allowed(self, path: str, key: str = "", **query: str) -> list[Any] | None:
        """All items of a list, or None if the token, the plan or the server's version does not offer it."""
        try:
            return list(self._rest.pages(path, key, **query))
        except Declined as refusal:
            if refusal.status not in (403, 404):
                raise
            log.debug("%s cannot be read: %s", path, refusal)
            return None


class GitHubClient(ForgeClient):
    def may_write(self, login: str) -> bool:
        try:
            return self._rest("GET", f"/collaborators/{quote(login)}/permission")["permission"] in ("write", "admin")
        except Declined as refusal:
            if refusal.status != 404:
                raise
            return False

    def _states(self, commit: str) -> Iterator[tuple[str, str | None]]:
        yield from super()._states(commit)
        runs = self._if_allowed(f"/commits/{quote(commit, safe='')}/check-runs", "check_runs")
        if runs is None:
            # A fine-grained token may still see the runs of Actions, though not the checks of any other app.
            yield f"check runs{UNREADABLE}", "pending"
        # A workflow that is not valid has a failed run, and no check run.
        workflows = self._if_allowed("/actions/runs", "workflow_runs", head_sha=commit) or ()
        yield from conclusions(runs or (), [run for run in workflows if run.get("head_sha", commit) == commit])

    def queue_history(self, number: int) -> list[QueueEvent] | None:
        events = self._if_allowed(f"/issues/{number}/timeline")
        kinds = {"added_to_merge_queue": True, "removed_from_merge_queue": False}
        return events and [
            QueueEvent(f"queue {event.get('id', position)}", kinds[event["event"]])
            for position, event in enumerate(events)
            if event.get("event") in kinds
        ]

    def merge(self, number: int, head: str, method: str, title: str, message: str) -> str | None:
        wanted = {"sha": head, "merge_method": method, "commit_title": title, "commit_message": message}
        try:
            result = self._rest("PUT", f"/pulls/{number}/merge-async", wanted)
        except Declined as refusal:
            # 409 means that a merge is under way already. 404 means an older server, which has only `/merge`.
            if refusal.status not in (404, 409):
                raise
            return None if refusal.status == 409 else str(self._rest("PUT", f"/pulls/{number}/merge", wanted)["sha"])
        deadline = time.monotonic() + _MERGE_SECONDS
        while result["status"] == "pending" and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            result = self._rest("GET", f"/pulls/{number}/merge-async/{result['details']['uuid']}")
        if result["status"] == "failed":
            raise Declined(405, result["details"]["message"])
        return result["details"]["sha"] if result["status"] == "merged" else None

    def protection(self, branch: str) -> list[str]:
        found = self._rest("GET", f"/branches/{quote(branch)}")
        checks = found.get("protection", {}).get("required_status_checks", {}).get("contexts", [])
        # A private repository on the free plan can have no rules, and refuses to list them.
        rules = [rule["type"].replace("_", " ") for rule in self._if_allowed(f"/rules/branches/{quote(branch)}") or ()]
        return [*(f"the check {name}" for name in checks), *dict.fromkeys(rules)] or (
            ["its rules"] if found["protected"] else []
        )

    def _line_remarks(self, number: int, reviews: list[Any]) -> Iterator[Remark]:
        for comment in self._rest.pages(f"/pulls/{number}/comments"):
            yield Remark(
                f"line {comment['id']}", _login(comment), comment["body"], comment["path"], comment.get("line")
            )


class GiteaClient(ForgeClient):
    def may_write(self, login: str) -> bool:
        """Whether the user can be assigned issues. Gitea shows actual permissions only to an administrator."""
        return login in (user["login"] for user in self._rest("GET", "/assignees"))

    def merge(self, number: int, head: str, method: str, title: str, message: str) -> str | None:
        wanted = {"Do": method, "head_commit_id": head, "MergeTitleField": title, "MergeMessageField": message}
        deadline = time.monotonic() + _MERGE_SECONDS
        while True:
            try:
                self._rest("POST", f"/pulls/{number}/merge", wanted)
                return self.pull(number).merge
            except Declined as refusal:
                # After each push, Gitea first works out whether the branch can be merged.
                if "try again later" not in refusal.said.lower() or time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)

    def protection(self, branch: str) -> list[str]:
        found = self._rest("GET", f"/branches/{quote(branch)}")
        demands = [f"the check {name}" for name in found["status_check_contexts"] or () if found["enable_status_check"]]
        if found["required_approvals"]:
            demands.append(f"approvals: {found['required_approvals']}")
        if not found["user_can_merge"]:
            demands.append("another user than this token's")
        return demands or (["a pull request"] if found["protected"] else [])

    def _line_remarks(self, number: int, reviews: list[Any]) -> Iterator[Remark]:
        for review in (review for review in reviews if review["comments_count"]):
            for comment in self._rest("GET", f"/pulls/{number}/reviews/{review['id']}/comments"):
                yield Remark(
                    f"line {comment['id']}",
                    _login(comment),
                    comment["body"],
                    comment["path"],
                    comment["position"] or None,
                )


def forge_for(settings: Forge, secrets: Secrets, answers: Answers | None = None) -> ForgeClient:
    return (GitHubClient if settings.kind == "github" else GiteaClient)(settings, secrets, answers)


def _pull(found: Any) -> Pull:
    merge = found.get("merge_commit_sha") if found.get("merged") else None
    return Pull(found["number"], found["html_url"], found["base"]["ref"], found["state"] == "open", merge)


def _is_from_a_fork(pull: Any) -> bool:
    return bool((pull["head"].get("repo") or {}).get("full_name") != pull["base"]["repo"]["full_name"])


def _login(found: Any) -> str:
    return str((found.get("user") or {}).get("login", ""))
