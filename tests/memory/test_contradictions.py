import json

import pytest

from shiftline.demo.server import call
from shiftline.errors import ShiftlineError
from shiftline.requests.types import type_of
from world import git, spec, write

ACCEPTED = "---\ntitle: Grades are stored as integers\nstatus: accepted\n---\nWe store each grade as an integer.\n"
NOTES = "---\nclaims: {D-3.status: open}\n---\nHow grades are stored is UNDECIDED, so keep them as text.\n"


def sent(world):
    return json.dumps([asked.body for asked in world.model.asked])


def contradictions(world):
    return [request for request in world.line.inbox() if request.asks.kind == "contradiction"]


def claim(value, text="The upload limit."):
    return f"---\nclaims:\n  upload.limit: {value}\n---\n{text}\n"


def brief(world):
    name = (world.line.tickets() or [world.line.add("Change the upload limit", lane="backlog")])[0].id
    return world.line.memory.brief("planner", world.line.ticket(name)).text


@pytest.mark.parametrize(
    "place", ["drafts/notes.md", "episodes/2026-run.md", "Notes/notes.md", "skills/notes/SKILL.md"]
)
def test_when_notes_say_open_and_the_log_says_accepted_no_model_request_carries_the_notes(world, place):
    header = "---\nagent: planner\ndescription: UNDECIDED grades\n"
    write(world.vault, {"decisions/D-3.md": ACCEPTED, place: NOTES.replace("---\n", header, 1)})
    world.model.planner = [call("skill", name="notes"), spec()]
    world.line.add("Store grades", body=f"As in [[{place}]].", decision="D-3")
    world.line.tick()
    assert {asked.agent for asked in world.model.asked} == {"planner", "developer", "tester", "reviewer"}
    assert "UNDECIDED" not in sent(world) and "status = open" not in sent(world) and "status: open" not in sent(world)
    assert "[decisions/D-3.md] D-3.status = accepted" in world.model.to("planner")[0].goal
    (request,) = contradictions(world)
    assert [(side.path, side.says) for side in type_of(request).dispute.sides] == [
        ("decisions/D-3.md", "accepted"),
        (place, "open"),
    ]


def test_the_same_notes_do_reach_the_planner_while_the_log_agrees(world):
    write(world.vault, {"decisions/D-3.md": ACCEPTED.replace("accepted", "Proposed"), "drafts/notes.md": NOTES})
    world.line.add("Store grades")
    world.line.tick()
    assert "UNDECIDED" in sent(world) and not contradictions(world)


def test_an_agents_own_losing_claim_is_corrected_at_once_and_never_comes_back(world):
    write(world.vault, {"decisions/D-3.md": ACCEPTED})
    claims = call("propose_fact", subject="D-3.status", value="open", note="UNDECIDED, as I recall.")
    world.model.planner = [claims, call("remember", text="Grades are UNDECIDED."), spec()]
    world.line.add("Store grades")
    world.line.tick()
    assert "decisions/D-3.md ranks higher, and says D-3.status = accepted" in world.model.results("planner")[0]
    assert "UNDECIDED" not in brief(world) and "= open" not in brief(world)
    assert sorted(request.asks.kind for request in world.line.inbox()) == ["contradiction", "merge"]
    world.approve(contradictions(world)[0].id)
    assert world.line.memory.facts()[0].source.state == "retracted" and "UNDECIDED" not in brief(world)


def test_prose_that_misstates_a_decisions_status_is_left_out_with_no_claim_to_go_by(world):
    write(world.vault, {"decisions/D-3.md": ACCEPTED, "drafts/a.md": "The upload limit waits, as D-3 is still open."})
    assert "still open" not in brief(world)


RANKED = ["law/a.md", "decisions/a.md", "architecture/a.md", "rules/a.md", "facts/a.md", "drafts/a.md", "episodes/a.md"]


def test_each_source_outranks_all_that_follow(world):
    write(world.vault, {path: claim(f"size{n}", f"The upload limit, word{n}.") for n, path in enumerate(RANKED)})
    for number, path in enumerate(RANKED[:-1]):
        text = brief(world)
        assert f"[{path}] upload.limit = size{number}" in text
        assert not any(f"size{lower}" in text or f"word{lower}" in text for lower in range(number + 1, len(RANKED)))
        (world.vault / path).unlink()


def test_between_equals_neither_is_asserted_until_the_operator_names_one(world):
    write(world.vault, {"rules/new.md": claim("50MB"), "rules/old.md": claim("10MB") + "Keep this line.\r\n"})
    world.line.tick()
    assert "upload.limit is disputed" in brief(world) and "0MB" not in brief(world)
    assert "keeps the side whose letter you give" in world.cli("approve", "R-1", code=1)
    with pytest.raises(ShiftlineError, match="letter or the path"):
        world.line.answer("R-1", "whichever")
    assert "rules/new.md stands" in world.line.answer("R-1", "50mb")
    world.line.tick()
    assert "50MB" in brief(world) and "10MB" not in brief(world) and world.line.inbox() == []
    assert git(world.vault, "show", "--format=", "--unified=0").splitlines()[-1] == "+overruled: [upload.limit]"


def test_one_contradiction_is_one_request_which_stays_dismissed_and_ends_with_its_cause(world):
    write(world.vault, {"law/a.md": claim("1"), "drafts/a.md": claim("2")})
    for _ in range(3):
        assert not world.line.tick()
    world.reject("R-1", "Later.")
    world.line.tick()
    assert world.line.inbox() == [] and "= 2" not in brief(world)
    write(world.vault, {"drafts/a.md": claim("3")})
    world.line.tick()
    assert [request.id for request in world.line.inbox()] == ["R-2"]
    write(world.vault, {"drafts/a.md": claim("1")})
    world.line.tick()
    assert world.line.inbox() == [] and world.model.asked == []


def test_a_settlement_is_not_written_over_notes_that_have_changed(world):
    write(world.vault, {"law/a.md": claim("1"), "drafts/a.md": claim("2")})
    world.line.tick()
    write(world.vault, {"law/a.md": claim("2")})
    with pytest.raises(ShiftlineError, match="have changed"):
        world.approve("R-1")
    assert (world.vault / "drafts/a.md").read_text() == claim("2")


@pytest.mark.parametrize(
    "typed",
    [
        "claims: {upload.limit: 2}",
        'claims:\n  - "upload.limit: 2"',
        "claims:\n  upload:\n    limit: '2'",
        "Claims: {Upload.Limit: 2}",
    ],
)
def test_claims_are_read_as_people_type_them(world, typed):
    write(world.vault, {"law/a.md": claim("1"), "drafts/a.md": f"\ufeff--- \n{typed}\n---\n".replace("\n", "\r\n")})
    assert [found.losing_paths for found in world.line.memory.contradictions()] == [["drafts/a.md"]]


def test_a_vault_whose_memory_cannot_be_written_still_does_its_tickets(world):
    write(world.vault, {"episodes": "a file, where a folder should be"})
    assert world.build().asks.kind == "merge"
    assert world.said().count("memory was not kept up") == 1
