"""A result holds only for its inputs, from the checks to the landing."""

import pytest

from shiftline.demo.server import Said, call
from shiftline.errors import ShiftlineError
from shiftline.journal.results.check import Checked
from world import SUBMIT, WRITE, commit, git, put

INSTALL = "mkdir -p .deps && cp requirements.txt .deps/installed"


@pytest.fixture
def packaged(world):
    commit(world.product, {"requirements.txt": "a==1\n", "tests/test_a.sh": "! grep -q broken .deps/installed\n"})
    world.configure(product={"setup": INSTALL})
    return world


def test_a_version_that_the_developer_changed_unasked_is_checked_once_it_is_approved(packaged):
    asked = packaged.build(put("requirements.txt", "a==broken\n"), SUBMIT)
    assert (asked.asks.kind, packaged.events(Checked)) == ("dependency", [])
    assert "+a==broken" in packaged.line.diff(asked)
    packaged.model.developer = [put("requirements.txt", "a==2\n"), SUBMIT]
    packaged.settle(asked.id)
    packaged.line.tick()
    assert "check `tests` failed" in packaged.model.to("developer")[-1].goal
    packaged.model.developer = [put("requirements.txt", "a==1\n"), WRITE, SUBMIT]
    packaged.settle(packaged.line.inbox()[0].id, "rejected", "Stay on 1.")
    packaged.line.tick()
    assert "Stay on 1." in packaged.model.to("developer")[-1].goal
    assert [file.path for file in packaged.line.inbox()[0].merge.evidence.files] == ["T-1.txt"]


def test_an_approved_update_is_tried_before_on_the_old_packages(packaged):
    criteria = [{"text": "It is updated", "check": "grep -q a==2 .deps/installed"}]
    packages = [{"name": "a", "version": "2", "manifest": "requirements.txt"}]
    files = ["requirements.txt"]
    packaged.model.planner = [call("submit_spec", spec="Update.", criteria=criteria, files=files, packages=packages)]
    packaged.model.developer = [SUBMIT]
    packaged.line.add("Update a")
    packaged.line.tick()
    packaged.settle("R-1")
    packaged.line.tick()
    (request,) = packaged.line.inbox()
    assert len(packaged.model.to("planner")) == 1 and request.merge.evidence.proof.proven


def test_a_change_that_breaks_an_installed_local_package_is_red(world):
    commit(world.product, {"libs/core/core.sh": "true\n", "tests/test_core.sh": ". .deps/core/core.sh\n"})
    world.configure(product={"setup": "mkdir .deps && cp -r libs/core .deps/"}, budget={"attempts": 1})
    request = world.build(put("libs/core/core.sh", "exit 1\n"), SUBMIT)
    assert request.asks.kind == "failure" and "check `tests` failed" in request.asks.title
    commit(world.product, {"libs/core/core.sh": "exit 1\n"})
    assert [found.state for found in world.line.doctor() if found.name == "check tests"] == ["failed"]


@pytest.mark.parametrize(
    "edit",
    [{"product": {"env": {"STRICT": "1"}}}, {"services": {"db": {"start": "touch /tmp/up", "ready": "ls /tmp/up"}}}],
)
def test_an_edit_of_the_config_while_a_request_waits_has_it_checked_again(world, sandboxed, edit):
    test = put("tests/test_new.sh", 'test -z "$STRICT" -a ! -e /tmp/up -a -f T-1.txt\n')
    request = world.build(Said([*WRITE.calls, *test.calls]), SUBMIT)
    world.configure(**edit)
    with pytest.raises(ShiftlineError, match="check `tests` failed"):
        world.approve(request.id)
    assert "T-1.txt" not in git(world.product, "ls-tree", "main")


def test_an_edit_of_the_config_between_two_stages_has_the_earlier_one_repeated(world):
    edit = {"env": {"MODE": "new"}}
    world.model.before = lambda asked: world.configure(product=edit) if asked.agent == "reviewer" else None
    request = world.build(body='## Criteria\n- [ ] It says so: `echo "mode $MODE"; test -f T-1.txt`')
    assert "mode new" in request.merge.evidence.checks[-1].output
    assert len(world.model.to("reviewer")) == 1
