"""Conversations on each provider's own wire format."""

import base64
import json
from copy import deepcopy
from io import BytesIO
from itertools import permutations

import httpx
import pytest
from PIL import Image

from shiftline.config.models import Model
from shiftline.journal.events import CallReserved, CallSettled
from shiftline.journal.migrations.transcript_replies import convert
from shiftline.models.request import arguments_for
from shiftline.models.sdk import load_litellm
from shiftline.secrets import NO_SECRETS
from strict.base import Answer
from strict.conversation import MODELS, TWO_READS, Conversation, settings

ENDPOINTS = {
    "anthropic": "api.anthropic.com/v1/messages",
    "responses": "api.openai.com/v1/responses",
    "chat": "api.openai.com/v1/chat/completions",
    "gemini": "generativelanguage.googleapis.com/v1alpha/models/gemini-3.1-pro-preview:streamGenerateContent?alt=sse",
    "openrouter": "openrouter.ai/api/v1/chat/completions",
    "ollama": "localhost:11434/api/chat",
}


def reasoning_in(request):
    """Whose reasoning a request carries. Gemini's signatures are base64 that begins with its name."""
    marks = {"anthropic": "x0", "responses": "sealed-", "gemini": "Z2VtaW5p", "openrouter": "Let me look"}
    return {name for name, mark in (marks | {"ollama": "thinks"}).items() if mark in json.dumps(request.body)}


@pytest.mark.parametrize("provider", MODELS)
@pytest.mark.parametrize("ignores_stream", [False, True])
def test_parallel_calls_are_replayed_after_a_resume_and_a_compaction(server, talk, provider, ignores_stream):
    server.ignores_stream = ignores_stream
    server.play(TWO_READS, Answer(text="So far so good."), TWO_READS)
    first, second, _, _ = (talk.turn(provider) for _ in range(4))
    assert reasoning_in(server.requests[-1]) == {provider} - {"chat"}
    talk.transcript.append({"compaction": {"stubs": {"3": "[Dropped.]"}, "dropped": []}})
    talk.turn(provider)
    assert reasoning_in(server.requests[-1]) == {provider} - {"chat", "anthropic"}
    talk.transcript.append({"compaction": {"stubs": {}, "dropped": [2, 3, 4], "summary": "You read two files."}})
    talk.turn(provider)
    talk.turn(provider)
    assert reasoning_in(server.requests[-1]) == {provider} - {"chat"}
    assert server.rejections == []
    assert {request.headers["host"] + request.path for request in server.requests} == {ENDPOINTS[provider]}
    assert all(request.streams for request in server.requests)
    calls = [call["function"] for call in first["message"]["tool_calls"]]
    assert tuple((call["name"], json.loads(call["arguments"])) for call in calls) == TWO_READS.calls
    assert first["message"]["content"].startswith(TWO_READS.text)
    assert second["message"]["content"] == "So far so good."
    counts = [first["call"][name] for name in ("input_tokens", "cache_read_tokens", "output_tokens")]
    assert counts == [1000, 0 if provider == "ollama" else 400, 50]


@pytest.mark.parametrize(("first", "fallback"), list(permutations(MODELS, 2)))
def test_a_fallback_gets_none_of_the_other_providers_fields_and_the_first_can_take_over_again(
    server, talk, first, fallback
):
    server.play(TWO_READS)
    # These servers insist on reasoning that they can recognize as their own, which the providers do not.
    for provider in (first, fallback, fallback):
        talk.turn(provider)
    for path in ("/v1/responses", "/api/v1/chat/completions"):
        server.formats[path].issued.clear()
    for provider in (first, first):
        talk.turn(provider)
    assert server.rejections == []
    expected = [set(), set(), {fallback} - {"chat"}, set(), {first} - {"chat"}]
    assert [reasoning_in(request) for request in server.requests] == expected


