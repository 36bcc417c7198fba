import pytest

from shiftline.errors import ShiftlineError
from shiftline.journal.events import EngineStarted
from shiftline.line import Line
from shiftline.requests.types import type_of
from shiftline.watchers import vault_remote as sync
from world import commit, git, until, write

TICKET = "---\nid: T-1\ntitle: Make it\nlane: ready\n---\nFrom the laptop.\n"


@pytest.fixture
def laptop(world):
    git(world.folder, "init", "-q", "--bare", "-b", "main", "notes.git")
    git(world.vault, "remote", "add", "origin", "../notes.git")
    world.configure(vault={"remote": "origin"})
    git(world.vault, "commit", "-qam", "Use a remote")
    world.line.tick()
    git(world.folder, "clone", "-q", "notes.git", "laptop")
    return world.folder / "laptop"


def push(laptop, files):
    commit(laptop, files)
    git(laptop, "push", "-q")


def shared(world, laptop):
    """T-1, in the backlog on both sides."""
    push(laptop, {"tickets/T-1.md": TICKET.replace("ready", "backlog")})
    world.line.tick()
    return (laptop / "tickets/T-1.md").read_text()


def test_the_line_pulls_before_a_wake_up_and_pushes_after_it_and_leaves_other_files_alone(world, laptop):
    write(world.vault, {".env": "A=1", "staged.md": "mine"})
    git(world.vault, "add", "staged.md")
    push(laptop, {"tickets/T-1.md": TICKET})
    world.line.tick()
    git(laptop, "pull", "-q")
    assert "lane: review" in (laptop / "tickets/T-1.md").read_text()
    assert git(world.vault, "status", "--porcelain") == "A  staged.md\n?? .env"


def test_a_running_line_finds_a_pushed_ticket_on_its_schedule(world, laptop):
    world.configure(clock={"schedule": "* * * * * *"})
    with world.running():
        push(laptop, {"tickets/T-1.md": TICKET})
        until(lambda: "lane: review" in git(world.folder / "notes.git", "grep", "-h", "", "main"))


def test_changes_to_neighbouring_fields_merge_without_a_request(world, laptop):
    before = shared(world, laptop)
    world.line.move("T-1", "dropped")
    push(laptop, {"tickets/T-1.md": before.replace("Make it", "Make it well").replace("laptop", "train")})
    world.line.tick()
    assert (world.vault / "tickets/T-1.md").read_text() == (
        "---\nid: T-1\ntitle: Make it well\nlane: dropped\n---\nFrom the train.\n"
    )
    assert world.line.inbox() == []


@pytest.mark.parametrize("settled_by", ["approving", "rejecting", "deleting the copy"])
def test_a_conflict_keeps_both_versions_and_makes_one_request(world, laptop, settled_by):
    before = shared(world, laptop).replace("backlog", "ready")
    write(world.vault, {"tickets/T-1.md": before.replace("the laptop", "the server")})
    push(laptop, {"tickets/T-1.md": before.replace("the laptop", "the train")})
    for _ in range(3):
        world.line.tick()
    (request,) = world.line.inbox()
    copy = type_of(request).copies[0].copy_path
    git(laptop, "pull", "-q")
    assert "the server" in (laptop / "tickets/T-1.md").read_text()
    assert "the train" in (laptop / copy).read_text()
    assert "+From the train." in request.asks.detail
    assert (world.why(), world.model.asked) == ("its note has two versions (R-1)", [])
    if settled_by == "deleting the copy":
        (world.vault / copy).unlink()
    else:
        world.approve("R-1") if settled_by == "approving" else world.reject("R-1", "Keep.")
    world.line.tick()
    assert ("the train" if settled_by == "approving" else "the server") in world.model.asked[0].goal
    assert [one.asks.kind for one in world.line.inbox()] == ["merge"]


def test_two_tickets_added_under_one_id_are_both_kept_and_one_key_renumbers(world, laptop):
    world.line.add("From the server", lane="ready")
    push(laptop, {"tickets/T-1.md": TICKET})
    world.line.tick()
    assert ([card.id for card in world.line.tickets()], world.model.asked) == (["T-1", "T-1"], [])
    world.approve(world.line.inbox()[0].id)
    assert [(card.id, card.title) for card in world.line.tickets()] == [("T-1", "From the server"), ("T-2", "Make it")]


