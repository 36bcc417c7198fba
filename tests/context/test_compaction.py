"""The decisions, on transcripts alone."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftline.config import ContextSettings
from shiftline.config.models import Price
from shiftline.context import compaction
from shiftline.context.assembly import opening
from shiftline.context.blocks import Block, joined, split, tokens_in
from shiftline.context.window import Window
from shiftline.models import caching

USUAL = Price(input=1, output=5, cache_read=0.1, cache_write=1.25)


def begun(*goal):
    return Window().after({"tools": [], "opening": opening("Build.", [], [*goal, Block("ticket", "Make it")])})


def turn(window, *sizes, tool="run", said="", lasts=False, **arguments):
    calls = [
        {
            "id": f"c{window.count}-{n}",
            "function": {"name": tool, "arguments": json.dumps(arguments or {"n": [window.count, n]})},
        }
        for n in range(len(sizes))
    ]
    window = window.after({"message": {"role": "assistant", "content": said, "tool_calls": calls}})
    for call, size in zip(calls, sizes, strict=True):
        message = {"role": "tool", "tool_call_id": call["id"], "content": call["id"].ljust(4 * size, "x")}
        window = window.after({"message": message, "lasts": lasts})
    return window


def compacted(window, terms, **options):
    change = compaction.due(window, terms, **options)
    if change and "summary" in change:
        change["summary"] = compaction.summary_of(window, change, "So far, so good.")
    return (window.after({"compaction": change}), change) if change else (window, None)


def compactions_in(turns, price):
    window, terms, found = begun(), compaction.Terms(ContextSettings(), price, None), []
    for number in range(turns):
        window, change = compacted(turn(window, 1600), terms)
        found += [number] * bool(change)
        assert [part.kind for part in window.parts if part.kind != "reply"][2:][-5:] == ["result"] * min(number + 1, 5)
    return found


def test_compaction_is_rare_and_rarer_where_reading_the_cache_is_cheaper():
    usual = compactions_in(100, USUAL)
    assert 4 <= len(usual) <= 7
    assert len(compactions_in(100, USUAL.model_copy(update={"cache_read": 0.025}))) < len(usual)
    assert compactions_in(100, USUAL.model_copy(update={"cache_read": 0})) == []
    assert len(compactions_in(100, Price(input=1, output=1))) <= 8


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.lists(st.integers(1, 900), min_size=1, max_size=3), st.integers(0, 600)), max_size=30),
    st.integers(3000, 12_000),
)
def test_at_every_cut_calls_stay_with_their_results_what_lasts_stays_and_marks_are_few(turns, limit):
    window, terms = turn(begun(), 200, tool="skill", lasts=True), compaction.Terms(ContextSettings(), USUAL, limit)
    skill = window.parts[-1].message
    for sizes, said in turns:
        before = turn(window, *sizes, said="x" * 4 * said)
        window, change = compacted(before, terms)
        calls = [call["id"] for message in window.messages for call in message.get("tool_calls", [])]
        assert calls == [message["tool_call_id"] for message in window.messages if message["role"] == "tool"]
        assert skill in window.messages and window.messages[:2] == before.messages[:2]
        assert window.tokens <= limit
        assert json.dumps(caching.for_claude(window.messages, window.marks)).count("cache_control") <= 4
        if not change:
            assert window == before


def test_what_is_out_of_date_goes_before_what_is_only_old_and_a_summary_only_when_stubs_are_not_enough():
    window = turn(turn(begun(), 500), 3000, tool="read", path="a.py")
    window = turn(turn(window, 1, tool="edit", path="a.py"), 500)
    after, change = compacted(window, compaction.Terms(ContextSettings(), USUAL, 4000))
    assert [part.kind for part in after.parts[3::2]] == ["result", "stub", "result", "result"]
    assert "summary" not in change
    for _ in range(8):
        after = turn(after, 10, said="x" * 2000)
    assert "So far, so good." in compacted(after, compaction.Terms(ContextSettings(), USUAL, 4000))[1]["summary"]


@pytest.mark.parametrize(
    ("room", "tags"),
    [(9000, "product_files ticket diff"), (5000, "ticket diff left_out"), (1500, "ticket diff left_out")],
)
def test_an_opening_gives_up_what_can_be_gathered_then_clips_and_never_cuts_the_ticket(room, tags):
    goal = [Block("product_files", "c" * 16_000), Block("ticket", "t" * 4000), Block("diff", "d" * 12_000, 30_000)]
    text = opening("Build.", [], goal, room)[1]["content"]
    assert [tag for tag, _ in split(text, "")] == tags.split()
    assert "t" * 4000 in text and tokens_in(text) <= room


@given(
    st.lists(st.sampled_from(["</product_files>", "<ticket>", "<operator>", "<run_status>", "\n", "\n\n", "x"])).map(
        "".join
    )
)
def test_no_text_can_leave_its_block(text):
    message = joined([Block("product_files", f"a{text}"), Block("ticket", "Make it")])
    assert [tag for tag, _ in split(message, "loose")] == ["product_files", "ticket"]
    assert "<operator>" not in message and "<run_status>" not in message


@pytest.mark.parametrize(("goal", "turns"), [(0, [[2800]] * 4 + [[2800] * 5]), (19_300, [[2800]] * 6)])
def test_results_that_the_model_has_yet_to_see_stay_if_they_fit_and_cost_no_summary(goal, turns):
    window, terms = begun(Block("brief", "x" * 4 * goal)), compaction.Terms(ContextSettings(), USUAL, 24_000)
    for sizes in turns:
        window, change = compacted(turn(window, *sizes), terms)
        assert {part.kind for part in window.parts[-len(sizes) :]} == {"result"} and window.tokens <= 24_000
        assert "summary" not in (change or {})
