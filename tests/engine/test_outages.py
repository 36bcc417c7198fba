import os
import shutil
import threading
import time
from collections import namedtuple

import pytest

from shiftline.demo.server import Said
from shiftline.engine import cron as timetable
from shiftline.errors import ShiftlineError
from shiftline.journal.events import BackedOff, Postponed
from shiftline.journal.results.preview import Previewed
from shiftline.pipeline.progress import progress_of
from starts import after_a_build
from world import SUBMIT, WRITE, call, git, until, write


def test_a_rate_limit_is_waited_out_for_as_long_as_the_provider_asks_and_costs_nothing(world):
    times, errors = (
        [],
        [Said(status=429, text="slow down", headers={"Retry-After": "2"}), Said(status=503, text="down")],
    )
    world.model.before = lambda asked: times.append(time.monotonic()) or (errors.pop(0) if errors else None)
    assert world.build().asks.kind == "merge"
    assert times[1] - times[0] >= 2
    assert times[2] - times[1] >= 2
    assert (world.line.status().calls, len(world.line.runs())) == (4, 3)


def test_a_long_outage_frees_the_line_blocks_nothing_and_is_reported_once_if_it_lasts(world):
    world.model.before = lambda asked: Said(status=429, text="later", headers={"Retry-After": "3600"})
    world.configure(clock={"parallel": 1, "stalled_minutes": 1e-9})
    for title in ("First", "Second"):
        world.line.add(title, lane="ready")
    for _ in range(3):
        world.line.tick()
    assert len(world.model.asked) == 1
    assert world.events(BackedOff)[0].until > time.time() + 3500
    assert (world.lane("T-1"), world.lane("T-2")) == ("building", "ready")
    assert world.why("T-2") == "it waits for T-1 to get going again"
    (request,) = world.line.inbox()
    assert "later" in request.asks.detail


def test_an_agent_falls_back_to_the_model_that_its_note_names(world):
    world.configure(models={"spare": {"name": "openai/spare", "api_base": world.address}})
    note = world.vault / "agents/developer.md"
    note.write_text(note.read_text().replace("model: default", "model: default\nfallback: spare"))
    down = Said(status=500, text="down")
    world.model.before = lambda asked: down if (asked.agent, asked.body["model"]) == ("developer", "scripted") else None
    assert world.build().asks.kind == "merge"
    assert [asked.body["model"] for asked in world.model.to("developer")][:2] == ["scripted", "spare"]


@pytest.mark.parametrize("by", ["approve", "resume"])
def test_a_bad_key_pauses_the_line_with_one_request_and_a_mended_one_needs_no_restart(world, by):
    world.keys(MODEL_KEY="sk-wrong-0123456789")
    world.configure(models={"default": {"api_key_env": "MODEL_KEY"}})
    world.model.before = lambda asked: (
        Said(status=401, text=f"Bad key {key}") if "wrong" in (key := asked.headers["Authorization"]) else None
    )
    for title in ("First", "Second", "Third"):
        world.line.add(title, lane="ready")
    with world.running():
        until(lambda: world.line.status().engine == "paused" and not world.line.runs(state="running"))
        (request,) = world.line.inbox()
        assert "sk-wrong" not in request.asks.title
        assert "blocked" not in {card.lane for card in world.line.tickets()}
        world.keys(MODEL_KEY="sk-right-0123456789")
        world.line.approve(request.id) if by == "approve" else world.line.resume()
        until(lambda: [one.asks.kind for one in world.line.inbox()] == ["merge"] * 3)


def test_a_failed_push_backs_off_and_costs_neither_an_attempt_nor_a_call(world, monkeypatch):
    monkeypatch.setattr(timetable, "_FIRST_DELAY_SECONDS", 0.5)
    world.use_bare_product()
    world.configure(live={"staging": "true"})
    write(world.bare, {"hooks/pre-receive": "#!/bin/sh\necho maintenance; exit 1\n"})
    git(world.bare, "config", "core.hooksPath", "hooks")
    (world.bare / "hooks/pre-receive").chmod(0o755)
    world.line.add("Make it", lane="ready")
    until(lambda: world.line.tick() is not None and len(world.events(Postponed)) == 2)
    first, second = (entry.event.until - entry.at for entry in world.line.journal.entries([Postponed]))
    assert second > 1.5 * first
    assert "maintenance" in world.events(Postponed)[0].reason
    (world.bare / "hooks/pre-receive").unlink()
    until(lambda: world.line.tick() is not None and world.line.inbox())
    assert (progress_of(world.line.journal, "T-1").attempts, len(world.model.asked), world.lane()) == (0, 4, "review")


