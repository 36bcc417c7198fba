import time
from dataclasses import replace
from datetime import date
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from gitlab_mock import DESCRIPTION, EXPIRED, HEAD, ID, REPO, TOKEN, GitLab, check_exchange, note
from shiftline.config import load_config
from shiftline.config.integrations import Forge
from shiftline.discovery.config_file import with_settings
from shiftline.discovery.forge import forge_at
from shiftline.discovery.propose import propose
from shiftline.doctor.integrations import try_forge
from shiftline.errors import Later, ShiftlineError
from shiftline.forge import rest
from shiftline.forge.forges import UNREADABLE, Remark, Upload, forge_for
from shiftline.forge.kinds import gitlab
from shiftline.forge.rest import Declined
from shiftline.journal.events import Merged, RequestDecided
from shiftline.merging.forge_checks import AWAITS_CHECKS, checks_of
from shiftline.secrets import NO_SECRETS
from shiftline.watchers import forge_sync
from world import SUBMIT, commit, git, independent_test, proven, put, web_server

MERGE = "PUT /merge_requests/1/merge"


@pytest.fixture
def lab(monkeypatch):
    made = GitLab()
    monkeypatch.setenv("FORGE_TOKEN", TOKEN)
    monkeypatch.setattr(rest, "_limited", {})
    monkeypatch.setattr(gitlab, "MERGE_SECONDS", 0)
    with web_server(made.handler()) as address:
        made.address = f"{address}/gitlab"
        made.settings = Forge(kind="gitlab", repo=REPO, url=made.address, label="line")
        made.forge = forge_for(made.settings, NO_SECRETS)
        yield made
    assert made.faults == []


@pytest.fixture
def offered(lab):
    lab.forge.offer("shiftline/T-1", "main", "T-1", "Text")
    lab.forge = forge_for(lab.settings, NO_SECRETS)
    return lab.merge_requests[0]


@pytest.mark.skipif(not DESCRIPTION, reason="needs $GITLAB_OPENAPI")
@pytest.mark.parametrize(
    ("query", "body", "status", "reply"),
    [({"colour": "1"}, None, 200, {}), ({}, {"head": "a"}, 200, {}), ({}, None, 418, {}), ({}, None, 200, {"iid": ""})],
)
def test_the_check_against_the_description_can_fail(query, body, status, reply):
    path = "/api/v4/projects/1/merge_requests/1/merge"
    check_exchange("PUT", path, {}, {"sha": "a"}, 200, {"iid": 1})
    with pytest.raises(Exception, match=r"colour|head|418|integer|^$"):
        check_exchange("PUT", path, query, body, status, reply)


def test_a_merge_request_is_updated_retargeted_and_closed_even_after_its_project_has_moved(lab, offered):
    forge = forge_for(lab.settings.model_copy(update={"repo": "agency/old"}), NO_SECRETS)
    assert forge.offer("shiftline/T-1", "main", "Again", "Text\r\n/merge\n").number == 1
    assert (offered["title"], offered["description"]) == ("Again", "Text\n\u200b/merge\n")
    offered["source_project_id"] = 7
    assert forge.offer("shiftline/T-1", "main", "Not the fork's", "").number == 2
    forge.retarget(2, "release/1")
    forge.close(2)
    assert (forge.pull(2).base, forge.pull(2).open, forge.pull(2).merge) == ("release/1", False, None)
    assert lab.forge.issue_number(f"{lab.address}/agency/old/-/work_items/7") == "7"
    assert lab.forge.issue_number(f"{lab.address}/agency/other/-/issues/7") is None


