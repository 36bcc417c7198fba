"""GitHub, hosted or Enterprise Server."""

import html
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlsplit

from shiftline.config.integrations import Forge
from shiftline.forge.forges import MERGE_SECONDS, POLL_SECONDS, UNREADABLE, Confirm, Issue, QueueEvent, Remark, Signs
from shiftline.forge.github_actions import conclusions
from shiftline.forge.github_style import GitHubStyleClient, login_of
from shiftline.forge.rest import Api, Declined

# A later version of the API no longer names the commit that a pull request was merged as.
_VERSION = "2022-11-28"
_UPLOAD_HOSTS = ("private-user-images.githubusercontent.com", "user-images.githubusercontent.com")


class GitHubClient(GitHubStyleClient):
    signs = Signs(hosted="github.com", api_path="/api/v3")
    checks_advice = "A classic token with the `repo` scope reads them"

    @classmethod
    def api(cls, settings: Forge) -> Api:
        root = (settings.url or "https://api.github.com").rstrip("/")
        return Api(root, f"/repos/{settings.repo}", settings.token_env, headers={"X-GitHub-Api-Version": _VERSION})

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

    def merge(self, number: int, head: str, method: str, title: str, message: str, confirm: Confirm) -> str | None:
        wanted = {"sha": head, "merge_method": method, "commit_title": title, "commit_message": message}
        confirm()
        try:
            result = self._rest("PUT", f"/pulls/{number}/merge-async", wanted)
        except Declined as refusal:
            # 409 means that a merge is under way already. 404 means an older server, which has only `/merge`.
            if refusal.status not in (404, 409):
                raise
            return None if refusal.status == 409 else str(self._rest("PUT", f"/pulls/{number}/merge", wanted)["sha"])
        deadline = time.monotonic() + MERGE_SECONDS
        while result["status"] == "pending" and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            result = self._rest("GET", f"/pulls/{number}/merge-async/{result['details']['uuid']}")
        if result["status"] == "failed":
            raise Declined(405, result["details"]["message"])
        return result["details"]["sha"] if result["status"] == "merged" else None

    def refused_as_behind(self, number: int, refusal: Declined) -> bool:
        return bool(self._rest("GET", f"/pulls/{number}").get("mergeable_state") == "behind")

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
                f"line {comment['id']}", login_of(comment), comment["body"], comment["path"], comment.get("line")
            )

    def _uploads(self, issue: Issue) -> Iterator[tuple[str, str]]:
        if not re.search(r"!\[|<img", issue.text):
            return
        # Only the rendered text has the signed addresses that a private repository's pictures need.
        found = self._rest("GET", f"/issues/{issue.number}", accept="application/vnd.github.html+json")
        own = urlsplit(issue.url).netloc
        for source in re.findall(r'<img\b[^>]*?\ssrc="([^"]+)"', found.get("body_html") or ""):
            parts = urlsplit(address := html.unescape(source))
            is_own = parts.netloc == own and re.match(r"/(storage/user|user-attachments)/", parts.path)
            if is_own or parts.netloc in (*_UPLOAD_HOSTS, f"media.{own}"):
                yield parts.path.rpartition("/")[2], address


CLIENT = GitHubClient
