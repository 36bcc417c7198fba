"""A vault, its state folder and its product, when one of them is copied, moved, restored or replaced."""

import shutil
from contextlib import closing

import pytest

from shiftline.disk import state_home
from shiftline.errors import ShiftlineError
from shiftline.identity.repository import _normalised
from shiftline.journal.events import Merged
from shiftline.journal.migrations import MIGRATIONS
from shiftline.line import Line
from shiftline.requests.recording import decide
from world import SUBMIT, World, commit, git, put, until

pytestmark = pytest.mark.slow


def at(world, vault):
    """The same world, seen from another vault."""
    other = World.__new__(World)
    vars(other).update(vars(world), vault=vault, line=Line(vault))
    return other


def copy_of(world, name="copy"):
    return at(world, shutil.copytree(world.vault, world.folder / name))


def second_client(world):
    """A repository from the same starter as the product."""
    git(world.folder, "clone", "-q", "product", "second")
    commit(world.folder / "second", {"second.txt": "the second client\n"})
    return world.folder / "second"


def objects(repo):
    return git(repo, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")


def test_a_copy_that_is_pointed_at_another_client_takes_nothing_of_the_first_along(world, model):
    second = second_client(world)
    first = world.build(put("first.txt", "the first client\n"), SUBMIT)
    with closing((copy := copy_of(world)).line):
        copy.configure(product={"repo": str(second)})
        later = world.build(put("later.txt", "the first client\n"), SUBMIT)
        with pytest.raises(ShiftlineError, match=f"{world.product}.*{second}"):
            copy.line.approve(first.id)

        own = copy.build(put("own.txt", "the second client\n"), SUBMIT)
        assert (own.ticket, copy.lane("T-1"), [one.id for one in copy.line.inbox()]) == ("T-2", "backlog", [own.id])
        assert copy.settle(own.id).outcome == "done"
        assert [run.ticket for run in copy.line.runs()] == ["T-2"] * 3
        assert not any("T-1" in path.read_text() for path in copy.vault.glob("episodes/**/*.md"))
        for repo in (second, state_home() / copy.line.journal.id / "mirror.git"):
            assert first.asks.commit not in objects(repo) and later.asks.commit not in objects(repo)
    assert own.asks.commit not in objects(world.product)
    assert world.settle(first.id).outcome == "done"


def test_a_copy_builds_no_ticket_of_the_first_client_and_shares_no_forge_or_remote_with_it(world):
    second = second_client(world)
    world.build()
    world.line.add("For the first client", lane="ready")
    world.line.add("An idea of theirs")
    git(world.vault, "remote", "add", "origin", str(world.folder / "first.git"))
    forge = {"kind": "gitea", "url": "http://127.0.0.1:9", "repo": "first/shop"}
    world.configure(forge=forge, vault={"remote": "origin"})
    with closing((copy := copy_of(world)).line):
        copy.configure(product={"repo": str(second)})
        for table in ("forge", "vault"):
            with pytest.raises(ShiftlineError, match=f"its {table}.* is still that of"):
                copy.line.tick()
            copy.configure(**{table: None})
        copy.line.tick()
        assert [copy.lane(f"T-{number}") for number in (1, 2, 3)] == ["backlog"] * 3


@pytest.mark.parametrize("is_another_client", [True, False])
def test_a_clone_of_the_starter_in_the_products_folder_is_refused_if_it_has_commits_of_its_own(
    world, is_another_client
):
    world.product.rename(world.folder / "starter")
    git(world.folder, "clone", "-q", "starter", "product")
    request = world.build()
    shutil.rmtree(world.product)
    commit(world.folder / "starter", {"later.txt": "later\n"})
    git(world.folder, "clone", "-q", "starter", "product")
    if is_another_client:
        commit(world.product, {"second.txt": "the second client\n"})
    said = world.cli("approve", request.id, code=int(is_another_client))
    assert ("has none of that work" in said) == is_another_client != (world.product / "T-1.txt").exists()


def test_a_copy_on_the_same_product_repeats_no_decision_and_leaves_the_originals_branches_alone(world, model):
    request = world.build()
    decide(world.line.journal, request.id, "approved", "", "operator")
    # As release 0.2.0 left it.
    (state_home() / world.line.journal.id / "vault").unlink()
    world.line.journal.set_meta("migrations", " ".join(set(MIGRATIONS) - {"state_folder_owner"}))
    with closing((copy := copy_of(world)).line):
        assert copy.line.journal.id != world.line.journal.id and "+made" in copy.line.diff(copy.line.inbox()[0])
        model.developer = [put("T-1.txt", "reworked\n"), SUBMIT]
        copy.settle(request.id, "rejected", "Again")
        copy.line.tick()
        assert copy.line.inbox()[0].merge.evidence.branch == "shiftline/2/T-1"
    assert git(world.product, "rev-parse", "shiftline/T-1") == request.asks.commit


def test_another_repository_is_refused_and_the_same_one_may_move(world):
    second, request = second_client(world), world.build()
    before = objects(second)
    world.configure(product={"repo": str(second)})
    for command in (["approve", request.id], ["tick"], ["take", "T-1"], ["report", "--markdown"]):
        said = world.cli(*command, code=1)
        assert str(world.product) in said and str(second) in said
    assert "+made" in world.line.diff(world.line.request(request.id)) and objects(second) == before

    moved = world.product.rename(world.folder / "moved")
    commit(world.product, {"other.txt": "another product in the same folder\n"})
    world.configure(product={"repo": str(world.product)})
    with pytest.raises(ShiftlineError, match="has none of that work"):
        world.line.tick()

    world.configure(product={"repo": str(moved)})
    world.line.close()
    identity, world.vault = world.line.journal.id, world.vault.rename(world.folder / "moved vault")
    world.line = Line(world.vault)
    assert world.line.journal.id == identity and world.settle(request.id).outcome == "done"
    assert (moved / "T-1.txt").exists()


def test_a_clone_and_its_upstream_are_one_product_and_another_url_is_not(world):
    git(world.folder, "config", "--global", f"url.{world.folder}/.insteadOf", "host:")
    for name in ("ours", "theirs"):
        git(world.folder, "clone", "-q", "--bare", "product", f"{name}.git")
    git(world.product, "remote", "add", "origin", "host:ours.git")
    request = world.build()
    world.configure(product={"repo": "host:ours.git"})
    world.line.tick()
    for other in ("host:theirs.git", "host:missing.git"):
        world.configure(product={"repo": other})
        with pytest.raises(ShiftlineError, match=f"host:ours.git.*{other}"):
            world.line.approve(request.id)
    world.configure(product={"repo": str(world.product)})
    assert world.settle(request.id).outcome == "done"


def test_the_operator_can_say_that_it_is_the_same_repository(world):
    second, request = second_client(world), world.build()
    world.configure(product={"repo": str(second)})
    assert "another repository" in world.cli("doctor", code=1)
    world.cli("doctor", "--same-repository")
    assert world.settle(request.id).outcome == "done" and (second / "T-1.txt").exists()
    world.line.tick()


def test_one_repository_has_several_addresses():
    same = ["git@example.com:team/shop.git", "https://example.com/team/shop", "ssh://git@example.com/team/shop.git/"]
    others = ["https://example.com/team/shop2", "https://example.com:8443/team/shop", "/team/shop"]
    assert len(set(map(_normalised, same))) == 1 and len(set(map(_normalised, same + others))) == 4


def test_two_vaults_share_a_repository(world, model):
    ignored = shutil.ignore_patterns(".shiftline")
    with closing((other := at(world, shutil.copytree(world.vault, world.folder / "other", ignore=ignored))).line):
        first = world.build(put("web/a.txt", "a\n"), SUBMIT)
        second = other.build(put("api/b.txt", "b\n"), SUBMIT)
        assert [one.merge.evidence.branch for one in (first, second)] == ["shiftline/T-1", "shiftline/2/T-1"]
        assert other.cli("take", "T-1", "--json")["branch"] == "shiftline/2/T-1"

        # The name comes to hold the other vault's work, as when it is free by the time that vault pushes.
        git(world.product, "branch", "--force", "shiftline/T-1", "shiftline/2/T-1")
        other.settle(second.id)
        world.line.tick()
        assert [one.id for one in world.line.inbox()] == [first.id]
        assert world.settle(first.id).outcome == "done"
    assert git(world.product, "ls-files", "web", "api").split() == ["api/b.txt", "web/a.txt"]


@pytest.mark.parametrize("later_work", ["on its branch", "merged", "never pushed"])
def test_a_restored_vault_gives_no_id_of_later_work(world, monkeypatch, later_work):
    world.line.backup(world.folder / "saved")
    later = world.build()
    if later_work == "merged":
        world.settle(later.id)
    if later_work != "on its branch":
        git(world.product, "branch", "-D", "shiftline/T-1")
    if later_work != "never pushed":
        monkeypatch.setenv("XDG_STATE_HOME", str(world.folder / "new machine"))
    with closing(Line.from_backup(world.folder / "saved", world.folder / "restored")) as line:
        assert line.add("New").id == "T-2"


@pytest.mark.parametrize("state", ["missing", "older"])
def test_a_vault_without_its_state_recovers_what_was_pushed_and_rebuilds_the_rest(world, monkeypatch, state):
    if state == "older":
        world.line._trees().mirror.fetch_base()
        shutil.copytree(state_home(), world.folder / "new machine/shiftline")
    pushed, unpushed = world.build(), world.build()
    git(world.product, "branch", "-D", "shiftline/T-2")
    git(world.product, "gc", "-q", "--prune=now")
    world.line.merges.viewed(unpushed)
    monkeypatch.setenv("XDG_STATE_HOME", str(world.folder / "new machine"))
    commit(world.product, {"later.txt": "later\n"})

    assert "+made" in world.view("show", pushed.id)
    assert "withdrawn" in world.view("show", unpushed.id)
    assert "is void" in world.cli("approve", unpushed.id, code=1)
    assert world.settle(pushed.id).outcome == "done"
    world.line.tick()
    [rebuilt] = world.line.inbox()
    assert rebuilt.ticket == "T-2" and "+made" in world.line.diff(rebuilt)


def test_a_request_is_void_once_the_base_is_another_branch(world):
    git(world.product, "switch", "-qc", "staging")
    commit(world.product, {"unreleased.txt": "not yet\n"})
    world.configure(product={"base": "staging"})
    request = world.build()
    world.configure(product={"base": "main"})
    assert "is void" in world.cli("approve", request.id, code=1)

    with world.running():
        [again] = until(world.line.inbox)
        assert again.merge.evidence.into == "main"
        assert git(world.product, "diff", "--name-only", "main", again.asks.commit) == "T-1.txt"
        world.configure(product={"base": "staging"})
        until(lambda: [one for one in world.line.inbox() if one.merge.evidence.into == "staging"])
    assert world.line.request(again.id).outcome == "void" and not world.events(Merged)