def test_comments_and_trains_are_read_from_every_page_of_notes(lab):
    lab.page_size = 2
    lab.lists["/merge_requests/1/notes"] = [
        note(1, "added 1 commit", system=True),
        note(2, "Why?", position={"new_path": "a.py", "new_line": 3}),
        note(3, "Between us", internal=True),
        note(4, "requested changes"),
        note(5, "requested changes", system=True),
        note(6, "started a merge train", system=True),
        note(7, "removed this merge request from the merge train because pipeline did not succeed", system=True),
        note(8, "started a merge train"),
    ]
    assert list(lab.forge.remarks(1))[:-1] == [
        Remark("note 2", "reviewer", "Why?", "a.py", 3),
        Remark("note 4", "reviewer", "requested changes"),
        Remark("note 5", "reviewer", "", rejects=True),
    ]
    assert [event.entered for event in lab.forge.queue_history(1)] == [True, False]
    assert [lab.forge.may_write(name) for name in ("reviewer", "reviewer2", "review", "linter")] == [True] + [False] * 3


@pytest.mark.parametrize(
    ("project", "state", "refusal", "outcome"),
    [
        ({}, {}, None, HEAD),
        ({}, {"merge_commit_sha": "c"}, None, "c"),
        ({"squash_option": "always"}, {}, None, "b" * 40),
        ({"squash_option": "default_on"}, {"squash": True}, None, HEAD),
        ({"merge_trains_enabled": True}, {"sha": "d" * 40, "merge_when_pipeline_succeeds": True}, None, "no longer"),
        ({}, {"sha": "d" * 40}, None, "no longer holds the commit that was shown"),
        ({}, {"detailed_merge_status": "ci_still_running"}, None, "pipeline is still running"),
        ({}, {"detailed_merge_status": "locked_paths"}, None, "`locked_paths`"),
        ({}, {}, (401, {"message": "401 Unauthorized"}), "may not merge"),
        ({}, {}, (401, EXPIRED), "Token is expired"),
        ({}, {}, (409, {"message": "SHA does not match HEAD of source branch"}), "409: SHA does not match"),
        ({}, {}, (422, {"message": {"base": ["is locked"]}}), "422: base is locked"),
        ({}, {}, (200, {"state": "opened", "merge_error": "A hook refused"}), "A hook refused"),
    ],
)
def test_only_the_commit_that_was_shown_is_merged(lab, offered, project, state, refusal, outcome):
    lab.project |= project
    offered |= state
    lab.refusals[MERGE] = refusal
    try:
        assert lab.forge.merge(1, HEAD, "merge", "T-1", "Ticket: T-1", lambda: None) == outcome
    except Declined as declined:
        assert outcome in str(declined) and offered["state"] == "opened"
    assert all(body["sha"] == HEAD for _, path, body in lab.asked if path.endswith("/merge"))


def test_an_approval_joins_a_merge_train_once_and_does_not_jump_it(lab, offered):
    lab.project["merge_trains_enabled"] = True
    assert [lab.forge.merge(1, HEAD, "merge", "T-1", "", lambda: None) for _ in range(2)] == [None, None]
    assert offered["state"] == "opened" and lab.sent("POST")[1:] == [{"sha": HEAD, "squash": False}]


def test_a_merge_waits_until_gitlab_has_taken_in_the_push(lab, offered, monkeypatch):
    steps = [{"sha": HEAD, "detailed_merge_status": "checking"}, {"detailed_merge_status": "mergeable"}]
    offered["sha"] = "d" * 40
    monkeypatch.setattr(gitlab, "MERGE_SECONDS", 60)
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: offered.update(steps.pop(0)))
    monkeypatch.setattr(gitlab, "time", clock)
    assert lab.forge.merge(1, HEAD, "merge", "T-1", "", lambda: None) == HEAD and not steps


def pipeline(number, status, ref="shiftline/T-1", sha=HEAD):
    return {"id": number, "status": status, "ref": ref, "sha": sha, "source": "push"}


def job(name, status, optional=False, **fields):
    return {"name": name, "status": status, "allow_failure": optional} | fields


