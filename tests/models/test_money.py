from dataclasses import replace

import pytest

from shiftline.demo.server import call
from shiftline.journal.events import CallSettled
from world import SUBMIT

ASK = call("ask", question="Well?")


def using(said, tokens):
    return replace(said, usage={"prompt_tokens": tokens, "completion_tokens": 0})


def test_cache_reads_are_priced_as_cache_reads(world):
    world.configure(models={"default": {"price": {"input": 0.8, "cache_read": 0.08, "output": 4}}})
    usage = {"prompt_tokens": 2459, "completion_tokens": 23, "prompt_tokens_details": {"cached_tokens": 2455}}
    world.build(replace(ASK, usage=usage))
    (settled,) = world.events(CallSettled)
    assert (settled.input_tokens, settled.cache_read_tokens, settled.output_tokens) == (2459, 2455, 23)
    assert round(world.cli("status", "--json")["spend_usd"], 6) == 0.000292


def test_a_known_model_is_priced_by_litellm(world):
    world.configure(models={"default": {"name": "openai/gpt-4.1", "price": None}})
    world.build(using(ASK, 1000))
    assert world.line.spend().usd == pytest.approx(0.002)


def test_an_unknown_price_is_shown_as_unknown_and_capped_by_tokens(world):
    world.configure(models={"default": {"price": None}}, budget={"run_tokens": 25_000})
    request = world.build(*(using(call("read", path="calc.sh", start=n), 10_000) for n in range(1, 9)))
    assert (request.asks.kind, len(world.model.asked)) == ("spend", 2)
    assert "20,000 of 25,000 tokens" in request.asks.title
    assert world.line.status().unpriced_calls == 2
    assert "price unknown" in world.cli("status")


@pytest.mark.parametrize(
    ("price", "lane"), [({"input": 0, "output": 0}, "review"), ({"input": 1}, "building"), (None, "building")]
)
def test_a_cap_of_nothing_stops_every_call_that_is_not_free(world, price, lane):
    world.configure(models={"default": {"price": price}}, budget={"day_usd": 0})
    world.build()
    assert world.lane() == lane
    assert bool(world.model.asked) == (lane == "review")


@pytest.mark.parametrize("scope", ["run", "ticket", "day"])
def test_a_budget_is_checked_before_the_call_and_an_approval_resumes_the_run(world, scope):
    world.configure(budget={f"{scope}_usd": 0.25})
    turns = [call("read", path="calc.sh"), call("write", path="a", content="a"), SUBMIT]
    request = world.build(*(using(said, 100_000) for said in turns))
    assert (request.asks.kind, world.line.spend().usd) == ("spend", 0.2)
    for _ in range(3):
        world.line.tick()
    assert (world.line.inbox(), len(world.model.asked)) == ([request], 2)
    world.approve(request.id)
    world.line.tick()
    assert world.lane() == "review"
    assert [asked.turn for asked in world.model.to("developer")] == [0, 1, 2]


def test_raising_the_days_budget_in_the_config_withdraws_the_request(world):
    world.configure(budget={"day_usd": 0})
    request = world.build()
    assert request.id in world.why()
    world.configure(budget={"day_usd": 1})
    world.line.tick()
    assert [waiting.asks.kind for waiting in world.line.inbox()] == ["merge"]


def test_a_reply_is_limited_to_what_the_budget_can_pay_for(world):
    world.configure(models={"default": {"price": {"input": 0, "output": 100}}}, budget={"run_usd": 0.2})
    world.build(ASK)
    assert world.model.asked[0].body["max_tokens"] in (1999, 2000)


def test_a_reply_without_usage_is_counted_at_its_reservation(world):
    world.build(using(ASK, 0))
    assert world.line.spend().usd > 8192 * 2 / 1e6
