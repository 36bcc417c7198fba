"""GitLab, hosted or self-managed. Its merge requests are the line's pull requests."""

import re
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from shiftline.config.integrations import Forge
from shiftline.errors import ShiftlineError
from shiftline.forge.forges import (
    MERGE_SECONDS,
    POLL_SECONDS,
    UNREADABLE,
    Confirm,
    ForgeClient,
    Issue,
    Pull,
    QueueEvent,
    Remark,
    Signs,
)
from shiftline.forge.rest import Api, Declined, Rest

_API, _CI_FILE = "/api/v4", ".gitlab-ci.yml"
_DEVELOPER, _MAINTAINER = 30, 40
_EXPIRY_NOTICE = timedelta(days=14)
_RESULTS = {"success": "passed", "failed": "failed", "canceled": "failed", "canceling": "failed"}
_UNDECIDED = ("checking", "unchecked", "preparing", "approvals_syncing", "ci_still_running")
_OBSTACLES = {
    "ci_still_running": "its pipeline is still running. Approve again once that has passed",
    "ci_must_pass": "its pipeline must pass first",
    "conflict": "it conflicts with the base",
    "discussions_not_resolved": "its threads must be resolved first",
    "draft_status": "it is marked as a draft",
    "need_rebase": "it must be rebased first",
    "not_approved": "it lacks a required approval",
    "requested_changes": "a reviewer's request for changes still stands",
}
_DEMANDS = {
    "only_allow_merge_if_pipeline_succeeds": "a pipeline that passed",
    "only_allow_merge_if_all_discussions_are_resolved": "resolved threads",
    "only_allow_merge_if_all_status_checks_passed": "external status checks",
    "merge_trains_enabled": "a merge train",
}
_JOINED_TRAIN = re.compile(r"started a merge train|added this merge request to the merge train|enabled automatic add")
_LEFT_TRAIN = re.compile(r"removed this merge request from the merge train|(cancell?ed|aborted) automatic add")
_UPLOAD = re.compile(r"(?i)/uploads/([0-9a-f]{32})/([^\s/\"'()<>]+\.(?:png|jpe?g|gif|webp))\b")