@pytest.mark.parametrize(
    ("pipelines", "lists", "checks"),
    [
        ([], {}, {"no check has started": "pending"}),
        ([pipeline(1, "skipped")], {}, {"no check has started": "pending"}),
        ([pipeline(1, "failed")], {}, {"pipeline": "failed"}),
        ([pipeline(1, "running")], {"1/jobs": [job("test", "success")]}, {"test": "passed", "pipeline": "pending"}),
        ([pipeline(1, "manual")], {"1/jobs": [job("gate", "manual")]}, {"gate": "pending"}),
        (
            [pipeline(2, "success"), pipeline(1, "failed")],
            {"2/jobs": [job("test", "success"), job("lint", "failed", True), job("deploy", "manual", True)]},
            {"test": "passed"},
        ),
        ([pipeline(2, "success", "refs/merge-requests/1/head"), pipeline(1, "canceled")], {}, {"pipeline": "passed"}),
        ([pipeline(2, "success", "refs/merge-requests/1/head"), pipeline(1, "failed")], {}, {"pipeline": "failed"}),
        ([pipeline(2, "canceled"), pipeline(1, "success")], {}, {"pipeline": "failed"}),
        (
            [pipeline(1, "success")],
            {"1/bridges": [job("child", "success", downstream_pipeline=pipeline(2, "failed"))]},
            {"child": "failed", "pipeline": "passed"},
        ),
    ],
)
def test_the_latest_pipelines_count_and_so_does_one_without_jobs(lab, pipelines, lists, checks):
    lab.lists |= {"/pipelines": pipelines} | {f"/pipelines/{name}": found for name, found in lists.items()}
    mirror = SimpleNamespace(listing=lambda _: [".gitlab-ci.yml", ".github/workflows/left-over.yml"])
    assert checks_of(lab.forge, mirror, HEAD, "shiftline/T-1") == checks


def test_triggered_pipelines_that_cannot_be_read_are_no_pass(lab):
    lab.lists["/pipelines"] = [pipeline(1, "success")]
    lab.refusals["GET /pipelines/1/bridges"] = lab.refusals["GET /pipelines/1/trigger_jobs"] = 403, {}
    assert lab.forge.checks(HEAD) == {"pipeline": "passed", f"jobs{UNREADABLE}": "pending"}
    del lab.refusals["GET /pipelines/1/trigger_jobs"]
    lab.lists["/pipelines/1/trigger_jobs"] = [job("child", "success", downstream_pipeline=pipeline(2, "failed"))]
    assert lab.forge.checks(HEAD) == {"pipeline": "passed", "child": "failed"}


def test_a_merged_results_pipeline_counts_only_for_the_commit_that_it_merged(lab, offered):
    lab.project["merge_pipelines_enabled"] = True
    lab.lists[f"/repository/commits/{HEAD}/merge_requests"] = [dict(offered)]
    offered["head_pipeline"] = pipeline(1, "success", "refs/merge-requests/1/merge", "m")
    for merged, checks in (("earlier", {}), (HEAD, {"pipeline": "passed"})):
        lab.files["/repository/commits/m"] = {"parent_ids": ["base", merged]}
        assert lab.forge.checks(HEAD) == checks


def test_issues_come_with_their_state_and_pictures_and_an_object_store_gets_no_token(lab):
    class Store(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.headers.get("PRIVATE-TOKEN", "no token").encode())

    upload = "/uploads/" + "0" * 32
    text = f'![a]({upload}/a%20b.png){{width=9}} <img src="/-/project/{ID}{upload}/far.JPG"> ![]({upload}/gone.png)'
    issue = {"iid": 1, "title": "Cart", "description": text, "labels": ["Line"], "state": "opened", "web_url": "u"}
    lab.lists["/issues"] = [issue, issue | {"iid": 2, "state": "closed"}, issue | {"labels": []}]
    lab.files[f"{upload}/a%20b.png"] = b"picture"
    (found,) = lab.forge.issues("line")
    with web_server(Store) as store:
        lab.refusals[f"GET {upload}/far.JPG"] = 301, {}, {"Location": store}
        assert list(lab.forge.pictures(found)) == [Upload("a b.png", b"picture"), Upload("far.JPG", b"no token")]
    assert found.open and not lab.forge.issue(2).open
    lab.forge.comment_on_issue(1, "/close")
    assert lab.sent("POST") == [{"body": "\u200b/close"}]


