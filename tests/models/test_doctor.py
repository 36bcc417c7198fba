"""`doctor`'s conversation with a model."""

import pytest

from shiftline.config.models import Model
from shiftline.doctor.models import try_model
from shiftline.errors import ShiftlineError
from strict.base import Answer
from strict.conversation import MODELS, TWO_READS, settings
from strict.server import Error


def examine(talk, provider, **more):
    config = talk.config.model_copy(update={"models": {"default": Model(**settings(provider, **more))}})
    return list(try_model(talk.journal, config, "default"))


@pytest.mark.parametrize("provider", MODELS)
def test_it_makes_parallel_calls_and_replays_them(server, talk, provider):
    server.play(TWO_READS, Answer(text="They work."))
    assert [found.state for found in examine(talk, provider) if "in parallel" in found.text] == ["ok"]
    assert str(server.requests[1].body).count("The connection works.") == 2
    assert (server.rejections, talk.spend.calls) == ([], 2)


def test_a_server_that_rejects_its_own_reasoning_fails_at_the_replay(server, talk):
    def forget_reasoning(reply):
        server.formats["/api/v1/chat/completions"].issued.clear()
        return reply

    server.play(TWO_READS)
    server.edit_reply = forget_reasoning
    with pytest.raises(ShiftlineError, match=r"(?s)must be preserved.*second turn"):
        examine(talk, "openrouter")


@pytest.mark.parametrize(
    ("provider", "more", "error", "remedy"),
    [
        ("chat", {}, Error(429, {"error": {"code": "insufficient_quota"}}), "Add credit"),
        ("chat", {}, Error(429, {"error": {"code": "rate_limit_exceeded"}}), "Try again later"),
        ("chat", {"max_output_tokens": 9000}, Error(400, {"error": "max_tokens is too large"}), "Lower max_output"),
        ("chat", {"api_base": "http://local.test/v1", "api_key_env": None}, Error(401, {}), "Set api_key_env"),
        ("chat", {"api_key_env": "UNSET_KEY"}, None, "Add UNSET_KEY="),
        ("anthropic", {"api_key_env": None}, None, "Set api_key_env"),
        ("no-such-model", {}, None, "Begin the name with its provider"),
    ],
)
def test_each_failure_has_its_own_remedy(server, talk, provider, more, error, remedy):
    server.play(error)
    with pytest.raises(ShiftlineError, match=remedy):
        examine(talk, provider, **more)


def test_ollama_is_given_a_window_by_default(server, talk):
    server.play(TWO_READS)
    examine(talk, "ollama", window=None)
    assert server.requests[0].body["options"]["num_ctx"] == 32_768


def test_it_says_that_a_model_is_past_its_retirement_date(server, talk):
    server.play(TWO_READS, Answer(text="They work."))
    first, *_ = examine(talk, "anthropic", name="anthropic/claude-sonnet-4-5")
    assert first.state == "warning" and "past its retirement date, 2026-11-30" in first.text
