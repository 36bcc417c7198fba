import csv
from datetime import datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from shiftline.demo.server import Said
from shiftline.errors import ShiftlineError
from shiftline.journal.events import FixTraced, Merged
from shiftline.reports.figures import periods
from shiftline_tui.room.stopwatch import Stopwatch
from world import PASS, SUBMIT, put, ticket_of

# Ten cents a call, with half of the input read from the cache.
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 500}}


def test_the_report_adds_up_and_never_calls_unmeasured_time_zero(world, model):
    world.configure(models={"default": {"max_output_tokens": 1000, "price": {"input": 0, "output": 1000}}})
    model.developer = lambda asked: Said(
        [*put(ticket_of(asked), str(len(model.asked))).calls, *SUBMIT.calls], usage=USAGE
    )
    model.tester = Said(model.tester[0].calls, usage=USAGE)
    model.reviewer = Said(PASS.calls, usage=USAGE)
    world.approve(world.build().id)
    assert "Minutes per merge    unmeasured" in world.view("report")
    assert next(csv.DictReader(world.view("report", "--csv").splitlines()))["minutes_a_merge"] == "unmeasured"
    first = world.build()
    world.line.merges.viewed(first, 60)
    world.reject(first.id, "Again.")
    world.line.tick()
    world.line.merges.viewed(second := world.line.inbox()[0], 30)
    world.approve(second.id)
    world.build()
    world.line.move("T-3", "dropped")
    report = world.view("report", "--since", "7d", "--json")
    expected = {
        **{"merges": 2, "by_hand": 2, "by_rule": 0, "measured_merges": 1, "unmeasured_merges": 1},
        **{"minutes_a_merge": 1.5, "rework_rate": 0.333333, "revert_rate": 0, "cache_share": 0.5},
        **{"spend_usd": 1.2, "usd_a_merge": 0.45, "dropped_usd": 0.3},
    }
    assert {name: report[name] for name in expected} == expected
    assert 0 < report["waiting_minutes_median"] <= report["waiting_minutes_longest"]
    (before,) = world.line.report("2020-01-01", "2020-12-31")
    assert (before.merges, before.minutes_a_merge, before.cache_share) == (0, None, None)
    assert "1.5*" in world.view("report", "--by", "month")
    first = world.events(Merged)[0]
    world.line.journal.append(FixTraced(ticket="T-1", request=first.request, merge=first.merge, fix="T-9", by="test"))
    expected = {"merges": 2, "usd_a_merge": 0.45, "rework_rate": 0.5, "line_rework_rate": 0, "faults": 1}
    for by, name in [("model", "openai/scripted"), ("kind", "behavior")]:
        (group,) = world.view("report", "--by", by, "--json")
        assert group == group | expected | {"group": name}
        assert world.view("report", "--by", by).split()[-7:] == [name, "2", "$0.45", "50%", "0%", "1", "(50%)"]
        assert next(csv.DictReader(world.view("report", "--by", by, "--csv").splitlines()))["group"] == name
    assert "Nothing was merged" in world.view("report", "--by", "kind", "--until", "2020-01-01")


def test_a_period_is_cut_at_local_midnights_and_takes_in_its_last_day():
    zone = ZoneInfo("Europe/Ljubljana")
    assert [(end - start) / 3600 for start, end in periods("2026-03-28", "2026-03-30", "day", zone, 0)] == [24, 23, 24]
    weeks = periods("2026-03-01", "2026-03-10", "week", zone, 0)
    assert [datetime.fromtimestamp(start, zone).day for start, _ in weeks] == [1, 2, 9]
    for since, until, step, said in [
        ("last week", "", "", "is not a date"),
        ("2026-02-02", "2026-01-01", "", "ends before"),
        ("1990-01-01", "", "day", "over 1,000 rows"),
    ]:
        with pytest.raises(ShiftlineError, match=said):
            periods(since, until, step, zone, 0)


def test_time_counts_only_while_a_request_is_on_screen_and_the_operator_is_there():
    now, seen = SimpleNamespace(at=0), {}
    one, two = (SimpleNamespace(id=name, key=name) for name in ("R-1", "R-2"))
    watch = Stopwatch(lambda request, took: seen.update({request.id: seen.get(request.id, 0) + took}), lambda: now.at)
    for now.at, step in [
        (5, lambda: watch.watch(one)),
        (20, watch.touch),
        (9000, lambda: watch.watch(two)),
        (20_000, watch.touch),
        (20_010, lambda: watch.touch(present=False)),
        (20_030, lambda: watch.watch(None)),
    ]:
        step()
    assert seen == {"R-1": 75, "R-2": 10}
