"""Runs without a ticket, and tools as values."""

import json
from dataclasses import replace

import pytest

from runs import checkout, finish, new_run, run_alone
from shiftline.agents.catalog import TOOLS
from shiftline.agents.tools.base import Tool
from shiftline.demo.server import call
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.journal.events import OPERATOR, Posted
from shiftline.models.budget import BudgetReached, budget_state
from shiftline.sandbox.hooks import ToolUse
from world import SUBMIT, put, run

SCHEMA = json.loads('{"type": "object", "properties": {"id": {"type": "integer", "minimum": 1}}}')


def test_an_agent_with_files_and_a_shell_hands_off_without_a_ticket_and_the_day_pays(world, model):
    world.line.journal.append(Posted(ticket="T-9", sender=OPERATOR, text="Meant for another agent."))
    steps = [put("sum.sh", ". ./calc.sh; add 20 22 >out"), run("sh sum.sh"), call("read", path="out")]
    assert run_alone(world, *steps, SUBMIT) == "Did it."
    assert model.results() == ["Wrote sum.sh.", "[exit 0]", "1\t42"]
    assert "another agent" not in json.dumps(model.asked[-1].body)
    spent = budget_state(world.line.journal, world.line.config(), "day").spent
    assert spent.calls == 4 and spent.usd > 0


def test_a_run_that_the_days_budget_stopped_is_resumed_where_it_was(world, model):
    model.developer = [call("plan", items=["Look"]), SUBMIT]
    world.configure(budget={"day_usd": 0})
    with pytest.raises(BudgetReached, match="today's budget"):
        finish(new_run(world, ["plan"]))
    assert model.asked == []
    world.configure(budget={"day_usd": 1})
    assert finish(new_run(world, ["plan"])) == finish(new_run(world, ["plan"])) == "Did it."
    assert len(model.asked) == 2


@pytest.mark.parametrize(("read_only", "made", "told"), [(True, 2, "Issue 7"), (False, 1, "may or may not")])
def test_a_tool_with_a_schema_from_outside_is_called_again_after_a_crash_only_if_it_reads(
    world, model, read_only, made, told
):
    calls = []

    def get_issue(given):
        calls.append(given)
        if len(calls) == 1:
            raise Interrupted("the engine was stopped")
        return f"Issue {given['id']}"

    tool = Tool("get_issue", "Read an issue.", SCHEMA, get_issue, read_only)
    model.developer = [call("get_issue", id=7), SUBMIT]
    with pytest.raises(Interrupted):
        finish(new_run(world, []), tool)
    finish(new_run(world, []), tool)
    assert model.asked[0].body["tools"][1]["function"]["parameters"] == SCHEMA
    assert calls == [{"id": 7}] * made and told in model.results()[0]


def test_hooks_guard_a_run_that_has_no_tree(world, model):
    world.hook("exit 2")
    tool = Tool("peek", "Peek.", SCHEMA, lambda given: "Seen.", hook_inputs=lambda given: [ToolUse("Read", given)])
    model.developer = [call("peek", id=1), SUBMIT]
    finish(new_run(world, []), tool)
    assert model.results()[0].startswith("Blocked by the operator's hook")


@pytest.mark.parametrize(("name", "lacks"), [("read", "has no checkout"), ("post", "needs a ticket")])
def test_a_tool_that_the_run_cannot_serve_is_reported_before_any_call(world, model, name, lacks):
    with pytest.raises(ShiftlineError, match=lacks):
        finish(new_run(world, [name]))
    assert model.asked == []


def test_each_tool_is_listed_under_the_name_that_models_call(world):
    with checkout(world) as tree:
        on_a_ticket = replace(new_run(world, tree=tree), ticket="T-1")
        assert [make(on_a_ticket).name for make in TOOLS.values()] == list(TOOLS)
