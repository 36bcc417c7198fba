"""The part of GitHub's API that Gitea and Forgejo have too."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from shiftline.errors import ShiftlineError
from shiftline.forge.forges import UNREADABLE, ForgeClient, Issue, Pull, Remark

_STATES = {"success": "passed", "neutral": "passed", "warning": "passed", "pending": "pending", None: "pending"}


class GitHubStyleClient(ForgeClient):
    runs_workflows = True

    def pull(self, number: int) -> Pull:
        return _pull(self._rest("GET", f"/pulls/{number}"))

    def find(self, branch: str, base: str) -> Pull | None:
        for found in self._open_pulls():
            if (found["head"]["ref"], found["base"]["ref"]) == (branch, base) and not _is_from_a_fork(found):
                return _pull(found)
        return None

    def offer(self, branch: str, base: str, title: str, body: str) -> Pull:
        text = {"title": title, "body": body}
        if found := self.find(branch, base):
            return _pull(self._rest("PATCH", f"/pulls/{found.number}", text))
        return _pull(self._rest("POST", "/pulls", {**text, "head": branch, "base": base}))

    def retarget(self, number: int, base: str) -> None:
        self._rest("PATCH", f"/pulls/{number}", {"base": base})

    def close(self, number: int) -> None:
        self._rest("PATCH", f"/pulls/{number}", {"state": "closed"})

    def remarks(self, number: int) -> Iterator[Remark]:
        for comment in self._rest.pages(f"/issues/{number}/comments"):
            yield Remark(f"comment {comment['id']}", login_of(comment), comment["body"] or "")
        reviews = [review for review in self._rest.pages(f"/pulls/{number}/reviews") if review["state"] != "PENDING"]
        yield from self._line_remarks(number, reviews)
        for review in reviews:
            rejects = review["state"] in ("CHANGES_REQUESTED", "REQUEST_CHANGES") and not review.get("dismissed")
            if rejects or (review["body"] and review["state"] != "APPROVED"):
                yield Remark(f"review {review['id']}", login_of(review), review["body"] or "", rejects=rejects)

    def issues(self, label: str) -> Iterator[Issue]:
        # Gitea ignores an unknown label, so the labels are checked here too.
        for issue in self._rest.pages("/issues", state="open", labels=label):
            if not issue.get("pull_request") and label.lower() in (has["name"].lower() for has in issue["labels"]):
                yield _issue(issue)

    def issue(self, number: int) -> Issue:
        return _issue(self._rest("GET", f"/issues/{number}"))

    def comment_on_issue(self, number: int, text: str) -> None:
        self._rest("POST", f"/issues/{number}/comments", {"body": text})

    def examine(self, base: str, method: str) -> list[str]:
        if not self._rest("GET", "").get("permissions", {}).get("push"):
            raise ShiftlineError(f"The token in ${self.settings.token_env} may not write to {self.settings.repo}.")
        return []

    @abstractmethod
    def _line_remarks(self, number: int, reviews: list[Any]) -> Iterator[Remark]: ...

    def _open_pulls(self) -> Iterator[Any]:
        return self._rest.pages("/pulls", state="open")

    def _full_name(self) -> str:
        return str(self._rest("GET", "")["full_name"])

    def _issue_address(self, url: str) -> re.Match[str] | None:
        return re.search(r"/([\w.-]+/[\w.-]+)/issues/(\d+)$", url)

    def _results(self, commit: str) -> Iterator[tuple[str, str]]:
        return ((name, _STATES.get(state, "failed")) for name, state in self._states(commit) if state != "skipped")

    def _states(self, commit: str) -> Iterator[tuple[str, str | None]]:
        statuses = self._if_allowed(f"/commits/{quote(commit, safe='')}/status", "statuses")
        if statuses is None:
            yield f"commit statuses{UNREADABLE}", "pending"
        for status in statuses or ():
            yield status["context"], status.get("state") or status.get("status")


def _issue(found: Any) -> Issue:
    return Issue(found["html_url"], found["title"], found["body"] or "", found["number"], found["state"] == "open")


def _pull(found: Any) -> Pull:
    merge = found.get("merge_commit_sha") if found.get("merged") else None
    return Pull(found["number"], found["html_url"], found["base"]["ref"], found["state"] == "open", merge)


def _is_from_a_fork(pull: Any) -> bool:
    return bool((pull["head"].get("repo") or {}).get("full_name") != pull["base"]["repo"]["full_name"])


def login_of(found: Any) -> str:
    return str((found.get("user") or {}).get("login", ""))
