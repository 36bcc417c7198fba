from shiftline.merging import base_health as base
from world import SUBMIT, WRITE, commit, put, run

RED = {"tests/test_red.sh": "echo broken on main; exit 1\n"}


def test_a_red_base_holds_every_build_behind_one_request_and_costs_nothing(world, model):
    commit(world.product, RED)
    world.line.add("Other", lane="ready")
    request = world.build()
    world.line.tick()
    assert [one.id for one in world.line.inbox()] == [request.id]
    assert "broken on main" in request.asks.detail
    assert (model.asked, world.lane("T-2")) == ([], "ready")
    assert world.why("T-2") == "on main itself, check `tests` failed (R-1)"
    commit(world.product, {"tests/test_red.sh": "true\n"})
    world.line.tick()
    assert [one.asks.kind for one in world.line.inbox()] == ["merge", "merge"]


def test_the_repair_ticket_is_built_on_the_red_base_and_its_merge_frees_the_rest(world, model):
    commit(world.product, {"calc.sh": "add() { echo 0; }\n"})
    assert "Added T-2 to repair main" in world.line.answer(world.build().id, "It is in calc.sh.")
    model.developer = [put("calc.sh", "add() { echo $(($1 + $2)); }\n"), SUBMIT]
    world.line.tick()
    (repair,) = world.line.inbox()
    assert (repair.ticket, repair.asks.flags, world.lane("T-1")) == ("T-2", ["untested"], "ready")
    assert all(text in model.asked[0].goal for text in ("2 + 3 is not 5", "It is in calc.sh."))
    world.approve(repair.id)
    model.developer = [WRITE, SUBMIT]
    world.line.tick()
    assert world.lane("T-1") == "review"


def test_work_that_met_a_base_gone_red_is_checked_on_the_mended_one_without_a_developer(world, model, monkeypatch):
    outside = world.folder / "expired"
    world.configure(boundary={"sandbox": "none"}, checks={"dated": f"test -f renewed || ! test -f {outside}"})
    monkeypatch.setattr("shiftline.pipeline.stages.check.RECENT_SECONDS", 0)
    assert world.build(WRITE, run(f"touch {outside}"), SUBMIT).asks.title.startswith("On main itself")
    mended = commit(world.product, {"renewed": ""})
    world.line.tick()
    assert world.line.inbox()[0].merge.evidence.base == mended
    assert [one.agent for one in world.line.runs()] == ["developer", "tester", "reviewer"]
    assert base.red_base(world.line.journal) is None


def test_an_approval_outlasts_a_red_base_and_the_cause_is_shown_first(world, model):
    first, second = world.build(), world.build()
    commit(world.product, RED)
    assert "The approval stands" in world.cli("approve", first.id, code=1)
    assert [request.id for request in world.line.inbox()] == ["R-3", second.id]
    assert world.line.freed_by(world.line.inbox()) == {"R-3": 2, second.id: 1}
    assert "main is red" in world.view("status") and "lands once main is green" in world.why()
    world.line.tick()
    assert world.line.request(first.id).state == "decided"
    commit(world.product, {"tests/test_red.sh": "true\n"})
    world.line.tick()
    assert (world.lane(), world.line.inbox(), world.line.status().red_base) == ("done", [second], None)


def test_an_approval_outlasts_a_base_on_which_set_up_fails(world):
    commit(world.product, {"build.sh": "true\n"})
    world.configure(product={"setup": "sh build.sh"})
    request = world.build()
    commit(world.product, {"build.sh": "false\n"})
    assert "check `set-up` failed. The approval stands" in world.settle(request.id).result
    commit(world.product, {"build.sh": "true # mended\n"})
    world.line.tick()
    assert (world.lane(), world.line.inbox()) == ("done", [])


def test_a_change_for_which_the_new_base_needs_a_download_goes_back_and_is_not_stuck(world):
    commit(world.product, {"build.sh": "true\n"})
    world.configure(product={"setup": "sh build.sh"})
    request = world.build(put("calc.sh", "add() { echo 5; } # new\n"), SUBMIT)
    commit(world.product, {"build.sh": "if grep -q new calc.sh; then echo Could not resolve host; false; fi\n"})
    assert "check `set-up` failed" in world.settle(request.id).result and world.lane() == "ready"