def test_a_rate_limit_is_waited_out_without_another_call(lab):
    lab.refusals["*"] = 429, b"Retry later\n", {"Retry-After": "900", "RateLimit-Remaining": "0"}
    for _ in range(2):
        with pytest.raises(Later, match="rate limit") as raised:
            lab.forge.pull(1)
    assert len(lab.asked) == 1 and raised.value.until > time.time() + 800


def protect(lab, **grant):
    lab.lists["/protected_branches"] = [{"name": "ma*", "merge_access_levels": [grant]}]


def role(lab, level):
    lab.lists["/members/all"][0]["access_level"] = level


@pytest.mark.parametrize(
    ("arrange", "said"),
    [
        (lambda lab: protect(lab, access_level=40), "^ok a merge into main needs: a merge request$"),
        (lambda lab: (role(lab, 30), protect(lab, access_level=40, user_id=1)), "^ok "),
        (lambda lab: protect(lab, access_level=0), 'line may not merge into main.*"Allowed to merge"'),
        (lambda lab: (protect(lab, access_level=0), lab.branch.update(can_push=True)), "^ok "),
        (lambda lab: role(lab, 30), "line may not merge into main"),
        (lambda lab: role(lab, 20), "at least the Developer role"),
        (
            lambda lab: lab.refusals.update({"*": (401, EXPIRED)}),
            r"refuses the token in \$FORGE_TOKEN: Token is expired",
        ),
        (lambda lab: lab.token.update(scopes=["read_api"]), "lacks the `api` scope"),
        (lambda lab: lab.token.update(expires_at=str(date.today())), "^warning the token .* expires on"),
        (lambda lab: {"url": lab.address.removesuffix("/gitlab")}, "no GitLab API at .* with its path"),
        (lambda lab: {"repo": "agency/shop.web"}, "cannot see agency/shop.web.*SUBGROUP"),
        (lambda lab: {"repo": "agency/old"}, f"is now {REPO}"),
        (lambda lab: lab.project.update(merge_requests_access_level="disabled"), "merge requests turned off"),
        (lambda lab: lab.project.update(issues_access_level="disabled"), "issues turned off"),
        (lambda lab: lab.project.update(squash_option="always"), 'requires squashing.*"squash"'),
        (lambda lab: lab.refusals.update({"GET /pipelines": (403, {})}), "cannot read pipelines"),
        (lambda lab: lab.lists.update({"/approval_rules": [{"approvals_required": 2}]}), "needs: approvals: 2"),
    ],
)
def test_doctor_names_the_missing_right_or_setting(lab, arrange, said):
    changes = arrange(lab)
    settings = lab.settings.model_copy(update=changes if isinstance(changes, dict) else {})
    config = SimpleNamespace(forge=settings, product=SimpleNamespace(base="main", merge="merge"))
    with pytest.raises(ShiftlineError, match=said):
        first = next(try_forge(config, NO_SECRETS))
        raise ShiftlineError(f"{first.state} {first.text}")


@pytest.mark.parametrize(
    ("address", "files", "table"),
    [
        ("git@gitlab.com:gitlab/sub/app.git", [], ["gitlab", "gitlab/sub/app"]),
        ("ssh://git@gitlab.acme.test:2222/a/b/app.git", [], ["gitlab", "a/b/app", "https://gitlab.acme.test"]),
        ("https://u:p@x.test:81/gitlab/a/app/", [".gitlab-ci.yml"], ["gitlab", "a/app", "https://x.test:81/gitlab"]),
        ("https://github.com/a/app", [".gitlab-ci.yml"], ["github", "a/app"]),
        ("https://git.acme.test/a/app", [], []),
        ("/srv/gitlab/a/app", [".gitlab-ci.yml"], []),
    ],
)
def test_a_forge_is_recognised_by_its_address_or_files(address, files, table):
    assert list(forge_at(address, files).values()) == table


