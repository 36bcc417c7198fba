import os
import subprocess
import threading
import time
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from shiftline.config import Clock
from shiftline.demo.server import call
from shiftline.engine.cron import Alarm, within
from shiftline.line import AlreadyRunning
from terminal import terminal
from world import SHIFTLINE, SUBMIT, WRITE, processes, run, spec, ticket_of, until

NEW_YORK = ZoneInfo("America/New_York")
HOURLY = Clock(schedule="0 * * * *", timezone="America/New_York")


def rings(start, minutes):
    alarm = Alarm()
    alarm.rings(HOURLY, start.timestamp())
    moments = (start.timestamp() + 60 * minute for minute in minutes)
    return [f"{datetime.fromtimestamp(now, NEW_YORK):%H:%M}" for now in moments if alarm.rings(HOURLY, now)]


def test_the_schedule_is_kept_in_its_zone_across_both_changes_of_the_clocks():
    assert rings(datetime(2022, 3, 12, 22, 30, tzinfo=NEW_YORK), range(1, 240)) == ["23:00", "00:00", "01:00", "03:00"]
    assert rings(datetime(2022, 11, 6, 0, 30, tzinfo=NEW_YORK), range(1, 180)) == ["01:00", "01:00", "02:00"]


def test_a_jump_of_nine_hours_is_one_catch_up_and_a_jump_back_loses_no_wake_up():
    start = datetime(2022, 6, 1, 22, 30, tzinfo=NEW_YORK)
    assert rings(start, [1, *range(540, 569)]) == ["07:30"]
    assert rings(start, range(-540, -480)) == ["14:00"]


@pytest.mark.parametrize(("hour", "inside"), [(21, False), (22, True), (3, True), (6, True), (7, False)])
def test_hours_may_span_midnight(hour, inside):
    assert within("22:00-6:30", HOURLY, datetime(2022, 6, 1, hour, tzinfo=NEW_YORK).timestamp()) is inside


def test_outside_working_hours_nothing_starts_and_the_ticket_says_why(world):
    later = datetime.now(NEW_YORK) + timedelta(hours=2)
    hours = f"{later:%H:%M}-{later + timedelta(hours=1):%H:%M}"
    world.configure(clock={"hours": hours, "timezone": "America/New_York"})
    world.line.add("Make it", lane="ready")
    assert not world.line.tick()
    assert hours in world.why()


def test_a_running_line_wakes_for_the_board_and_for_a_decision_and_survives_a_bad_edit(world):
    world.configure(clock={"schedule": "0 0 1 1 *", "parallel": 1, "max_waiting": 1})
    with world.running():
        with pytest.raises(AlreadyRunning):
            world.line.tick()
        world.line.add("First", lane="ready")
        world.line.add("Second", lane="ready")
        until(world.line.inbox)
        assert world.lane("T-2") == "ready"
        (world.vault / "shiftline.toml").write_text("[oops")
        world.line.approve("R-1")
        until(lambda: world.lane("T-2") == "review")


def test_a_detached_line_outlives_its_terminal_says_whether_it_stays_awake_and_stops(world, monkeypatch):
    monkeypatch.setenv("WAKEPY_FORCE_FAILURE", "1")
    world.configure(clock={"keep_awake": True})
    with terminal(SHIFTLINE, "run", "--detach", "--vault", world.vault) as window:
        assert "This machine may sleep" in window.shows("exit=0")
    world.line.add("Make it", lane="ready")
    until(world.line.inbox)
    assert world.cli("stop") == "Stopped.\n"
    world.line.close()
    until(lambda: not processes(str(world.vault)))


def test_the_machine_is_kept_awake_where_it_can_be(world, monkeypatch):
    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")
    world.configure(clock={"keep_awake": True})
    import wakepy

    with world.running():
        until(wakepy.modecount)
        assert world.line.status().may_sleep is None
    assert wakepy.modecount() == 0


def test_pause_lets_the_command_end_starts_no_more_and_resume_carries_on_in_the_same_run(world):
    world.model.developer = [run("sleep 1.5; echo ended"), WRITE, SUBMIT]
    world.line.add("Make it", lane="ready")
    with world.ticking():
        until(lambda: any("sleep" in one.doing for one in world.line.runs()))
        world.line.pause()
    assert (len(world.model.asked), world.line.transcript("run-1")[-1]["content"]) == (1, "ended\n[exit 0]")
    world.line.resume()
    world.line.tick()
    assert [asked.turn for asked in world.model.to("developer")] == [0, 1, 2]
    assert world.lane() == "review"


