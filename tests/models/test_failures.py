"""Errors, refusals and bad token counts, as each provider sends them."""

import time

import pytest

from shiftline.journal.events import BackedOff
from shiftline.models.failures import Misconfigured, ModelDeclined, ModelError, Overflow, Refused, Unavailable
from strict.base import Answer
from strict.conversation import MODELS, TWO_READS, settings
from strict.server import Error

ASK = Answer((("ask", {"question": "Enough?"}),))
WRITE = ("write", {"path": "made.txt", "content": "made"})
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def anthropic(status, kind, message, **more):
    return Error(status, {"type": "error", "error": {"type": kind, "message": message, **more}})


def openai(status, code, message="No."):
    return Error(status, {"error": {"type": "invalid_request_error", "code": code, "message": message}})


def gemini(status, name, message, *details):
    return Error(status, {"error": {"code": status, "status": name, "message": message, "details": details}})


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}
PER_MINUTE = gemini(429, "RESOURCE_EXHAUSTED", f"{QUOTA} Quota exceeded, limit: 25", RETRY_INFO)
USAGE_LIMIT = anthropic(400, "invalid_request_error", "You have reached your specified API usage limits.")
SPEND_LIMIT = anthropic(429, "rate_limit_error", "No.", details={"error_code": "enforced_spend_limit_reached"})
FLAGGED = Error(403, {"error": {"code": 403, "message": "No.", "metadata": {"flagged_input": "Read"}}})
IN_FLIGHT = {"code": 402, "message": "Add credits.", "metadata": {"reason": "in_flight_budget_exhausted"}}
FILTERED = anthropic(400, "invalid_request_error", "Output blocked by content filtering policy")


def use(world, provider, fallback=None):
    world.configure(models={"default": settings(provider, api_base=None)})
    if fallback:
        world.configure(models={"spare": settings(fallback)})
        note = world.vault / "agents/developer.md"
        note.write_text(note.read_text().replace("model: default", "model: default\nfallback: spare"))


@pytest.mark.parametrize(
    ("provider", "error", "kind", "remedy"),
    [
        ("anthropic", USAGE_LIMIT, Misconfigured, "spend limit"),
        ("anthropic", SPEND_LIMIT, Misconfigured, "spend limit"),
        ("anthropic", anthropic(429, "rate_limit_error", "Reduce the prompt or max_tokens."), Unavailable, "later"),
        ("anthropic", anthropic(529, "overloaded_error", "Overloaded"), Unavailable, "later"),
        ("anthropic", anthropic(401, "authentication_error", "invalid x-api-key"), Misconfigured, "MODEL_KEY"),
        ("anthropic", anthropic(404, "not_found_error", "model: x"), Misconfigured, "name"),
        ("anthropic", anthropic(400, "invalid_request_error", "prompt is too long"), Overflow, "window"),
        ("anthropic", anthropic(400, "invalid_request_error", "tools.0: bad"), Refused, ""),
        ("responses", openai(429, "insufficient_quota"), Misconfigured, "credit"),
        ("responses", openai(429, "credit_balance_exhausted"), Misconfigured, "credit"),
        ("chat", openai(429, "project_spend_limit_exceeded"), Misconfigured, "credit"),
        ("chat", openai(429, "rate_limit_exceeded"), Unavailable, "later"),
        ("chat", openai(429, "rate_limit_exceeded", "Request too large for gpt-4.1"), Overflow, "window"),
        ("chat", openai(400, "context_length_exceeded"), Overflow, "window"),
        ("chat", openai(400, "content_filter"), ModelDeclined, ""),
        ("chat", Error(502, "<html>Bad gateway</html>"), Unavailable, "later"),
        ("gemini", PER_MINUTE, Unavailable, "later"),
        ("gemini", gemini(429, "RESOURCE_EXHAUSTED", f"{QUOTA} limit: 0", RETRY_INFO), Misconfigured, "billing"),
        ("gemini", gemini(400, "INVALID_ARGUMENT", "No.", {"reason": "API_KEY_INVALID"}), Misconfigured, "MODEL_KEY"),
        ("openrouter", Error(402, {"error": {"code": 402, "message": "No."}}), Misconfigured, "credit"),
        ("openrouter", FLAGGED, ModelDeclined, ""),
        ("openrouter", Error(402, {"error": IN_FLIGHT}), Unavailable, "later"),
        ("chat", openai(429, "1113", "Insufficient balance or no resource package."), Misconfigured, "credit"),
        (
            "openrouter",
            Error(200, {"error": {"code": 502, "message": "Provider returned error"}}),
            Unavailable,
            "later",
        ),
        ("openrouter", Error(200, {"error": IN_FLIGHT, "choices": []}), Unavailable, "later"),
        ("chat", Error(200, {"base_resp": {"status_msg": "insufficient balance"}}), Misconfigured, "credit"),
        ("anthropic", anthropic(200, "overloaded_error", "Overloaded"), Unavailable, "later"),
        ("anthropic", FILTERED, ModelDeclined, ""),
        ("ollama", Error(404, {"error": "model 'qwen3' not found"}), Misconfigured, "ollama pull qwen3"),
        ("ollama", Error(400, {"error": "qwen3 does not support tools"}), Misconfigured, "Choose a model"),
    ],
)
def test_an_error_is_classified_by_its_body_and_costs_nothing(server, talk, provider, error, kind, remedy):
    server.play(error)
    with pytest.raises(ModelError) as raised:
        talk.turn(provider)
    assert (type(raised.value), remedy in raised.value.remedy) == (kind, True)
    assert (talk.spend.calls, len(server.requests)) == (0, 1)


