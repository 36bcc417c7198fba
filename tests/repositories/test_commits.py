import os
import shutil
import subprocess
from pathlib import Path

import pytest

from shiftline.demo.server import call
from shiftline.repo.commits import conventional
from world import SUBMIT, WRITE, commit, git, need, write


@pytest.fixture
def key(world):
    """The product's own settings name an SSH key, by a path from its folder, and ask for signed commits."""
    need(shutil.which("ssh-keygen"), "ssh-keygen")
    key = world.folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    write(world.folder, {"signers": f"me@work.example {key.with_suffix('.pub').read_text()}"})
    settings = {
        "user.name": "Me", "user.email": "me@work.example", "commit.gpgSign": "true", "gpg.format": "ssh",
        "user.signingKey": "../key", "gpg.ssh.allowedSignersFile": str(world.folder / "signers"),
    }  # fmt: skip
    for name, value in settings.items():
        git(world.product, "config", name, value)
    return key


def global_config(text):
    Path(os.environ["GIT_CONFIG_GLOBAL"]).write_text(f"[user]\nname = Me\nemail = me@home.example\n{text}")


def test_a_vault_that_never_signs_uses_the_products_identity_and_neither_signs_nor_renames(world, key, diagnose):
    global_config("")
    world.configure(product={"sign": "never"})
    assert [state for state, _ in diagnose("commits")] == ["ok"]
    world.approve(world.build().id)
    assert git(world.product, "log", "--format=%s, %ae, %ce, %G?", "main^..main").splitlines() == [
        "Merge T-1: Make it, me@work.example, me@work.example, N",
        "T-1: Make it, shiftline@localhost, me@work.example, N",
    ]


def test_a_product_given_by_url_gets_the_identity_that_git_includes_for_it(world):
    world.use_bare_product()
    write(world.folder, {"work": "[user]\nemail = me@work.example\n"})
    global_config(
        f'[url "{world.folder}/"]\ninsteadOf = work://team/\n'
        f'[includeIf "hasconfig:remote.*.url:work://team/**"]\npath = {world.folder}/work\n'
    )
    world.configure(product={"repo": "work://team/product.git"})
    world.approve(world.build().id)
    assert git(world.bare, "log", "-1", "--format=%ae") == "me@work.example"


@pytest.mark.parametrize("merge", ["merge", "squash"])
def test_every_commit_that_reaches_the_product_is_signed_and_conventional(world, model, key, merge):
    world.configure(product={"commit_subject": "{type}: {title}", "merge": merge})
    question = world.build(WRITE, call("ask", question="Go on?"), SUBMIT, title="Fix: Stop the crash.")
    # Other settings for set-up make a new workspace, so the unfinished work is committed.
    world.configure(product={"env": {"MODE": "test"}})
    world.line.answer(question.id, "Yes.")
    model.developer[2:] = [call("write", path="more", content=""), SUBMIT]
    world.line.tick()
    start = git(world.product, "rev-parse", "main")
    world.approve(world.line.inbox()[0].id)
    world.line.revert("T-1")
    made = git(world.product, "rev-list", "--branches", f"^{start}").split()
    git(world.product, "verify-commit", *made)
    assert sorted(git(world.product, "log", "--no-walk", "--format=%s", *made).splitlines()) == [
        "chore: work in progress", "fix: stop the crash", "fix: stop the crash", "revert: stop the crash",
    ]  # fmt: skip


def test_a_key_that_does_not_work_makes_one_request_and_the_work_is_not_paid_for_again(world, model, key, diagnose):
    git(world.product, "config", "commit.gpgSign", "false")
    world.configure(product={"sign": "always"})
    hidden = key.rename(world.folder / "hidden")
    assert diagnose("commits")[0][0] == "failed"
    request = world.build(WRITE, SUBMIT)
    assert "could not be signed" in request.asks.title
    hidden.rename(key)
    world.approve(request.id)
    world.line.tick()
    git(world.product, "verify-commit", "shiftline/T-1")
    assert len(model.to("developer")) == 2


def test_doctor_names_the_hooks_that_are_skipped_and_a_commit_linter(world):
    commit(world.product, {".pre-commit-config.yaml": "", "commitlint.config.js": ""})
    write(world.product, {".git/hooks/commit-msg": "#!/bin/sh\nexit 1\n"})
    (world.product / ".git/hooks/commit-msg").chmod(0o755)
    warnings = " ".join(found.text for found in world.line.doctor() if found.state == "warning")
    assert "skip these: .pre-commit-config.yaml, commit-msg." in warnings and "{type}: {title}" in warnings


@pytest.mark.parametrize(
    ("title", "labels", "expected"),
    [
        ("Export marks", [], ("feat", "export marks")),
        ("Fix the export", [], ("fix", "fix the export")),
        ("CSV is explained", ["urgent", "type: Documentation"], ("docs", "CSV is explained")),
        ("Fix(api)!: Drop {ticket}", ["docs"], ("fix(api)!", "drop {ticket}")),
        ("Reports: add a total", [], ("feat", "reports: add a total")),
    ],
)
def test_the_type_comes_from_the_title_or_a_label(title, labels, expected):
    assert conventional(title, labels) == expected