def test_parallel_runs_cannot_together_pass_the_days_budget(world):
    world.configure(
        clock={"parallel": 4},
        budget={"day_usd": 2.5},
        models={"default": {"max_output_tokens": 1000, "price": {"input": 0, "output": 1000}}},
    )
    dear = Said(WRITE.calls, usage={"prompt_tokens": 10, "completion_tokens": 1000})
    world.model.developer = lambda asked: time.sleep(0.5) or dear
    for number in range(4):
        world.line.add(f"Ticket {number}", lane="ready")
    world.line.tick()
    assert (len(world.model.asked), world.line.status().spend_usd) == (2, 2)
    assert [one.asks.kind for one in world.line.inbox()] == ["spend"]


def test_a_call_cut_off_in_flight_stays_counted_after_the_restart(world):
    world.configure(
        budget={"ticket_usd": 1.5},
        models={"default": {"max_output_tokens": 1000, "price": {"input": 0, "output": 1000}}},
    )
    arrived, release = world.model.hold("developer")
    world.line.add("Make it", lane="ready")
    engine = world.engine_process("tick")
    assert arrived.wait(90)
    engine.kill()
    engine.wait()
    release.set()
    world.line.tick()
    assert (len(world.model.asked), world.line.status().spend_usd) == (1, 1)
    assert world.line.inbox()[0].asks.kind == "spend"
    world.configure(budget={"ticket_usd": 10})
    world.line.tick()
    assert [one.asks.kind for one in world.line.inbox()] == ["merge"]


def test_a_check_that_fails_on_a_full_disk_costs_the_ticket_nothing(world, monkeypatch):
    full, usage = threading.Event(), shutil.disk_usage
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(0) if full.is_set() else usage(path)
    )
    world.model.before = lambda asked: full.set() if asked.turn == 1 else None
    world.line.add("Make it", lane="ready")
    with pytest.raises(ShiftlineError, match="is full"):
        world.line.tick()
    assert "is full" in world.line.status().problem
    full.clear()
    world.line.tick()
    assert (world.lane(), len(world.model.asked)) == ("review", 4)


@after_a_build
def test_rework_goes_on_while_the_operator_has_its_branch_checked_out(world):
    git(world.product, "checkout", "-q", "shiftline/T-1")
    world.model.developer = [call("write", path="T-1.txt", content="better"), SUBMIT]
    world.reject("R-1", "Better, please.")
    world.line.tick()
    assert "you have the branch checked out" in world.line.request("R-2").merge.evidence.result(Previewed).held
    world.approve("R-2")
    assert git(world.product, "show", "main:T-1.txt") == "better"


def test_a_lock_left_in_the_vault_makes_one_request_that_goes_with_it(world):
    world.configure(clock={"stalled_minutes": 1e-9})
    world.line.add("Make it", lane="ready")
    lock = world.vault / ".git/index.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    for _ in range(3):
        with pytest.raises(ShiftlineError, match=r"index\.lock"):
            world.line.tick()
    assert [one.asks.title for one in world.line.inbox()] == ["The vault cannot be written."]
    lock.unlink()
    world.line.tick()
    assert [one.asks.kind for one in world.line.inbox()] == ["merge"]


def test_a_hook_that_is_added_during_a_run_sees_its_next_call(world):
    arrived, release = world.model.hold("developer")
    world.model.developer = [WRITE, call("ask", question="Enough?")]
    world.line.add("Make it", lane="ready")
    with world.ticking():
        assert arrived.wait(60)
        world.hook("echo not now >&2; exit 2")
        release.set()
    assert "not now" in world.model.results()[0]
    assert (len(world.line.runs()), len(world.model.asked)) == (1, 2)