@pytest.mark.parametrize(
    ("provider", "event", "kind"),
    [
        ("anthropic", anthropic(200, "overloaded_error", "Halt").body, Unavailable),
        ("responses", {"type": "error", "code": "context_length_exceeded", "message": "Halt"}, Overflow),
        (
            "responses",
            {"type": "response.failed", "response": openai(200, "insufficient_quota", "Halt").body},
            Misconfigured,
        ),
        ("chat", {"error": {"type": "server_error", "message": "Halt"}}, Unavailable),
        ("openrouter", {"error": {"code": 402, "message": "Halt"}, "choices": []}, Misconfigured),
        (
            "anthropic",
            anthropic(200, "invalid_request_error", "Halt: blocked by content filtering").body,
            ModelDeclined,
        ),
        ("gemini", gemini(503, "UNAVAILABLE", "Halt").body, Unavailable),
        ("ollama", {"error": "Halt"}, Unavailable),
    ],
)
def test_an_error_in_mid_stream_is_classified_and_its_reservation_stands(server, talk, provider, event, kind):
    server.play(TWO_READS)
    server.edit_events = lambda events: [*events[:3], event]
    with pytest.raises(kind, match="Halt"):
        talk.turn(provider)
    assert (talk.spend.calls, talk.transcript.turns) == (1, 0)