def test_a_note_deleted_on_one_side_and_edited_on_the_other_is_kept(world, laptop):
    shared(world, laptop)
    world.edit("T-1", "laptop", "server")
    git(laptop, "rm", "-q", "tickets/T-1.md")
    git(laptop, "commit", "-qm", "Remove")
    git(laptop, "push", "-q")
    world.line.tick()
    assert "server" in world.line.ticket("T-1").note.body


def test_an_approval_is_checked_against_an_edit_that_was_pushed_meanwhile(world, laptop):
    world.build(body="As it was.")
    git(laptop, "pull", "-q")
    push(laptop, {"tickets/T-1.md": (laptop / "tickets/T-1.md").read_text().replace("As it was", "Otherwise")})
    with pytest.raises(ShiftlineError, match="ticket was edited"):
        world.approve("R-1")


def test_a_second_clone_starts_no_engine_unless_it_takes_over(world, laptop):
    other = Line(laptop)
    other.add("Written on the laptop", lane="ready")
    assert "engine is at " in world.cli("tick", cwd=laptop, code=1)
    assert str(world.vault) in world.cli("run", "--detach", cwd=laptop, code=1)
    assert world.model.asked == []
    other.tick(take_over=True)
    assert other.card("T-1").lane == "review"
    with pytest.raises(ShiftlineError, match=str(laptop)):
        world.line.tick()


def test_with_the_remote_down_the_engines_own_clone_works_on_and_no_other_starts(world, laptop):
    world.configure(clock={"stalled_minutes": 1e-9})
    (world.folder / "notes.git").rename(world.folder / "away.git")
    with pytest.raises(ShiftlineError, match="first start must reach it"):
        Line(laptop).tick()
    world.build()
    assert sorted(one.asks.title for one in world.line.inbox()) == ["Make it", "The vault cannot be pulled or pushed."]
    (world.folder / "away.git").rename(world.folder / "notes.git")
    world.line.tick()
    assert [one.asks.kind for one in world.line.inbox()] == ["merge"]
    assert "lane: review" in git(world.folder / "notes.git", "show", "main:tickets/T-1.md")


def test_a_busy_line_still_pulls_before_it_merges(world, laptop):
    world.build()
    git(laptop, "pull", "-q")
    arrived, release = world.model.hold("developer")
    world.line.add("Keep the line busy", lane="ready")
    with world.running():
        assert arrived.wait(60)
        git(laptop, "pull", "-q")
        push(laptop, {"tickets/T-1.md": (laptop / "tickets/T-1.md").read_text().replace("review", "dropped")})
        with pytest.raises(ShiftlineError, match="moved to dropped"):
            world.line.approve("R-1")
        release.set()
    assert not (world.product / "T-1.txt").exists()


def test_a_line_added_on_the_laptop_merges_with_the_planners_spec(world, laptop):
    before = shared(world, laptop)
    write(world.vault, {"tickets/T-1.md": before + "\n## Spec\nDo it.\n"})
    push(laptop, {"tickets/T-1.md": before + "And this.\n"})
    world.line.tick()
    assert world.line.ticket("T-1").note.body == "From the laptop.\nAnd this.\n\n## Spec\nDo it."
    assert world.line.inbox() == []


def test_a_conflict_holds_the_merge_and_taking_the_other_version_takes_only_what_differed(world, laptop):
    before = shared(world, laptop)
    world.line.move("T-1", "ready")
    world.configure(vault={"remote": None})
    world.edit("T-1", "Make it", "Make it here")
    world.line.tick()
    world.configure(vault={"remote": "origin"})
    push(laptop, {"tickets/T-1.md": before.replace("Make it", "Make it there")})
    with pytest.raises(ShiftlineError, match="Settle R-2 first"):
        world.approve("R-1")
    world.edit("T-1", "lane: review", "lane: review\npriority: low")
    world.approve("R-2")
    card = world.line.card("T-1")
    assert (card.title, card.lane, card.priority) == ("Make it there", "review", "low")


def test_a_remote_that_hangs_does_not_hold_up_the_work(world, laptop, monkeypatch):
    monkeypatch.setattr(sync, "PATIENCE_SECONDS", 0.2)
    gate = world.folder / "answer"
    world.configure(clock={"schedule": "* * * * * *"})
    with world.running():
        until(lambda: world.events(EngineStarted))
        git(
            world.vault,
            "config",
            "remote.origin.uploadpack",
            f"until test -e {gate}; do sleep 0.1; done; git-upload-pack",
        )
        world.line.add("Make it", lane="ready")
        until(lambda: world.lane() == "review")
        gate.touch()
        until(lambda: "lane: review" in git(world.folder / "notes.git", "grep", "-h", "", "main"))
