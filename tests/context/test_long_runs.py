"""Whole runs, against a provider that bills and refuses as the real ones do."""

import json
from contextlib import contextmanager
from itertools import pairwise

import pytest

from provider import Provider, serving
from runs import tool_results
from shiftline.config.models import Model
from shiftline.context.run_status import _aim
from shiftline.demo.server import Said, call
from shiftline.models.catalog import listing
from world import SUBMIT, WRITE, commit, put, run, write

STOP = call("ask", question="Enough?")
CLAUDE = "anthropic/claude-sonnet-5-5"
PRICE = {"input": 1, "output": 5, "cache_read": 0.1, "cache_write": 1.25}


def pages(world, count, tokens=1500):
    """Reads of files that are too many to be given whole."""
    commit(world.product, {f"pages/{n}.txt": f"page {n} ".ljust(4 * tokens, "x") for n in range(count)})
    world.configure(context={"whole_tokens": 0}, budget={"idle_turns": 100})
    return [call("read", path=f"pages/{n}.txt") for n in range(count)]


@contextmanager
def provided(world, replies, name="openai/gpt-4.1", window=1_000_000, **settings):
    replies = iter(replies)

    def script(bill):
        asks_for_summary = "about to be dropped" in bill.pieces[-1].text
        return Said(text="I have read some pages.") if asks_for_summary else next(replies)

    with serving(provider := Provider(script, window=window)) as address:
        world.configure(models={"default": {"name": name, "api_base": address, "price": PRICE, **settings}})
        yield provider


def sent(bill):
    return [(piece.role, piece.kind, piece.text, piece.id) for piece in bill.pieces]


def whole(bill):
    return "\n".join(piece.text for piece in bill.pieces)


@pytest.mark.parametrize("name", [CLAUDE, "openai/gpt-4.1", "openai/gpt-5.6"])
def test_a_long_run_only_appends_between_rare_compactions_and_stays_in_the_cache(world, name):
    reads = pages(world, 45)
    wide = Said([("read", {"path": "calc.sh", "start": n}) for n in range(1, 16)])
    with provided(world, [*reads[:9], wide, *reads[9:], call("fetch", result=3), STOP], name) as provider:
        world.build()
    bills, turns = provider.bills, world.line.context("T-1").turns
    rewrites = [n + 2 for n, (one, other) in enumerate(pairwise(bills)) if sent(other)[: len(sent(one))] != sent(one)]
    assert provider.refusals == [] and len(rewrites) == 2
    assert [turn.turn for turn in turns if turn.compactions] == [turn.turn for turn in turns if turn.miss] == rewrites
    for number, (earlier, later) in enumerate(pairwise(bills), 2):
        assert later.read > (earlier.tokens - 128 if number not in rewrites else bills[0].tokens - 500)
    assert bills[-1].texts("result")[0] == "[Dropped. fetch(result=3) returns it.]"
    assert bills[-1].texts("result")[-1] == bills[1].texts("result")[0]
    assert [turn.cached_tokens for turn in turns] == [bill.read for bill in bills]
    assert turns[rewrites[0] - 1].miss.block == ("reply 2" if name == CLAUDE else "result 3")
    assert ("prompt_cache_key" in bills[0].body) == (name != CLAUDE)


def test_runs_of_one_agent_share_their_prefix_and_gemini_gets_no_marks(world, model):
    with provided(world, [STOP, STOP], CLAUDE) as provider:
        world.build()
        world.build(title="Make another")
    assert provider.bills[1].tokens - provider.bills[1].read < 50
    assert world.line.context("T-2").turns[0].miss is None
    world.configure(models={"default": {"name": "openrouter/google/gemini-3.1-pro", "api_base": world.address}})
    world.build(STOP)
    assert "cache" not in json.dumps(model.asked[0].body)


def test_a_resumed_run_sends_the_bytes_of_one_that_was_never_put_aside(world):
    reads = pages(world, 22)
    with provided(world, [*reads, STOP, STOP], CLAUDE) as provider:
        world.settle(world.build().id, "answered", "Go on.")
        world.cli("tick")
    before, after = map(sent, provider.bills[-2:])
    assert "[Dropped." in whole(provider.bills[-1]) and after[: len(before)] == before
    assert provider.refusals == [] and provider.bills[-1].read == provider.bills[-2].tokens


def test_the_goal_skills_plan_operators_words_and_latest_failure_outlive_a_summary(world):
    write(world.vault, {"skills/tidy/SKILL.md": "---\ndescription: Tidy\n---\n" + "Fold the towels. " * 40})
    first = [call("skill", name="tidy"), call("plan", items=["[x] Look", "Mend the hinge"]), STOP]
    writes = [put(f"notes/{n}.txt", f"note {n} " * 300) for n in range(26)]
    replies = [*first, run("seq 300; echo the hinge is stuck; false"), *writes, STOP]
    with provided(world, replies, CLAUDE, window=11_000) as provider:
        world.configure(models={"default": {"window": 12_000, "max_output_tokens": 1024}})
        request = world.build(body="Oil the door.\n\n## Criteria\n- [ ] It swings `test -f door`")
        world.line.post("T-1", "Mind the paint.")
        world.settle(request.id, "answered", "Use the brass one.")
        world.line.tick()
    last, summaries = whole(provider.bills[-1]), [one for one in provider.bills if "about to be dropped" in whole(one)]
    for text in ("Fold the towels.", "Mend the hinge", "Mind the paint.", "Use the brass one.", "the hinge is stuck"):
        assert text in last
    assert "I have read some pages." in last and "note 0 note 0" not in last and last.count("<run_status>\n") == 1
    assert "Criterion: It swings" in last and "You have changed: notes/0.txt" in last and "turns and $" in last
    assert provider.refusals == [] and summaries and all(one.read > 0.7 * one.tokens for one in summaries)
    assert world.line.spend().calls == len(provider.bills)