def test_an_error_that_ends_a_stream_before_any_output_costs_nothing(server, talk):
    opening = {"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}]}
    server.edit_events = lambda events: [opening, {"error": {"code": 502, "message": "Halt"}}]
    with pytest.raises(Unavailable, match="Halt"):
        talk.turn("openrouter")
    assert talk.spend.calls == 0


def test_an_overload_just_after_anthropic_opens_its_stream_costs_nothing(server, talk):
    server.play(TWO_READS)
    server.edit_events = lambda events: [events[0], anthropic(200, "overloaded_error", "Halt").body]
    with pytest.raises(Unavailable, match="Halt"):
        talk.turn("anthropic")
    assert talk.spend.calls == 0


def test_geminis_limit_per_minute_is_waited_out_for_its_delay(world, server):
    use(world, "gemini")
    server.play(PER_MINUTE)
    world.line.add("Make it", lane="ready")
    before = time.time()
    world.line.tick()
    assert before + 37 <= world.events(BackedOff)[0].until <= time.time() + 37
    assert (world.line.inbox(), [request.tier for request in server.requests]) == ([], ["flex", None])
    assert world.line.status().engine != "paused"


def test_anthropics_usage_limit_makes_one_pause_and_one_request(world, server):
    use(world, "anthropic")
    server.play(USAGE_LIMIT)
    for title in ("First", "Second", "Third"):
        world.line.add(title, lane="ready")
    world.line.tick()
    (request,) = world.line.inbox()
    assert "usage limits" in request.asks.title and "spend limit" in request.asks.detail
    assert world.line.status().engine == "paused"
    assert "blocked" not in {card.lane for card in world.line.tickets()}


@pytest.mark.parametrize("provider", sorted(MODELS.keys() - {"ollama"}))
def test_a_refusal_is_paid_for_and_nothing_of_it_is_kept(server, talk, provider):
    server.play(Answer((WRITE,), ending="refusal"))
    with pytest.raises(ModelDeclined, match=r"refusal|content_filter|PROHIBITED_CONTENT"):
        talk.turn(provider)
    assert (talk.spend.calls, talk.transcript.turns) == (1, 0)


def test_a_prompt_that_gemini_blocks_is_a_refusal_and_its_malformed_call_is_the_models_mistake(server, talk):
    server.edit_events = lambda events: [{"promptFeedback": {"blockReason": "SAFETY"}}]
    with pytest.raises(ModelDeclined, match="SAFETY"):
        talk.turn("gemini")
    server.edit_events = lambda events: [events[-1] | {"candidates": [{"finishReason": "OTHER"}]}]
    with pytest.raises(ModelDeclined, match="OTHER"):
        talk.turn("gemini")
    server.edit_events = lambda events: [events[-1] | {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}]
    assert talk.turn("gemini")["message"]["content"] == "(no reply: MALFORMED_FUNCTION_CALL)"


def test_a_refusal_blocks_the_ticket_with_its_reason_unless_there_is_a_fallback(world, server):
    use(world, "anthropic")
    refusal, rest = Answer((WRITE,), ending="refusal"), [TWO_READS, ASK]
    server.script = lambda request: refusal if request.path == "/v1/messages" else rest.pop(0)
    request = world.build()
    assert "declined to answer: refusal" in request.asks.title
    assert (world.lane(), len(server.requests)) == ("blocked", 1)
    use(world, "anthropic", fallback="responses")
    assert world.build(title="Another").asks.kind == "question"
    assert [request.path for request in server.requests[1:]] == ["/v1/messages", "/v1/responses", "/v1/responses"]
    assert "uses its fallback model" in world.said()
    assert list(world.folder.rglob("made.txt")) == []


def test_a_run_goes_on_without_reasoning_that_the_provider_no_longer_accepts(world, server):
    use(world, "anthropic")
    server.play(TWO_READS, ASK)
    request = world.build()
    server.formats["/v1/messages"].issued.clear()
    world.settle(request.id, "answered", "Go on.")
    world.line.tick()
    assert server.rejections == ["Invalid `signature` in `thinking` block"]
    assert [waiting.asks.kind for waiting in world.line.inbox()] == ["question"]


@pytest.mark.parametrize(
    ("provider", "counts"),
    [
        ("chat", {"completion_tokens": -(10**7)}),
        ("chat", {"prompt_tokens": -1000}),
        ("chat", {"prompt_tokens_details": {"cached_tokens": 10**6}}),
        ("chat", {"prompt_tokens_details": {"cached_tokens": -5}}),
        ("chat", {"total_tokens": 7}),
        ("chat", {"completion_tokens": "many"}),
        ("chat", {"completion_tokens": None}),
        ("chat", {"prompt_tokens": 10**30, "total_tokens": 10**31}),
        ("anthropic", {"input_tokens": -399}),
        ("anthropic", {"output_tokens": None}),
        ("responses", {"output_tokens": -50}),
        ("gemini", {"candidatesTokenCount": -50}),
        ("ollama", {"eval_count": None}),
    ],
)
def test_bad_token_counts_leave_the_reservation_standing(server, talk, provider, counts):
    def edit(reply):
        (reply.get("usage") or reply.get("usageMetadata") or reply).update(counts)
        return reply

    server.edit_reply = edit
    reply = talk.turn(provider, price={"input": 0, "output": 1000}, max_output_tokens=1000)
    assert (reply["message"]["content"], talk.spend.usd) == ("Hello.", 1)


@pytest.mark.parametrize("provider", [*MODELS, "groq/local", "hosted_vllm/local"])
def test_no_ambient_key_goes_to_a_custom_server(server, talk, monkeypatch, provider):
    for name in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "OPENROUTER", "OLLAMA", "GROQ"):
        monkeypatch.setenv(f"{name}_API_KEY", "sk-ambient-0123456789")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "sk-ambient-0123456789")
    base = {"anthropic": "", "ollama": "", "openrouter": "/api/v1"}.get(provider, "/v1")
    talk.turn(provider, api_base=server.address + base, api_key_env=None)
    talk.turn(provider, api_base=server.address + base)
    without, named = (f"{request.path} {request.headers}" for request in server.requests)
    assert "sk-ambient" not in without + named and "sk-test" in named


@pytest.mark.parametrize("api_base", [None, "https://api.openai.com/v1"])
def test_the_usual_key_still_goes_to_its_own_provider(server, talk, monkeypatch, api_base):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ambient-0123456789")
    talk.turn("chat", api_base=api_base, api_key_env=None)
    assert server.requests[0].headers["authorization"] == "Bearer sk-ambient-0123456789"