class GitLabClient(ForgeClient):
    signs = Signs(hosted="gitlab.com", files=re.escape(_CI_FILE))
    checks_advice = "Give its user a role that may see CI/CD"

    @classmethod
    def api(cls, settings: Forge) -> Api:
        site = (settings.url or "https://gitlab.com").rstrip("/").removesuffix(_API)
        project = f"/projects/{quote(settings.repo, safe='')}"
        # A 304 counts against GitLab's limit too, and a project's answer can hold a token for its runners.
        return Api(site + _API, project, settings.token_env, ("PRIVATE-TOKEN", "{}"), keeps_answers=False)

    def pull(self, number: int) -> Pull:
        return _pull(self._merge_request(number))

    def find(self, branch: str, base: str) -> Pull | None:
        listed = self._rest.pages("/merge_requests", state="opened", source_branch=branch, target_branch=base)
        return next((_pull(one) for one in listed if one["source_project_id"] == one["target_project_id"]), None)

    def offer(self, branch: str, base: str, title: str, body: str) -> Pull:
        text = {"title": title, "description": _without_quick_actions(body)}
        if found := self.find(branch, base):
            return _pull(self._write("PUT", f"/merge_requests/{found.number}", text))
        branches = {"source_branch": branch, "target_branch": base}
        return _pull(self._write("POST", "/merge_requests", text | branches))

    def retarget(self, number: int, base: str) -> None:
        self._write("PUT", f"/merge_requests/{number}", {"target_branch": base})

    def close(self, number: int) -> None:
        self._write("PUT", f"/merge_requests/{number}", {"state_event": "close"})

    def remarks(self, number: int) -> Iterator[Remark]:
        for note in self._notes(number):
            name, author = f"note {note['id']}", (note.get("author") or {}).get("username", "")
            if note["system"]:
                if note["body"] == "requested changes":
                    yield Remark(name, author, "", rejects=True)
            # An agent may repeat a comment in the description, where more people can read it than an internal note.
            elif not (note.get("internal") or note.get("confidential")):
                place = note.get("position") or {}
                yield Remark(name, author, note["body"] or "", place.get("new_path") or "", place.get("new_line"))

    def queue_history(self, number: int) -> list[QueueEvent]:
        return [
            QueueEvent(f"queue {note['id']}", bool(_JOINED_TRAIN.match(note["body"])))
            for note in self._notes(number)
            if note["system"] and (_JOINED_TRAIN.match(note["body"]) or _LEFT_TRAIN.match(note["body"]))
        ]

    def merge(self, number: int, head: str, method: str, title: str, message: str, confirm: Confirm) -> str | None:
        found = self._wait_until_mergeable(number, head)
        if self._is_on_train(found):
            return None
        wanted = {"sha": head, "squash": self._squashes(method)}
        # A merge can only turn squashing on.
        if found.get("squash") and not wanted["squash"]:
            self._write("PUT", f"/merge_requests/{number}", {"squash": False})
        confirm()
        try:
            # Even with `auto_merge`, many versions would merge at once, ahead of the train.
            if self._has_train:
                self._write("POST", f"/merge_trains/merge_requests/{number}", wanted)
                return None
            messages = dict.fromkeys(("merge_commit_message", "squash_commit_message"), f"{title}\n\n{message}")
            found = self._write("PUT", f"/merge_requests/{number}/merge", wanted | messages)
        except Declined as refusal:
            if refusal.status != 401 or "Unauthorized" not in refusal.said:
                raise
            raise Declined(401, "the token's user may not merge into this branch") from None
        if found["state"] == "opened":
            raise Declined(422, found.get("merge_error") or "it did not merge")
        return _pull(found).merge

    def demands_current_base(self) -> bool:
        return self._project.get("merge_method", "merge") != "merge" and not self._has_train

    def expects_checks(self, paths: Collection[str]) -> bool:
        has_ci = self._project.get("builds_access_level") != "disabled"
        return has_ci and bool(self._project.get("ci_config_path") or _CI_FILE in paths)

    def issues(self, label: str) -> Iterator[Issue]:
        # The filter gives `Any` and `None` a meaning of their own, so the labels are checked here too.
        for found in self._rest.pages("/issues", state="opened", labels=label):
            if label.lower() in map(str.lower, found["labels"]):
                yield _issue(found)

    def issue(self, number: int) -> Issue:
        return _issue(self._rest("GET", f"/issues/{number}"))

    def comment_on_issue(self, number: int, text: str) -> None:
        self._write("POST", f"/issues/{number}/notes", {"body": _without_quick_actions(text)})

    def may_write(self, login: str) -> bool:
        for found in self._rest.pages("/members/all", query=login):
            if found["username"] == login and found["access_level"] >= _DEVELOPER:
                # The user behind an access token is a member too, but a linter's comments are no person's words.
                return not self._instance("GET", f"/users/{found['id']}").get("bot")
        return False

    def protection(self, branch: str) -> list[str]:
        demands = [words for setting, words in _DEMANDS.items() if self._project.get(setting)]
        for rule in self._if_allowed("/approval_rules") or ():
            branches = rule.get("protected_branches")
            if rule["approvals_required"] and (not branches or _matching(branches, branch)):
                demands.append(f"approvals: {rule['approvals_required']}")
        return demands or (["a merge request"] if self._branch(branch)["protected"] else [])

    def examine(self, base: str, method: str) -> list[str]:
        warnings = self._examine_token()
        try:
            project = self._project
        except Declined as refusal:
            advice = "Write forge.repo as GROUP/SUBGROUP/NAME, and make the token's user a member"
            raise ShiftlineError(f"The token cannot see {self.settings.repo}: {refusal} {advice}.") from None
        features = {"merge_requests": True, "issues": bool(self.settings.label)}
        for feature in (name for name, is_needed in features.items() if is_needed):
            if project.get(f"{feature}_access_level") == "disabled":
                name = feature.replace("_", " ")
                raise ShiftlineError(f"The project has {name} turned off. Turn them on under Settings > General.")
        if project.get("archived"):
            raise ShiftlineError(f"{self.settings.repo} is archived, so nothing can be merged into it.")
        self._examine_role(base)
        if self._squashes(method) != (method == "squash"):
            demand, other = ("forbids", "merge") if method == "squash" else ("requires", "squash")
            warnings.append(f'the project {demand} squashing, which overrides product.merge. Set that to "{other}"')
        return warnings

    def _examine_token(self) -> list[str]:
        token = f"token in ${self.settings.token_env}"
        try:
            found = self._instance("GET", "/personal_access_tokens/self")
        except Declined as refusal:
            if refusal.status == 401:
                raise ShiftlineError(f"GitLab refuses the {token}: {refusal.said.rstrip('.')}.") from None
            if refusal.status == 404:
                advice = "Set forge.url to GitLab's own address, with its path if it has one"
                raise ShiftlineError(f"There is no GitLab API at {self._rest.api.root}. {advice}.") from None
            # A token with fine-grained permissions need not be allowed to read itself.
            return []
        if "api" not in found["scopes"] and not found.get("granular"):
            raise ShiftlineError(f"The {token} lacks the `api` scope. It has {', '.join(found['scopes'])}.")
        expiry = (found.get("expires_at") or "")[:10]
        ends_soon = expiry and date.fromisoformat(expiry) <= date.today() + _EXPIRY_NOTICE
        return [f"the {token} expires on {expiry}"] if ends_soon else []

    def _examine_role(self, base: str) -> None:
        user = self._instance("GET", "/user")
        members = self._rest.pages("/members/all", query=user["username"])
        level = max((found["access_level"] for found in members if found["id"] == user["id"]), default=0)
        if user.get("is_admin"):
            return
        if level < _DEVELOPER:
            raise ShiftlineError(f"{user['username']} needs at least the Developer role in {self.settings.repo}.")
        branch = self._branch(base)
        if rules := _matching(self._if_allowed("/protected_branches") or [], base):
            may_merge = any(
                _covers(grant, user["id"], level) for rule in rules for grant in rule["merge_access_levels"]
            )
        else:
            may_merge = not branch["protected"] or level >= _MAINTAINER or branch["developers_can_merge"]
        if not (may_merge or branch.get("can_push")):
            advice = 'Give it a role that is "Allowed to merge" under Settings > Repository > Protected branches'
            raise ShiftlineError(f"{user['username']} may not merge into {base}. {advice}.")

    @cached_property
    def _project(self) -> Any:
        return self._rest("GET", "")

    @property
    def _has_train(self) -> bool:
        return bool(self._project.get("merge_trains_enabled"))

    @cached_property
    def _instance(self) -> Rest:
        return Rest(replace(self._rest.api, repository=""), self._secrets)

    def _write(self, method: str, path: str, body: Any) -> Any:
        """Change something. The project is named by its id, since only reading follows a project that has moved."""
        return self._instance(method, f"/projects/{self._project['id']}{path}", body)

    def _merge_request(self, number: int) -> Any:
        return self._rest("GET", f"/merge_requests/{number}")

    def _notes(self, number: int) -> Iterator[Any]:
        return self._rest.pages(f"/merge_requests/{number}/notes", order_by="created_at", sort="asc")

    def _branch(self, name: str) -> Any:
        return self._rest("GET", f"/repository/branches/{quote(name, safe='')}")

    def _squashes(self, method: str) -> bool:
        return {"always": True, "never": False}.get(self._project.get("squash_option"), method == "squash")

    def _is_on_train(self, found: Any) -> bool:
        return self._has_train and bool(found.get("merge_when_pipeline_succeeds"))

    def _wait_until_mergeable(self, number: int, head: str) -> Any:
        """Raises with the obstacle, which a refused merge does not name. GitLab takes in a push in the background."""
        deadline = time.monotonic() + MERGE_SECONDS
        while True:
            found = self._merge_request(number)
            if found["sha"] == head and self._is_on_train(found):
                return found
            status = found.get("detailed_merge_status", "mergeable")
            if (found["sha"] == head and status not in _UNDECIDED) or time.monotonic() >= deadline:
                break
            time.sleep(POLL_SECONDS)
        if found["sha"] != head:
            raise Declined(409, "its branch no longer holds the commit that was shown")
        if status != "mergeable":
            raise Declined(405, _OBSTACLES.get(status, f"its merge status is `{status}`"))
        return found

    def _results(self, commit: str) -> Iterator[tuple[str, str]]:
        # `doctor` asks about a branch.
        is_commit = re.fullmatch(r"[0-9a-f]{40,64}", commit)
        commit = commit if is_commit else self._branch(commit)["commit"]["id"]
        if self._project.get("builds_access_level") == "disabled":
            return
        pipelines = self._if_allowed("/pipelines", sha=commit)
        if pipelines is None:
            yield f"pipelines{UNREADABLE}", "pending"
            return
        for pipeline in _current([*pipelines, *self._merged_results(commit)]):
            yield from self._results_of(pipeline)

    def _merged_results(self, commit: str) -> Iterator[Any]:
        """The pipelines that ran on a merge of the commit with its target, and so are listed under another commit."""
        if not self._project.get("merge_pipelines_enabled"):
            return
        for found in self._rest.pages(f"/repository/commits/{commit}/merge_requests"):
            if found["state"] != "opened" or found["sha"] != commit:
                continue
            pipeline = self._merge_request(found["iid"]).get("head_pipeline")
            # After a push, this is the earlier commit's pipeline until a new one is made.
            if pipeline and commit in self._rest("GET", f"/repository/commits/{pipeline['sha']}")["parent_ids"][1:]:
                yield pipeline

    def _results_of(self, pipeline: Any) -> Iterator[tuple[str, str]]:
        """Each job's result, and the pipeline's own if the jobs do not show it, as when its file is not valid."""
        shown = set()
        # GitLab 19.2 renamed `bridges`.
        for names in (["jobs"], ["bridges", "trigger_jobs"]):
            lists = (self._if_allowed(f"/pipelines/{pipeline['id']}/{name}") for name in names)
            if (jobs := next((found for found in lists if found is not None), None)) is None:
                yield f"jobs{UNREADABLE}", "pending"
            for job in jobs or ():
                # A job that triggers another pipeline passes as soon as that has started.
                status = (job.get("downstream_pipeline") or job)["status"]
                result = _RESULTS.get(status, "pending")
                is_optional = job["allow_failure"] and (status == "manual" or result == "failed")
                if status != "skipped" and not is_optional:
                    shown.add(result)
                    yield job["name"], result
        if pipeline["status"] != "skipped" and (result := _RESULTS.get(pipeline["status"], "pending")) not in shown:
            yield "pipeline", result

    def _open_pulls(self) -> Iterator[Any]:
        return self._rest.pages("/merge_requests", state="opened")

    def _full_name(self) -> str:
        return str(self._project["path_with_namespace"])

    def _issue_address(self, url: str) -> re.Match[str] | None:
        root = urlsplit(self._rest.api.root).path.removesuffix(_API)
        return re.fullmatch(rf"{re.escape(root)}/([\w./-]+?)(?:/-)?/(?:issues|work_items)/(\d+)", urlsplit(url).path)

    def _uploads(self, issue: Issue) -> Iterator[tuple[str, str]]:
        for secret, name in _UPLOAD.findall(issue.text):
            path = f"/projects/{self._project['id']}/uploads/{secret}/{quote(unquote(name), safe='')}"
            yield unquote(name), self._rest.api.root + path