def test_a_corrected_call_has_the_aim_of_the_one_that_failed_and_another_command_has_not():
    def aim(name, **arguments):
        return _aim({"name": name, "arguments": json.dumps(arguments)})

    assert aim("try_setup", config="a") == aim("try_setup", config="b")
    assert aim("edit", path="a", old="x") == aim("edit", path="a", old="y") != aim("edit", path="b", old="y")
    assert aim("run", command="make test") != aim("run", command="ls")


@pytest.mark.parametrize("name", [CLAUDE, "openai/unknown"])
def test_an_overflow_compacts_once_and_the_run_keeps_under_what_it_learned(world, name):
    with provided(world, [*pages(world, 16), STOP], name, window=15_000) as provider:
        assert world.build().asks.kind == "question"
    assert len(provider.refusals) == 1
    assert [one.reason for turn in world.line.context("T-1").turns for one in turn.compactions][:2] == [
        "overflow",
        "window",
    ]


@pytest.mark.parametrize(("known", "refusals"), [({}, 2), ({"window": 6000}, 0)])
def test_a_run_whose_goal_alone_is_too_large_stops_and_says_so(world, known, refusals):
    with provided(world, [], window=6000) as provider:
        world.configure(models={"default": known})
        request = world.build(body="word " * 8000)
    assert request.asks.title.startswith("What the developer must keep") and world.lane() == "blocked"
    assert len(provider.refusals) == refusals


def test_long_output_keeps_its_ends_and_the_rest_can_be_fetched(world):
    clipped, page, found, wrong = tool_results(
        world,
        run("seq 100000"),
        call("fetch", result=3, start=5333),
        call("fetch", result=3, containing="54321"),
        call("fetch", result=1),
    )
    assert clipped.startswith("1\n2\n") and clipped.endswith("100000\n[exit 0]") and len(clipped) < 16_200
    assert "fetch(result=3, start=5333)" in clipped and "\n3000\n" in page and "\n3000\n" not in clipped
    assert found == "54321" and "no result 1" in wrong


def test_a_long_line_keeps_its_ends_and_markup_in_a_file_is_shown_as_it_is(world, model):
    commit(world.product, {"a.html": "<code>x</code><map></map><status>"})
    _, clipped, rest = world.try_tools(
        put("long", "a" * 30_000 + "b" * 30_000), call("read", path="long"), call("fetch", result=5, start=29_000)
    )
    assert clipped.startswith("1\taaa") and clipped.endswith("bbb") and "ab" in rest
    assert "<code>x</code><map></map><status>" in model.asked[0].goal


def test_the_plan_an_edited_ticket_and_a_shrinking_budget_are_restated_when_they_change(world, model):
    world.configure(budget={"run_turns": 9})
    model.before = lambda asked: (
        world.edit("T-1", "In blue.", "In red.") if (asked.agent, asked.turn) == ("developer", 2) else None
    )
    looks = [call("read", path=path) for path in ("calc.sh", "README.md", "tests")]
    request = world.build(call("plan", items=[{"text": "Paint"}]), *looks, WRITE, SUBMIT, body="In blue.")
    statuses = {asked.turn: asked.last for asked in model.to("developer") if asked.last.startswith("<run_status>")}
    assert list(statuses) == [1, 3, 5] and "- Paint" in statuses[1] and "4 turns" in statuses[5]
    assert "In blue." in statuses[1] and "In red." in statuses[3]
    assert request.asks.kind == "merge" and len(world.line.runs(agent="developer")) == 1


def test_context_shows_each_turn_and_doctor_warns_of_a_volatile_prefix(world):
    commit(world.product, {"AGENTS.md": "Use tabs."})
    with provided(world, [*pages(world, 20), STOP, STOP, STOP, STOP]):
        world.build()
        for second in range(3):
            commit(world.product, {"AGENTS.md": f"Use tabs. Built 2031-01-01 10:00:0{second}"})
            world.build()
    said = world.view("context", "run-1")
    assert all(
        text in said
        for text in ("Cost per turn, ▲ 1 compaction", "Compacted to save money", "in result 3, from byte 0")
    )
    miss = world.view("context", "T-4", "--json")["turns"][0]["miss"]
    assert (miss["block"], miss["was"][0], miss["now"][0]) == ("product_rules", "1", "2")
    world.configure(models={"default": {"api_base": world.address}})
    warnings = [one.text for one in world.line.doctor() if (one.name, one.state) == ("cache", "warning")]
    assert "AGENTS.md holds `2031-01-01 10:00`" in warnings[0]
    assert "the developer's `product_rules` changed 3 times" in warnings[1]


@pytest.mark.parametrize("others", [0, 1])
def test_claude_keeps_the_instructions_for_an_hour_only_while_tickets_wait_and_that_is_priced(world, others):
    world.configure(clock={"parallel": 1})
    for _ in range(others):
        world.line.add("Make another", lane="ready")
    with provided(world, [STOP, STOP], CLAUDE, price=None) as provider:
        world.build()
    first, turn = provider.bills[0], world.line.context("T-1").turns[0]
    assert (first.written_for_an_hour > 2000) == bool(others) and first.written == first.tokens
    rates = listing(Model(name=CLAUDE))
    usd = (first.tokens * 1.25 + first.written_for_an_hour * 0.75) * rates["input_cost_per_token"]
    assert turn.usd == pytest.approx(usd + 40 * rates["output_cost_per_token"])
