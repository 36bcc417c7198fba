"""The flex tier, behind the real litellm."""

import math
import time
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from shiftline.config import Clock
from shiftline.engine import slack as slack_module
from shiftline.engine.cron import seconds_of_work_left
from shiftline.journal import totals, views
from shiftline.journal.events import (
    OPERATOR,
    BackedOff,
    Built,
    CallReserved,
    CallSettled,
    PlanNow,
    RunActed,
    RunNow,
)
from shiftline.models import flex
from shiftline.models.caller import Caller
from strict.base import Answer
from strict.server import Error

HELLO = Answer(text="Hello.")
# 600 fresh tokens, 400 from the cache and 50 of output. Gemini gives no discount on the cache.
GPT, GPT_FLEX, GEMINI, GEMINI_FLEX = 0.0047, 0.00235, 0.00188, 0.00098
GATEWAY = {"api_base": "http://gateway.test/v1"}


@pytest.fixture
def night(talk):
    talk.slack = math.inf
    talk.caller = Caller(talk.journal, lambda config, ticket: talk.slack)
    return talk


def tiers(server):
    assert not server.rejections
    return [request.tier for request in server.requests]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("provider", "more", "served", "usd"),
    [
        ("responses", {}, "flex", GPT_FLEX),
        ("responses", {}, "default", GPT),
        ("responses", {"endpoint": "chat"}, "flex", GPT_FLEX),
        ("responses", {"endpoint": "chat"}, "default", GPT),
        ("responses", GATEWAY, None, GPT),
        ("responses", {"price": {"input": 2, "output": 4}}, "flex", 0.0011),
        ("gemini", {}, "flex", GEMINI_FLEX),
        ("gemini", {}, None, GEMINI_FLEX),
        ("gemini", {}, "standard", GEMINI),
        ("gemini", GATEWAY, None, GEMINI),
        ("openrouter", {"flex": True}, "flex", 0.0125),
    ],
)
def test_a_call_is_priced_at_the_tier_that_served_it(server, night, provider, more, served, usd, stream):
    if served and provider == "gemini":
        server.headers = {"x-gemini-service-tier": served}
    elif served:
        server.edit_reply = lambda reply: reply | {"service_tier": served}
    night.turn(provider, stream=stream, **more)
    assert tiers(server) == ["flex"] and night.spend.usd == pytest.approx(usd)
    if not more:
        standard = GEMINI if provider == "gemini" else GPT
        assert night.journal.latest(CallSettled).saved_usd == pytest.approx(standard - usd)
        night.slack = 0
        night.turn(provider)
        first, second = (call.usd for call in night.journal.events(CallReserved))
        assert first == pytest.approx(second, rel=0.02)


@pytest.mark.parametrize(
    ("provider", "more", "unattended", "awaited"),
    [
        ("anthropic", {}, None, None),
        ("responses", {"flex": False}, None, None),
        ("responses", {"options": {"service_tier": "priority"}}, "priority", "priority"),
        ("responses", {"options": {"service_tier": "priority"}, "flex": True}, "flex", "priority"),
        ("responses", {"options": {"extra_body": {"service_tier": "flex"}}}, "flex", None),
        ("gemini", {"options": {"service_tier": "flex"}}, "flex", None),
    ],
)
def test_the_settings_choose_the_tier_and_a_commands_caller_never_uses_flex(
    server, night, provider, more, unattended, awaited
):
    night.turn(provider, **more)
    night.caller = Caller(night.journal)
    night.turn(provider, **more)
    assert tiers(server) == [unattended, awaited]


@pytest.mark.parametrize(
    ("provider", "status", "error", "usd", "later"),
    [
        ("responses", 429, {"message": "Resource Unavailable", "code": "resource_unavailable"}, GPT, "flex"),
        ("responses", 400, {"message": "Invalid service_tier argument"}, GPT, None),
        ("gemini", 503, {"code": 503, "message": "No capacity", "status": "UNAVAILABLE"}, GEMINI, "flex"),
        ("gemini", 429, {"code": 429, "message": "limit: 0", "status": "RESOURCE_EXHAUSTED"}, GEMINI, None),
    ],
)
def test_a_refused_flex_call_is_repeated_at_once_and_costs_nothing(
    server, night, monkeypatch, provider, status, error, usd, later
):
    server.play(Error(status, {"error": error}, {"retry-after": "600"}), HELLO)
    night.turn(provider)
    assert (night.spend.calls, night.spend.usd) == (1, pytest.approx(usd)) and not night.journal.events(BackedOff)
    night.turn(provider)
    monkeypatch.setattr(flex, "time", SimpleNamespace(time=lambda: time.time() + 61, monotonic=time.monotonic))
    night.turn(provider)
    assert tiers(server) == ["flex", None, None, later]


