import os
import time

from shiftline.demo.server import call
from shiftline.watchers.retention import MAX_LOG_BYTES
from starts import after_a_build
from world import SUBMIT, WRITE, put, run


def next_day(world, days=1):
    for file in [world.vault / ".shiftline/tidied", *(world.vault / ".shiftline/runs").glob("*")]:
        os.utime(file, (time.time() - days * 86400 - 1,) * 2)
    world.line.tick()


def workspaces(world):
    return sorted(folder.name for folder in world.folder.glob("state/shiftline/*/workspaces/*"))


@after_a_build
def test_only_old_transcripts_of_finished_tickets_go_and_their_cost_stays(world):
    world.approve("R-1")
    world.build()
    log = world.vault / ".shiftline/engine.log"
    log.write_bytes(b"x" * (MAX_LOG_BYTES + 1))
    next_day(world, 89)
    assert world.line.transcript("run-1") and log.stat().st_size == 0 < log.with_suffix(".log.1").stat().st_size
    next_day(world, 90)
    assert sorted(file.stem for file in (world.vault / ".shiftline/runs").iterdir()) == ["run-4", "run-5", "run-6"]
    assert world.line.spend(ticket="T-1").usd > 0
    for command in ("log", "context"):
        assert "retention.transcript_days" in world.cli(command, "run-1")


def test_an_idle_workspace_goes_and_its_work_is_kept(world, model):
    merge = world.build(WRITE, SUBMIT)
    for _ in range(2):
        world.build(put("half.txt", "half done\n"), call("ask", question="Go on?"))
    world.line.move("T-2", "backlog")
    world.build(run("git clone -q . inner && touch inner/work"), call("ask", question="Go on?"))
    world.line.move("T-4", "backlog")
    next_day(world)
    assert workspaces(world) == ["T-1", "T-2", "T-3", "T-4"]
    world.configure(retention={"workspace_days": 0})
    next_day(world)
    assert workspaces(world) == ["T-3", "T-4"] and "a git repository of its own" in world.said()
    assert "Merged T-1" in world.approve(merge.id)
    model.developer = [run("cat half.txt"), SUBMIT]
    world.line.move("T-2", "ready")
    world.line.tick()
    assert model.results() == ["half done\n[exit 0]"] and world.lane("T-2") == "review"