def _pull(found: Any) -> Pull:
    # A fast-forward makes no merge commit. The state is `locked` while a merge is under way.
    merge = found.get("merge_commit_sha") or found.get("squash_commit_sha") or found["sha"]
    is_open, is_merged = found["state"] in ("opened", "locked"), found["state"] == "merged"
    return Pull(found["iid"], found["web_url"], found["target_branch"], is_open, merge if is_merged else None)


def _issue(found: Any) -> Issue:
    return Issue(found["web_url"], found["title"], found["description"] or "", found["iid"], found["state"] == "opened")


def _without_quick_actions(text: str) -> str:
    """GitLab would carry out a line such as `/merge`, with the token's rights."""
    return re.sub(r"(?m)^/", "\u200b/", text.replace("\r", ""))


def _current(pipelines: list[Any]) -> list[Any]:
    """The latest pipeline of each ref and trigger. A cancelled one counts only if no other came after it."""
    ordered = sorted(pipelines, key=lambda pipeline: pipeline["id"])
    ran = [pipeline for pipeline in ordered if pipeline["status"] != "skipped"]
    latest = {(pipeline["ref"], pipeline.get("source")): pipeline for pipeline in ran}
    return [pipeline for pipeline in latest.values() if pipeline["status"] != "canceled" or pipeline is ran[-1]]


def _matching(rules: list[Any], branch: str) -> list[Any]:
    return [rule for rule in rules if fnmatchcase(branch, rule["name"])]


def _covers(grant: Any, user: int, level: int) -> bool:
    """Whether a protected branch's grant may apply to the user. A grant to a group is assumed to."""
    if grant.get("user_id") or grant.get("group_id"):
        return grant.get("user_id") in (user, None)
    return bool(0 < (grant.get("access_level") or 0) <= level)


CLIENT = GitLabClient
