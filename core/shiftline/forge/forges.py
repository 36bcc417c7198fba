"""What the line asks of a forge, and how GitHub and Gitea each answer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from shiftline import config
from shiftline.forge.rest import Declined, Rest

_MERGE_SECONDS, _POLL_SECONDS = 60, 1
_STATES = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "warning": "passed",
    "pending": "pending",
    None: "pending",
}


@dataclass(frozen=True)
class Pull:
    """`merge` is the commit that it was merged as."""

    number: int
    url: str
    head: str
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


class Forge(ABC):
    def __init__(self, settings: config.Forge) -> None:
        self.settings, self._rest = settings, Rest(settings)

    def pull(self, number: int) -> Pull:
        return _pull(self._rest("GET", f"/pulls/{number}"))

    def offer(self, branch: str, base: str, title: str, body: str) -> Pull:
        """The branch's open pull request with this text, made now if there is none."""
        text = {"title": title, "body": body}
        for found in self._rest.pages("/pulls", state="open"):
            if (found["head"]["ref"], found["base"]["ref"]) == (branch, base) and self._is_ours(found["head"]):
                return _pull(self._rest("PATCH", f"/pulls/{found['number']}", text))
        return _pull(self._rest("POST", "/pulls", {**text, "head": branch, "base": base}))

    def close(self, number: int) -> None:
        self._rest("PATCH", f"/pulls/{number}", {"state": "closed"})

    def checks(self, commit: str) -> dict[str, str]:
        """The result of each of the forge's own checks: `passed`, `failed` or `pending`."""
        results = [(name, _STATES.get(state, "failed")) for name, state in self._states(commit)]
        # Two workflows may each have a job of one name, and the worse one counts.
        return dict(sorted(results, key=lambda result: ("passed", "pending", "failed").index(result[1])))

    def remarks(self, number: int) -> Iterator[Remark]:
        for one in self._rest.pages(f"/issues/{number}/comments"):
            yield Remark(f"comment {one['id']}", _login(one), one["body"] or "")
        reviews = [one for one in self._rest.pages(f"/pulls/{number}/reviews") if one["state"] != "PENDING"]
        yield from self._line_remarks(number, reviews)
        for one in reviews:
            rejects = one["state"] in ("CHANGES_REQUESTED", "REQUEST_CHANGES") and not one.get("dismissed")
            if rejects or (one["body"] and one["state"] != "APPROVED"):
                yield Remark(f"review {one['id']}", _login(one), one["body"] or "", rejects=rejects)

    def issues(self, label: str) -> Iterator[Issue]:
        """Gitea ignores a label that it does not know, and would give every issue."""
        for one in self._rest.pages("/issues", state="open", labels=label):
            if not one.get("pull_request") and label.lower() in (has["name"].lower() for has in one["labels"]):
                yield Issue(one["html_url"], one["title"], one["body"] or "")

    def may_push(self) -> bool:
        return bool(self._rest("GET", "").get("permissions", {}).get("push"))

    @abstractmethod
    def merge(self, number: int, head: str, method: str, title: str, message: str) -> str | None:
        """The commit that this exact head was merged as, or None if it is only queued. Raises `Declined`."""

    @abstractmethod
    def may_write(self, login: str) -> bool: ...

    @abstractmethod
    def protection(self, branch: str) -> list[str]:
        """What the branch demands of a merge, in words."""

    @abstractmethod
    def _line_remarks(self, number: int, reviews: list[Any]) -> Iterator[Remark]: ...

    def _states(self, commit: str) -> Iterator[tuple[str, str | None]]:
        for one in self._rest.pages(f"/commits/{commit}/status", "statuses"):
            yield one["context"], one.get("state") or one.get("status")

    def _is_ours(self, head: Any) -> bool:
        return str((head.get("repo") or {}).get("full_name")).lower() == self.settings.repo.lower()


class GitHub(Forge):
    def may_write(self, login: str) -> bool:
        try:
            return self._rest("GET", f"/collaborators/{quote(login)}/permission")["permission"] in ("write", "admin")
        except Declined as refusal:
            if refusal.status != 404:
                raise
            return False

    def _states(self, commit: str) -> Iterator[tuple[str, str | None]]:
        yield from super()._states(commit)
        for one in self._rest.pages(f"/commits/{commit}/check-runs", "check_runs"):
            yield one["name"], one["conclusion"]

    def merge(self, number: int, head: str, method: str, title: str, message: str) -> str | None:
        wanted = {"sha": head, "merge_method": method, "commit_title": title, "commit_message": message}
        try:
            result = self._rest("PUT", f"/pulls/{number}/merge-async", wanted)
        except Declined as refusal:
            # Here 409 is a merge that is already under way. An older server has only the other way to merge.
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
        rules = [rule["type"].replace("_", " ") for rule in self._rest.pages(f"/rules/branches/{quote(branch)}")]
        return [*(f"the check {name}" for name in checks), *dict.fromkeys(rules)] or ["its rules"] * found["protected"]

    def _line_remarks(self, number: int, reviews: list[Any]) -> Iterator[Remark]:
        for one in self._rest.pages(f"/pulls/{number}/comments"):
            yield Remark(f"line {one['id']}", _login(one), one["body"], one["path"], one.get("line"))


class Gitea(Forge):
    def may_write(self, login: str) -> bool:
        """It tells another user's permission only to an administrator, and who may be assigned work to anyone."""
        return login in (one["login"] for one in self._rest("GET", "/assignees"))

    def merge(self, number: int, head: str, method: str, title: str, message: str) -> str | None:
        wanted = {"Do": method, "head_commit_id": head, "MergeTitleField": title, "MergeMessageField": message}
        deadline = time.monotonic() + _MERGE_SECONDS
        while True:
            try:
                self._rest("POST", f"/pulls/{number}/merge", wanted)
                return self.pull(number).merge
            except Declined as refusal:
                # After each push it first works out whether the branch can be merged.
                if "try again later" not in refusal.said.lower() or time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)

    def protection(self, branch: str) -> list[str]:
        found = self._rest("GET", f"/branches/{quote(branch)}")
        demands = [f"the check {name}" for name in found["status_check_contexts"] or () if found["enable_status_check"]]
        demands += [f"approvals: {found['required_approvals']}"] * bool(found["required_approvals"])
        demands += ["another user than this token's"] * (not found["user_can_merge"])
        return demands or ["a pull request"] * found["protected"]

    def _line_remarks(self, number: int, reviews: list[Any]) -> Iterator[Remark]:
        for review in (review for review in reviews if review["comments_count"]):
            for one in self._rest("GET", f"/pulls/{number}/reviews/{review['id']}/comments"):
                yield Remark(f"line {one['id']}", _login(one), one["body"], one["path"], one["position"] or None)


def forge_for(settings: config.Forge) -> Forge:
    return (GitHub if settings.kind == "github" else Gitea)(settings)


def _pull(found: Any) -> Pull:
    merge = found.get("merge_commit_sha") if found.get("merged") else None
    return Pull(
        found["number"], found["html_url"], found["head"]["sha"], found["base"]["ref"], found["state"] == "open", merge
    )


def _login(found: Any) -> str:
    return str((found.get("user") or {}).get("login", ""))