@pytest.mark.parametrize("is_wanted_now", [False, True])
def test_a_silent_flex_call_is_cut_off_and_stays_counted(server, night, monkeypatch, is_wanted_now):
    night.turn("responses", flex=False)
    monkeypatch.setattr(flex, "_ASKING_SECONDS", 0)

    def script(request):
        server.pace, night.slack = None, 0 if is_wanted_now else math.inf
        return HELLO

    server.script, server.pace = script, "silent"
    night.turn("responses", seconds=60 if is_wanted_now else 1.5)
    assert tiers(server) == [None, "flex", None] and server.requests[1].hung_up.wait(5)
    assert night.spend.usd == pytest.approx(2 * GPT + night.journal.events(CallReserved)[1].usd)
    assert not night.journal.events(BackedOff)


@pytest.mark.parametrize(("minutes", "missed", "last"), [(0, 0, "flex"), (10, 80_000, None)])
def test_misses_after_slow_calls_are_counted_and_end_flex_once_they_cost_more(
    server, night, monkeypatch, minutes, missed, last
):
    clock = SimpleNamespace(time=lambda: clock.now, now=time.time(), monotonic=time.monotonic)
    monkeypatch.setattr(flex, "time", clock)
    monkeypatch.setattr("shiftline.models.caller.time", clock)

    def slow_and_uncached(reply):
        tier = server.requests[-1].tier or "default"
        clock.now += 60 * minutes * (tier == "flex")
        cached = {"input_tokens_details": {"cached_tokens": 0 if tier == "flex" else 40_000}}
        usage = reply["usage"] | {"input_tokens": 40_000, "total_tokens": 40_050} | cached
        return reply | {"service_tier": tier, "usage": usage}

    server.edit_reply = slow_and_uncached
    for _ in range(4):
        night.turn("responses")
    assert tiers(server) == ["flex", "flex", "flex", last]
    *_, saved, tokens, lost = totals.flex_totals(night.journal, 0, math.inf)
    assert (tokens, lost) == (missed, pytest.approx(missed * 2.25e-6))
    if minutes:
        all_standard = 0.2 + 3 * 0.02 + 4 * 0.0015
        assert night.spend.usd == pytest.approx(all_standard - saved + lost)


def test_the_working_hours_end_when_they_say():
    def left(hours, hour):
        return seconds_of_work_left(
            Clock(hours=hours, timezone="UTC"), datetime(2027, 1, 5, hour, tzinfo=UTC).timestamp()
        )

    assert [left("22:00-06:30", hour) / 3600 for hour in (23, 6, 7)] == [7.5, 0.5, 0]
    assert left("18:00-24:00", 23) == 3600 and left(None, 3) == left("00:00-24:00", 3) == math.inf


def test_there_is_no_slack_for_work_that_a_person_waits_for_or_at_the_end_of_the_night(world, monkeypatch):
    line = world.line
    for number in range(5):
        line.add(f"Thing {number}", lane="ready")
    own = Built(ticket="T-3", commit="c", base="b", digest="", summary="", by=OPERATOR)
    line.journal.append(RunNow(ticket="T-1"), PlanNow(ticket="T-2"), own)

    def slack(ticket):
        return slack_module.slack(line.vault, line.journal, line.config(), ticket)

    assert [slack(ticket) for ticket in ("T-1", "T-2", "T-3", "T-4", None)] == [0, 0, 0, math.inf, math.inf]
    monkeypatch.setattr(slack_module, "seconds_of_work_left", lambda clock, now: 2 * 3600)
    assert slack("T-4") == 1800
    world.configure(clock={"max_waiting": 2})
    assert slack("T-4") == 5400
    world.configure(clock={"max_waiting": 8, "parallel": 1})
    assert slack("T-4") == 0


def test_the_engine_uses_flex_and_a_slow_call_is_shown(world):
    world.configure(models={"default": {"name": "openai/gpt-5.5", "price": None}})
    world.line.add("Make it", lane="ready")
    arrived, release = world.model.hold("reviewer")
    with world.ticking():
        assert arrived.wait(60)
        (run,) = views.runs(world.line.journal, state="running")
        assert "thinking (flex)" in world.view("status") and world.line.status().spend_usd < 0.5
        assert world.line.report()[0].spend_usd == pytest.approx(world.line.status().spend_usd, abs=1e-5)
        assert world.line.spend(run=run.id).usd == 0 < world.line.digest(0).spend.usd < 0.5
        release.set()
    assert replace(run, since=run.since - 250).activity == "no reply for 4 min (flex)"
    assert {asked.body["service_tier"] for asked in world.model.asked} == {"flex"} and world.lane() == "review"
    assert sum(act.doing == "thinking (flex)" for act in world.events(RunActed)) == len(world.model.asked)
