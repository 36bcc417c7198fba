"""Deadlines, stopping, and servers that stream badly or not at all."""

import pytest

from shiftline.errors import Interrupted
from shiftline.models.failures import Unavailable
from shiftline.models.wires.chat import Chat
from strict.conversation import MODELS, TWO_READS, settings
from strict.server import Error
from world import until

ONE_DOLLAR = {"price": {"input": 0, "output": 1000}, "max_output_tokens": 1000}


@pytest.mark.parametrize(("provider", "pace"), [("chat", "drip"), ("anthropic", "silent"), ("gemini", "drip headers")])
def test_seconds_is_a_deadline_for_the_whole_call(server, talk, provider, pace):
    talk.turn(provider, price={"input": 0, "output": 0})
    server.pace = pace
    with pytest.raises(Unavailable, match="within 1 s"):
        talk.turn(provider, seconds=1, **ONE_DOLLAR)
    assert server.requests[1].hung_up.wait(30)
    assert talk.spend.usd == 1


@pytest.mark.parametrize("provider", MODELS)
def test_a_cancelled_call_closes_its_connection_and_its_reservation_stands(server, talk, provider):
    server.pace = "silent"
    with pytest.raises(Interrupted):
        talk.turn(provider, cancelled=lambda: bool(server.requests), **ONE_DOLLAR)
    assert server.requests[0].hung_up.wait(30)
    assert (talk.spend.usd, len(server.requests)) == (1, 1)


def test_moving_the_ticket_or_stopping_the_engine_cuts_off_a_reply_that_never_ends(world, server):
    world.configure(models={"default": settings("anthropic", api_base=None)})
    server.pace = "drip"
    with world.running():
        world.line.add("First", lane="ready")
        until(lambda: server.requests)
        world.line.move("T-1", "backlog")
        assert server.requests[0].hung_up.wait(30)
        world.line.add("Second", lane="ready")
        until(lambda: len(server.requests) == 2)
    assert server.requests[1].hung_up.wait(30)
    assert (world.line.spend().calls, world.line.inbox(), world.lane("T-2")) == (2, [], "building")


@pytest.mark.parametrize("provider", MODELS)
@pytest.mark.parametrize("cut", ["nothing", "half", "all but the end", "inside an event"])
def test_a_truncated_stream_is_never_a_reply(server, talk, provider, cut):
    def truncate(frames):
        last = next((n for n, frame in enumerate(frames) if b'"finish_reason": "' in frame), len(frames) - 1)
        if cut == "inside an event":
            return [*frames[:last], frames[last][:-20]]
        return frames[: {"nothing": 0, "half": last // 2, "all but the end": last}[cut]]

    server.play(TWO_READS)
    server.edit_frames = truncate
    with pytest.raises(Unavailable, match="whole reply"):
        talk.turn(provider, **ONE_DOLLAR)
    assert (talk.transcript.turns, talk.spend.usd) == (0, 1)


def test_a_server_that_counts_tokens_only_in_plain_replies_is_asked_for_those(server, talk):
    server.edit_events = lambda events: events[:-1]
    for _ in range(2):
        talk.turn("openai/local", api_base=f"{server.address}/v1", **ONE_DOLLAR)
    assert [request.streams for request in server.requests] == [True, False]
    assert talk.spend.usd == 1.05


def test_a_server_whose_streams_name_no_finish_reason_is_asked_for_plain_replies(server, talk):
    server.edit_events = lambda events: events[:-2]
    with pytest.raises(Unavailable, match="whole reply"):
        talk.turn("openai/local", api_base=f"{server.address}/v1")
    assert talk.turn("openai/local", api_base=f"{server.address}/v1")["message"]["content"] == "Hello."


def test_a_plain_reply_without_usage_is_kept(server, talk):
    server.ignores_stream = True
    server.edit_reply = lambda reply: {key: value for key, value in reply.items() if key != "usage"}
    assert talk.turn("chat", **ONE_DOLLAR)["message"]["content"] == "Hello."
    assert talk.spend.usd == 1


def test_a_server_that_rejects_streaming_is_asked_again_without_and_the_config_can_turn_it_off(server, talk):
    rejection = Error(400, {"error": {"message": "Your organization must be verified to stream this model."}})
    server.script = lambda request: rejection if request.streams else TWO_READS
    talk.turn("responses")
    talk.turn("responses", stream=False)
    assert [request.streams for request in server.requests] == [True, False, False]


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_parallel_calls_that_share_an_index_stay_apart(index):
    calls = [{"id": name, "type": "function", "function": {"name": "read", "arguments": "{}"}} for name in "ab"]
    events = [{"choices": [{"delta": {"tool_calls": [call | index]}}]} for call in calls]
    body = Chat().join([*events, {"choices": [{"finish_reason": "stop"}]}])
    assert body["choices"][0]["message"]["tool_calls"] == calls
