import pytest

from shiftline.demo.server import call
from shiftline.errors import ShiftlineError
from shiftline.memory.decisions import DecisionNotes
from shiftline.memory.sources import Source, read_source
from world import SUBMIT, WRITE, git, write


def decide(world, name, status, parent=""):
    write(world.vault, {f"decisions/{name}.md": f"---\ntitle: About {name}\nstatus: {status}\nparent: {parent}\n---\n"})


@pytest.mark.parametrize(
    ("status", "said"), [("Proposed", "open"), ("rejected", "rejected"), ("superseded by D-9", "superseded")]
)
def test_a_ticket_does_not_run_under_a_decision_that_does_not_hold_however_high_up(world, status, said):
    decide(world, "D-1", status)
    decide(world, "D-2", "accepted", "D-1")
    world.line.add("Make it", decision="D-2")
    assert not world.line.tick() and world.model.asked == []
    assert world.why() == f"its decision D-2 is under D-1, which is {said}"
    decide(world, "D-1", "accepted")
    world.line.tick()
    assert world.lane() == "review" and "D-1 is now accepted" in world.said()


def test_a_ticket_whose_decision_does_not_exist_is_not_started(world):
    decide(world, "D-3", "open")
    world.line.add("Make it", decision="D-33")
    assert not world.line.tick() and world.why().startswith("its decision D-33 does not exist")


def test_a_decision_with_no_status_blocks_nothing_and_an_unreadable_one_is_not_a_yes(world):
    write(world.vault, {"decisions/D-1.md": "# No status\n", "decisions/D-2.md": "---\nstatus: accepted\n"})
    world.line.add("Make it", decision="D-1", lane="ready")
    world.line.add("Make it", decision="D-2", lane="ready")
    world.line.tick()
    assert world.lane() == "review" and "cannot be read (decisions/D-2.md, line 1" in world.why("T-2")


def test_an_accepted_decision_supersedes_the_one_that_it_names(world):
    decide(world, "D-1", "accepted")
    write(world.vault, {"decisions/0002-newer.md": "---\nsupersedes: D-1\n---\n# Newer\n\n## Status\n\nAccepted\n"})
    world.line.add("Make it", decision="[[D-1]]")
    assert world.why() == "its decision D-1 is superseded"


def test_a_ticket_shows_its_chain_and_a_decision_its_tickets_and_their_cost(world):
    decide(world, "D-1", "accepted")
    decide(world, "D-2", "accepted", "D-1")
    request = world.build(decision="D-2")
    world.line.add("Later", lane="backlog", decision="D-1")
    assert [decision["id"] for decision in world.view("show", "T-1", "--json")["chain"]] == ["D-2", "D-1"]
    assert request.merge.evidence.why == "D-2 About D-2\nD-1 About D-1"
    root, leaf = world.view("decisions", "--json")
    assert ([ticket["id"] for ticket in root["tickets"]], leaf["parent"]) == (["T-1", "T-2"], "D-1")
    assert root["spend_usd"] == leaf["spend_usd"] == world.line.spend(ticket="T-1").usd > 0
    assert "Later" in world.view("decisions", "d1")


def test_a_change_of_status_flags_the_work_beneath_once_and_stops_its_merge(world):
    decide(world, "D-1", "accepted")
    merge = world.build(decision="D-1")
    before = git(world.product, "rev-parse", "main")
    decide(world, "D-1", "rejected")
    assert "cannot be merged while its decision D-1 is rejected" in world.line.request(merge.id).result
    with pytest.raises(ShiftlineError, match="its decision D-1 is rejected"):
        world.approve(merge.id)
    for _ in range(2):
        world.line.tick()
    _, flag = world.line.inbox()
    assert "D-1 is now rejected" in flag.asks.title and "T-1 (review)" in flag.asks.detail
    assert git(world.product, "rev-parse", "main") == before
    decide(world, "D-1", "accepted")
    world.line.tick()
    assert [request.id for request in world.line.inbox()] == [merge.id]
    assert "Merged" in world.approve(merge.id)


def test_a_run_stops_at_its_next_call_when_its_decision_is_reopened_and_resumes_when_it_holds(world):
    decide(world, "D-1", "accepted")
    world.model.developer = [call("read", path="README.md"), WRITE, SUBMIT]
    world.model.before = lambda asked: decide(world, "D-1", "open") if len(world.model.asked) == 1 else None
    world.line.add("Make it", lane="ready", decision="D-1")
    world.line.tick()
    assert len(world.model.asked) == 1 and world.why() == "its decision D-1 is open"
    decide(world, "D-1", "accepted")
    world.line.tick()
    assert world.lane() == "review" and len(world.model.to("developer")) == 3


def test_doctor_names_circles_missing_decisions_and_broken_probes(world):
    decide(world, "D-1", "accepted", "D-2")
    decide(world, "D-2", "accepted", "D-1")
    world.line.add("Make it", decision="D-7")
    world.configure(probes={"a": "echo 1", "b": "exit 4"})
    said = "\n".join(f"{result.state} {result.text}" for result in world.line.doctor())
    for text in (
        "go in a circle",
        "warning T-1 names the decision D-7",
        "ok a = 1",
        "failed b confirms nothing (exit 4)",
    ):
        assert text in said
    assert len(world.line.memory.decisions()) == 2


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("# CSV\n\n### Status\n\nRejected\n", "rejected"),
        ("# Status\nRejected\n", "rejected"),
        ("CSV\n===\n\nStatus\n------\n\nRejected\n", "rejected"),
        ("# CSV\n\n## Status: Rejected\n\nToo plain.\n", "rejected"),
        ("---\nstatus: never approved\n---\n", "never approved"),
        ("---\nstatus: awaiting approved budget\n---\n", "awaiting approved budget"),
        ("---\nstatus: accepted, superseded by D-2\n---\n", "superseded"),
        ("---\nstatus: ✅ Formally accepted (replaced D-2)\n---\n", "accepted"),
    ],
)
def test_a_status_is_read_however_it_is_written_and_an_unclear_one_is_not_a_yes(tmp_path, text, status):
    write(tmp_path, {"decisions/D-1.md": text})
    assert read_source(tmp_path, "decisions/D-1.md").state == status


@pytest.mark.parametrize(
    ("prose", "wrong"),
    [
        ("D-3 is still open, not accepted yet.", True),
        ("D-3 has not been decided.", True),
        ("ADR-0003 isn't approved.", True),
        ("Rounding is still undecided (D-3).", True),
        ("D-3 was rejected.", True),
        ("D-3 is accepted, and is not open.", False),
        ("Per D-3, open the draft report in a new tab.", False),
        ("While the term is open, round as D-3 says.", False),
    ],
)
def test_only_prose_that_states_another_status_counts_as_misstating_it(prose, wrong):
    decisions = DecisionNotes([Source("decisions/D-3.md", "decision", "Halves", id="D-3", state="accepted")])
    assert decisions.misstated_in(prose) == wrong


def test_a_decision_that_was_overruled_bars_its_work_and_is_not_briefed_as_holding(world):
    write(world.vault, {"decisions/D-1.md": "---\nstatus: accepted\noverruled: [keep.days]\n---\n"})
    decide(world, "D-2", "accepted", "D-1")
    world.line.add("Make it", decision="D-2")
    assert world.why() == "its decision D-2 is under D-1, which is marked `overruled`"
    assert "D-2 (does not hold for now" in world.line.memory.brief("planner", world.line.ticket("T-1")).text
