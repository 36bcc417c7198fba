"""Gitea."""

import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from shiftline.config.integrations import Forge
from shiftline.forge.forges import MERGE_SECONDS, POLL_SECONDS, Confirm, Issue, Remark, Signs
from shiftline.forge.github_style import GitHubStyleClient, login_of
from shiftline.forge.rest import Api, Declined

_API = "/api/v1"


class GiteaClient(GitHubStyleClient):
    signs = Signs(files=r"\.gitea/.+")

    @classmethod
    def api(cls, settings: Forge) -> Api:
        site = (settings.url or "").rstrip("/").removesuffix(_API)
        return Api(site + _API, f"/repos/{settings.repo}", settings.token_env, page_size=("limit", 50))

    def may_write(self, login: str) -> bool:
        """Whether the user can be assigned issues. Gitea shows actual permissions only to an administrator."""
        return login in (user["login"] for user in self._rest("GET", "/assignees"))

    def merge(self, number: int, head: str, method: str, title: str, message: str, confirm: Confirm) -> str | None:
        wanted = {"Do": method, "head_commit_id": head, "MergeTitleField": title, "MergeMessageField": message}
        deadline = time.monotonic() + MERGE_SECONDS
        while True:
            confirm()
            try:
                self._rest("POST", f"/pulls/{number}/merge", wanted)
                return self.pull(number).merge
            except Declined as refusal:
                # After each push, Gitea first works out whether the branch can be merged.
                if "try again later" not in refusal.said.lower() or time.monotonic() > deadline:
                    raise
                time.sleep(POLL_SECONDS)

    def refused_as_behind(self, number: int, refusal: Declined) -> bool:
        return "behind the base branch" in refusal.said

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
                    login_of(comment),
                    comment["body"],
                    comment["path"],
                    comment["position"] or None,
                )

    def _uploads(self, issue: Issue) -> Iterator[tuple[str, str]]:
        site = self._rest.api.root.removesuffix(_API)
        for asset in self._rest("GET", f"/issues/{issue.number}").get("assets") or ():
            if re.search(r"(?i)\.(png|jpe?g|gif|webp)$", asset["name"]):
                yield asset["name"], f"{site}/attachments/{quote(asset['uuid'], safe='')}"


CLIENT = GiteaClient
