import json

from shiftline.demo.server import call
from world import SUBMIT, WRITE, write

SKILL = "---\nname: release\ndescription: Use when making a file\n---\nSTEP ONE. See references/more.md.\n"


def test_headers_are_in_context_bodies_come_on_demand_and_each_has_its_record(world):
    write(world.vault, {"skills/release/SKILL.md": SKILL, "skills/release/references/more.md": "STEP TWO"})
    loads = [call("skill", name="release"), call("skill", name="release", file="references/more.md")]
    request = world.build(*loads, call("skill", name="release", file="../../shiftline.toml"), WRITE, SUBMIT)
    first = json.dumps(world.model.asked[0].body)
    assert "release: Use when making a file" in first and "STEP ONE" not in first
    body, reference, outside, _ = world.model.results()
    assert "STEP ONE" in body and "STEP TWO" in reference and "outside" in outside
    world.reject(request.id, "Again.")
    world.model.developer = [loads[0], call("write", path="T-1.txt", content="better\n"), SUBMIT]
    world.line.tick()
    world.approve(world.line.inbox()[0].id)
    assert [(skill["merged"], skill["rejected"]) for skill in world.cli("skills", "--json")] == [(1, 1)]
    text = world.line.memory.brief("planner", world.line.ticket("T-1")).text
    assert "## Procedures that worked\n- [skills/release/SKILL.md] release (merged 1, rejected 1)" in text


def test_a_skill_that_cannot_be_read_is_reported_and_not_offered(world):
    write(world.vault, {"skills/open/SKILL.md": "---\ndescription: [BROKEN\n---\n", "skills/mute/SKILL.md": "BROKEN"})
    assert "There is no skill `open`" in world.try_tools(call("skill", name="open"))[0]
    first = world.model.asked[0].body
    assert "BROKEN" not in json.dumps(first) and "skill" not in [tool["function"]["name"] for tool in first["tools"]]
    assert "skills/open/SKILL.md, line 2" in "".join(
        result.text for result in world.line.doctor() if result.state == "failed"
    )


def test_an_agents_note_can_narrow_its_skills(world):
    write(world.vault, {"skills/release/SKILL.md": SKILL, "skills/other/SKILL.md": SKILL.replace("release", "other")})
    path = world.vault / "agents/developer.md"
    path.write_text(path.read_text().replace("\nmodel:", "\nskills: [other]\nmodel:"))
    assert "There is no skill `release`" in world.try_tools(call("skill", name="release"))[0]
    assert "<skills>\nother: Use when making a file\n</skills>" in world.model.asked[0].messages[0]["content"]


def test_a_draft_is_offered_to_nobody_until_the_operator_adopts_it(world):
    draft = call("propose_skill", name="quick-fix", description="Use for DRAFTED things", body="Do this.")
    again = call("propose_skill", name="quick-fix", description="Other", body="Do that.")
    world.build(draft, again, WRITE, SUBMIT)
    assert "DRAFTED" not in json.dumps(world.model.to("reviewer")[0].body)
    assert "DRAFTED" not in world.line.memory.brief("planner", world.line.ticket("T-1")).text
    assert world.said().count("drafted a skill") == 1 and "Do this." in world.cli("skills", "quick-fix")
    world.cli("skills", "quick-fix", "--adopt")
    world.build(call("ask", question="Enough?"))
    assert "quick-fix: Use for DRAFTED things" in world.model.asked[-1].messages[0]["content"]