def test_claudes_blocks_go_back_in_the_order_in_which_it_wrote_them(server, talk):
    server.play(Answer(TWO_READS.calls))
    talk.turn("anthropic")
    talk.turn("anthropic")
    sent = server.requests[1].body["messages"][1]["content"]
    assert [block["type"] for block in sent] == ["thinking", "tool_use", "thinking", "tool_use"]


def test_openrouter_gets_its_reasoning_details_and_its_own_cost_is_used(server, talk):
    server.play(TWO_READS)
    talk.turn("openrouter")
    talk.turn("openrouter")
    details = server.requests[1].body["messages"][2]["reasoning_details"]
    assert [detail.get("text") or detail["data"] for detail in details] == ["Let me look.", "router1"]
    assert talk.spend.usd == 0.025


@pytest.mark.parametrize("name", ["ollama/qwen3", "ollama_chat/qwen3"])
def test_ollama_is_told_its_window(server, talk, name):
    talk.turn(name, window=20_000, api_base=server.address)
    assert (server.requests[0].path, server.requests[0].body["options"]["num_ctx"]) == ("/api/chat", 20_000)


@pytest.mark.parametrize(
    ("name", "more", "path"),
    [
        ("openai/gpt-5.6", {}, "/v1/responses"),
        ("gpt-5.5", {}, "/v1/responses"),
        ("openai/gpt-not-listed-yet", {}, "/v1/responses"),
        ("openai/gpt-5.6", {"api_base": "https://eu.api.openai.com/v1"}, "/v1/responses"),
        ("openai/gpt-5.5", {"api_base": "http://gateway.test/v1"}, "/v1/chat/completions"),
        ("openai/gpt-5.6", {"api_base": "http://gateway.test/v1", "endpoint": "responses"}, "/v1/responses"),
        ("openai/responses/gpt-5.5", {"api_base": "http://gateway.test/v1"}, "/v1/responses"),
        ("openai/gpt-5.5", {"endpoint": "chat"}, "/v1/chat/completions"),
    ],
)
def test_openais_endpoint_is_chosen_by_the_model_the_server_and_the_config(server, talk, name, more, path):
    server.play(TWO_READS)
    talk.turn(name, **more)
    talk.turn(name, **more)
    assert [request.path for request in server.requests] == [path, path]
    assert ("prompt_cache_breakpoint" in json.dumps(server.requests[1].body)) == ("5.6" in name)


def _sort_blocks(body):
    body["messages"][1]["content"].sort(key=lambda block: block["type"] != "thinking")


def _drop_reasoning_item(body):
    body["input"] = [item for item in body["input"] if item.get("type") != "reasoning"]


def _drop_encrypted_content(body):
    for item in body["input"]:
        item.pop("encrypted_content", None)


def _drop_signatures(body):
    for part in body["contents"][1]["parts"]:
        part.pop("thoughtSignature", None)


@pytest.mark.parametrize(
    ("provider", "damage", "said"),
    [
        ("anthropic", _sort_blocks, "cannot be modified"),
        ("anthropic", lambda body: body.update(system="Edited."), "different conversation"),
        ("anthropic", lambda body: body["messages"][2]["content"].pop(), "without tool_result"),
        ("responses", _drop_reasoning_item, "required 'reasoning' item"),
        ("responses", _drop_encrypted_content, "not found"),
        ("responses", lambda body: body["input"].pop(), "No tool output"),
        ("chat", lambda body: body["messages"][2].update(thinking_blocks=[]), "Unknown parameter"),
        ("chat", lambda body: body["messages"][2]["tool_calls"][0].update(id="x" * 41), "too long"),
        ("chat", lambda body: body["messages"].pop(), "followed by tool messages"),
        ("gemini", _drop_signatures, "missing a thought_signature"),
        ("gemini", lambda body: body["contents"][1]["parts"][1].update(thoughtSignature="x"), "Corrupted"),
        ("gemini", lambda body: body["contents"][2]["parts"].pop(), "number of function response"),
        ("openrouter", lambda body: body["messages"][2].pop("reasoning_details"), "must be preserved"),
        ("ollama", lambda body: body.update(options={}, messages=[{"content": "word " * 5000}]), "num_ctx"),
        ("ollama", lambda body: body["messages"][2]["tool_calls"][0]["function"].update(arguments="{}"), "unmarshal"),
    ],
)
def test_each_server_rejects_the_wrong_form(server, talk, provider, damage, said):
    server.play(TWO_READS)
    talk.turn(provider)
    talk.turn(provider)
    accepted = server.requests[-1]
    damage(body := deepcopy(accepted.body))
    response = httpx.post(server.address + accepted.path, json=body)
    assert (response.status_code, said in response.text) == (400, True)


