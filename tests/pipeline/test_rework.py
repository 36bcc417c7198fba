from shiftline.demo.server import call
from shiftline.journal.results.develop import Work
from world import PASS, SUBMIT, WRITE, commit, put, run, ticket_of


def block(asked, tag):
    return asked.goal.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def test_what_remains_and_every_caveat_survive_rework_until_they_are_replaced(world):
    first = call("submit_work", summary="Adds the file. It is not translated.", remaining="The second page.")
    breaks = [put("calc.sh", "add() { echo 0; }\n"), WRITE, first]
    fixes = [run("git checkout shiftline-base -- calc.sh"), call("submit_work", summary="Restores add.")]
    others = world.model.developer

    def for_the_first(replies):
        world.model.developer = lambda asked: (replies if ticket_of(asked) == "T-1" else others)(asked)

    for_the_first(lambda asked: fixes if "<sent_back>" in asked.goal else breaks)
    world.build()
    request = world.line.request("R-1")
    reworked = [asked for asked in world.model.to("developer") if ticket_of(asked) == "T-1"][-1]
    assert "The second page." in block(reworked, "remaining")
    assert request.merge.evidence.result(Work).remaining == "The second page."
    assert (
        request.merge.evidence.result(Work).summary
        == "Adds the file. It is not translated.\nAfter rework: Restores add."
    )
    assert world.lane("T-2") == "review"

    for_the_first(lambda asked: [put("footer", ""), call("submit_work", summary="More.", remaining="The third page.")])
    world.settle(request.id, "rejected", "Do more.")
    world.line.tick()
    assert world.lane("T-2") == "dropped" and "The third page." in world.line.ticket("T-3").note.body
    assert [request.ticket for request in world.line.inbox()] == ["T-1", "T-3"]

    whole = call("submit_work", summary="Adds both pages.", remaining="none", replaces_summary=True)
    for_the_first(lambda asked: [put("second", ""), whole])
    world.settle(world.line.inbox()[0].id, "rejected", "Do it all.")
    world.line.tick()
    (request,) = world.line.inbox()
    work = request.merge.evidence.result(Work)
    assert (work.summary, work.remaining, world.lane("T-3")) == ("Adds both pages.", "", "dropped")


def test_what_remains_survives_a_refused_hand_off(world):
    world.model.planner = [call("ask", question="What is the rest?")]
    world.build(call("submit_work", summary="Part.", remaining="The rest."), WRITE, SUBMIT)
    assert world.line.request("R-1").merge.evidence.result(Work).remaining == "The rest."


def test_rework_starts_with_the_diff_the_git_state_and_earlier_findings(world):
    finding = {"path": "T-1.txt", "line": 1, "text": "It has no full stop."}
    world.model.reviewer = [call("submit_review", verdict="pass", findings=[finding])]
    request = world.build(WRITE, put("README.md", "Ours.\n"), SUBMIT)
    base = commit(world.product, {"other": "theirs\n", "README.md": "Theirs.\n"}, "Add the other file")
    world.model.developer = [put("README.md", "Both.\n"), SUBMIT]
    world.model.reviewer = [PASS]
    world.settle(request.id, "rejected", "Again.")
    world.line.tick()
    developer = world.model.to("developer")[-1]
    state = block(developer, "earlier_work")
    assert base[:7] in state and "Add the other file" in state
    assert "must resolve first, in: README.md" in state
    assert "+made" in block(developer, "current_diff") and "+theirs" not in block(developer, "current_diff")
    assert "It has no full stop." in block(developer, "earlier_findings")
    assert "It has no full stop." in block(world.model.to("reviewer")[-1], "earlier_findings")


def test_the_reviewer_gets_an_answer_with_its_question(world):
    request = world.build(call("ask", question="Which format?\n(a) CSV, or (b) JSON."), WRITE, SUBMIT)
    world.settle(request.id, "answered", "Yes, go with (a)")
    world.line.tick()
    told = block(world.model.to("reviewer")[0], "operator")
    assert "(a) CSV, or (b) JSON." in told and "Yes, go with (a)" in told