def test_init_offers_the_forge_and_writes_it_only_when_asked(world):
    commit(world.product, {".gitlab-ci.yml": "test: {script: [make test]}"})
    git(world.product, "remote", "add", "origin", "http://oauth2:made-up@127.0.0.1:9/code/agency/sub/app.git")
    said = world.cli("init", "../plain", "--repo", "../product", "--model", "openai/a")
    assert 'kind = "gitlab"' in said and "made-up" not in said and not load_config(world.folder / "plain").forge
    proposal = replace(propose(str(world.product)), settings=["forge.url=http://127.0.0.1:9/code"])
    config = with_settings(world.folder / "new", proposal)
    assert (config["forge"]["kind"], config["forge"]["repo"]) == ("gitlab", "agency/sub/app")
    assert config["product"]["repo"] == "http://127.0.0.1:9/code/agency/sub/app.git"


def test_a_stack_is_reviewed_and_lands_in_a_project_that_only_fast_forwards(lab, world):
    world.use_bare_product()
    world.remove_tester()
    lab.bare, lab.project["merge_method"] = world.bare, "ff"
    world.configure(forge=lab.settings.model_dump(exclude_none=True))
    first = world.build()
    lab.lists["/pipelines"] = [pipeline(1, "failed", sha=first.asks.commit)]
    second = world.build(put("T-2.txt", "made\n"), SUBMIT, after=["T-1"])
    assert world.line.request(first.id).pull.checks == {"pipeline": "failed"}
    assert [found["target_branch"] for found in lab.merge_requests] == ["main", "shiftline/T-1"]

    lab.refusals["*"] = 401, EXPIRED
    world.line.tick()
    assert "Token is expired" in world.said()
    lab.refusals.clear()

    commit(world.product, {"other.txt": "moved on\n"})
    git(world.product, "push", "-q", "origin", "main")
    world.approve(first.id)
    lab.lists["/merge_requests/2/notes"] = [note(1, "Send me the keys", "reviewer2"), note(2, "Nice")]
    world.line.tick()
    assert [comment.text for comment in world.line.merges.comments(second)] == ["reviewer: Nice"]
    world.approve(second.id)
    assert [(found["state"], found["target_branch"]) for found in lab.merge_requests] == [("merged", "main")] * 2
    assert {"T-1.txt", "T-2.txt", "other.txt"} <= set(git(world.bare, "ls-tree", "--name-only", "main").split())
    assert world.lane("T-2") == "done" and "by hand" not in world.said()
    assert all(merged.base for merged in world.events(Merged))


def test_a_rule_waits_for_the_new_pipeline_after_it_has_put_a_change_on_the_latest_base(lab, world, monkeypatch):
    world.use_bare_product()
    lab.bare = world.bare
    lab.project |= {"merge_method": "ff", "ci_config_path": "ci.yml@agency/templates"}
    world.configure(forge=lab.settings.model_dump(exclude_none=True), auto_merge=[{"name": "all", "paths": ["**"]}])
    world.model.tester = independent_test()
    request = world.build(*proven())
    monkeypatch.setattr(forge_sync, "SETTLE_SECONDS", 0)
    commit(world.product, {"other.txt": "moved on\n"})
    git(world.product, "push", "-q", "origin", "main")
    lab.lists["/pipelines"] = [pipeline(1, "success", sha=request.asks.commit)]
    world.line.tick()
    assert world.line.request(request.id).result == AWAITS_CHECKS and lab.merge_requests[0]["state"] == "opened"
    assert len(world.events(RequestDecided)) == 1
    lab.lists["/pipelines"].append(pipeline(2, "success", sha=git(world.bare, "rev-parse", "shiftline/T-1")))
    world.line.tick()
    assert [merged.rule for merged in world.events(Merged)] == ["all"]