def test_one_run_can_be_stopped_while_the_others_go_on(world):
    marker = f"600.{os.getpid()}"
    world.model.developer = lambda asked: [WRITE, run(f"sleep {marker}") if ticket_of(asked) == "T-1" else SUBMIT]
    for title in ("Slow", "Quick"):
        world.line.add(title, lane="ready")
    with world.ticking():
        until(lambda: processes(f"sleep {marker}"))
        assert "T-1 is in backlog" in world.cli("stop", "T-1")
    assert (world.lane("T-1"), world.lane("T-2"), processes(f"sleep {marker}")) == ("backlog", "review", [])
    assert "no run to stop" in world.cli("stop", "T-1", code=1)


def test_a_message_is_read_on_the_next_turn_even_if_that_was_to_be_the_hand_off(world):
    arrived, release = world.model.hold("developer", 1)
    world.line.add("Make it", lane="ready")
    with world.ticking():
        assert arrived.wait(60)
        assert "developer reads it" in world.cli("post", "run-1", "Call it marks.txt.")
        release.set()
    assert [asked.last for asked in world.model.to("developer")][2:] == ["<operator>\nCall it marks.txt.\n</operator>"]
    assert "Call it marks.txt." in world.model.to("reviewer")[0].last
    assert "no agent would read it" in world.cli("post", "T-1", "Too late", code=1)


def test_parallel_runs_go_at_once_but_tickets_with_the_same_files_take_turns(world):
    world.configure(clock={"parallel": 3})
    together, files = threading.Barrier(2, timeout=60), {"T-1": ["src/**"], "T-2": ["src/a.py"], "T-3": ["docs/**"]}
    for name, paths in files.items():
        world.line.add(name, lane="ready")
        world.edit(name, "lane:", f"files: {paths}\nlane:")

    def before(asked):
        if (asked.agent, asked.turn) == ("developer", 0) and ticket_of(asked) != "T-2":
            together.wait()
            reasons.append(world.why("T-2"))

    reasons, world.model.before = [], before
    world.line.tick()
    assert reasons[0].startswith("it takes turns with T-1")
    order = [ticket_of(asked) for asked in world.model.asked if ticket_of(asked) != "T-3"]
    assert order == sorted(order)
    assert len(world.line.inbox()) == 3


def test_max_waiting_paces_new_tickets_and_lets_rework_go_on(world):
    world.configure(clock={"max_waiting": 1, "parallel": 1})
    world.model.planner = [spec()]
    for title in ("First", "Second"):
        world.line.add(title, lane="ready")
    world.line.tick()
    assert "max_waiting" in world.why("T-2")
    world.model.developer = lambda asked: [call("write", path=f"{ticket_of(asked)}.txt", content="again"), SUBMIT]
    world.reject("R-1", "Again.")
    world.line.tick()
    assert (world.lane("T-1"), world.lane("T-2")) == ("review", "ready")
    world.approve("R-2")
    world.line.tick()
    assert world.lane("T-2") == "review"


def test_a_killed_engine_is_replaced_without_a_signal_and_its_run_pays_for_no_finished_turn(world):
    marker = f"601.{os.getpid()}"
    world.model.developer = [WRITE, run(f"sleep {marker}"), SUBMIT]
    world.line.add("Make it", lane="ready")
    engine = world.engine_process()
    until(lambda: processes(f"sleep {marker}"))
    engine.kill()
    engine.wait()
    until(lambda: not processes(f"sleep {marker}"))
    with subprocess.Popen(["sleep", "60"]) as stranger:
        for lock in (world.vault / ".shiftline").glob("*.lock"):
            lock.write_text(str(stranger.pid))
        assert not world.line.stop()
        world.line.tick()
        assert stranger.poll() is None
        stranger.kill()
    assert [asked.turn for asked in world.model.to("developer")] == [0, 1, 2]
    assert "may or may not have taken effect" in world.model.results()[1]
    assert world.lane() == "review"


def test_a_hundred_wake_ups_leave_no_child_thread_or_open_file(world):
    def held():
        children = [pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]
        return len(list(Path("/proc/self/fd").iterdir())), len(children), threading.active_count()

    world.build()
    time.sleep(0.5)
    before = held()
    for _ in range(100):
        world.line.tick()
    assert all(now <= then for now, then in zip(held(), before, strict=True))
