"""How long a reply may be, and what is reserved for it."""

import pytest

from shiftline.config.models import Model
from shiftline.journal.events import CallReserved
from shiftline.models.catalog import price_of
from strict.base import Answer
from strict.conversation import MODELS, TWO_READS, settings
from strict.server import Error


@pytest.mark.parametrize(
    ("provider", "more", "limit"),
    [
        ("anthropic", {}, 32_000),
        ("responses", {}, 32_000),
        ("gemini", {}, 32_000),
        ("anthropic", {"max_output_tokens": 500}, 500),
        ("anthropic", {"window": 40_000}, 10_000),
        ("anthropic", {"price": {"input": 10, "output": 50}}, 20_000),
        ("openai/gpt-4-turbo", {}, 4096),
        ("openai/local", {"api_base": "http://local.test/v1"}, 8192),
    ],
)
def test_the_default_limit_fits_reasoning_the_model_its_window_and_the_budget(server, talk, provider, more, limit):
    talk.turn(provider, **more)
    assert server.requests[0].max_tokens == limit


@pytest.mark.parametrize("provider", MODELS)
def test_a_reply_that_reaches_the_limit_is_marked_and_can_be_replayed(server, talk, provider):
    server.play(Answer(ending="length"), TWO_READS)
    assert [talk.turn(provider)["cut_short"] for _ in range(3)] == [True, False, False]


def test_the_limit_grows_after_a_cut_off_and_shrinks_for_a_server_that_rejects_it(server, talk):
    too_large = Error(400, {"error": {"message": "max_tokens must be less than or equal to 8192"}})
    server.script = lambda request: too_large if request.max_tokens > 8192 else Answer(text="Hm", ending="length")
    for _ in range(3):
        talk.turn("openai/local", api_base=f"{server.address}/v1")
    assert [request.max_tokens for request in server.requests] == [8192, 32_000, 8192, 8192]


def test_thinking_that_uses_up_the_limit_three_times_is_reported_as_that(world, server):
    world.configure(models={"default": settings("anthropic", api_base=None)})
    server.play(Answer(ending="length"))
    request = world.build()
    assert [request.max_tokens for request in server.requests] == [32_000, 64_000, 64_000]
    assert "output limit of 64,000 tokens" in request.asks.title and "max_output_tokens" in request.asks.detail


def test_a_long_prompt_is_reserved_at_its_price_tier(server, talk):
    server.edit_reply = lambda reply: (
        reply | {"usageMetadata": {"promptTokenCount": 250_000, "totalTokenCount": 250_000}}
    )
    for _ in range(2):
        talk.turn("gemini", max_output_tokens=1000)
    short, long = talk.journal.events(CallReserved)
    assert short.usd == pytest.approx((short.tokens - 1000) * 2e-6 + 0.012)
    assert long.usd == pytest.approx((long.tokens - 1000) * 4e-6 + 0.018)
    assert [price_of(Model(name="openai/gpt-5.5"), size).output for size in (272_000, 272_001)] == [30, 45]