@pytest.mark.parametrize("provider", ["anthropic", "chat", "gemini", "openrouter"])
def test_a_reply_as_the_first_release_stored_it_is_replayed(server, talk, provider):
    """That release stored litellm's message as it came, from a call that was not streamed."""
    server.play(Answer(TWO_READS.calls))
    transcript, model = talk.transcript, Model(**settings(provider))
    response = load_litellm().completion(
        **arguments_for(model, transcript.window.prompt("run-1", None), 8192, NO_SECRETS)
    )
    message = response.choices[0].message.model_dump(exclude_none=True, warnings=False)
    transcript.append({"message": message, "call": {"model": model.name, "at": 0, "usd": 0}, "cut_short": False})
    convert(transcript.path)
    transcript = talk.transcript
    for call in transcript.unanswered():
        transcript.answer(call, "A line.", None)
    talk.turn(provider)
    assert server.rejections == []
    assert reasoning_in(server.requests[-1]) == {provider} - {"chat"}


@pytest.mark.parametrize("provider", MODELS)
def test_images_in_parallel_results_reach_every_provider_and_a_blind_fallback_gets_none(server, talk, provider):
    Image.new("RGB", (9, 9), "red").save(content := BytesIO(), "png")
    talk.images = {"shot.png": content.getvalue()}
    encoded = base64.b64encode(content.getvalue()).decode()
    server.play(TWO_READS, TWO_READS)
    for vision in (True, True, True, False):
        talk.turn(provider if vision else "chat", vision=vision)
    assert server.rejections == []
    assert [json.dumps(request.body).count(encoded) for request in server.requests] == [0, 2, 4, 0]


@pytest.mark.parametrize(("own_key", "fee", "usd"), [(True, 0.01, 0.22), (True, 0, 0.21), (False, 0.21, 0.21)])
def test_the_cost_on_openrouter_includes_what_the_users_own_key_pays(server, talk, own_key, fee, usd):
    costs = {"cost": fee, "is_byok": own_key, "cost_details": {"upstream_inference_cost": 0.21}}
    server.edit_reply = lambda reply: reply | {"usage": reply["usage"] | costs}
    talk.turn("openrouter")
    assert talk.spend.usd == pytest.approx(usd)


@pytest.mark.parametrize(
    ("provider", "name", "tier", "times"),
    [
        ("responses", "openai/gpt-5.5", "priority", 2.5),
        ("chat", "openai/gpt-4.1", "priority", 1.75),
        ("gemini", "gemini/gemini-3.1-pro-preview", "auto", 1.8),
    ],
)
def test_a_priority_tier_is_reserved_and_recorded_at_its_own_price(server, talk, provider, name, tier, times):
    for options in ({}, {"service_tier": tier}):
        Conversation(talk.journal, talk.path.with_stem(f"with-{len(options)}")).turn(
            provider, name=name, options=options, max_output_tokens=1000
        )
    for kind in (CallReserved, CallSettled):
        usual, priority = talk.journal.events(kind)
        assert priority.usd == pytest.approx(usual.usd * times, rel=0.01)
