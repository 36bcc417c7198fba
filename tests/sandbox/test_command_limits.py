import shutil
import uuid

import psutil
import pytest

from shiftline.config import Config
from shiftline.journal.results.check import Checked
from shiftline.sandbox.base import Command
from shiftline.secrets import NO_SECRETS
from shiftline.trees.clean import clean_tree
from shiftline.trees.making import Trees
from world import SUBMIT, commit, need, processes, run, until

# Each of these also ends by itself: it takes a fixed amount, and waits for a fixed time.
HOG = "perl -e '$x = 1; $x x= 150_000_000; sleep 20'"
BOMB = "bomb() { if [ $1 -gt 0 ]; then bomb $(($1 - 1)) & bomb $(($1 - 1)) & fi; sleep MARKER; }; bomb 6"
FILL = "head -c 12M /dev/zero"


@pytest.fixture(params=["bubblewrap", pytest.param("srt", marks=pytest.mark.slow)])
def limited(request, tmp_path, sandboxed):
    """Runs a script in a tree, under the limits that are given."""
    need(request.param != "srt" or shutil.which("srt"), "srt")
    commit(tmp_path / "product", {"a.txt": "one\n"})

    def run_script(script, **limits):
        settings = {
            "product": {"repo": str(tmp_path / "product")},
            "checks": {"tests": "true"},
            "models": {"default": {"name": "openai/scripted"}},
            "boundary": {"sandbox": request.param, **limits},
        }
        trees = Trees(Config.model_validate(settings), tmp_path / "vault", tmp_path / "line", NO_SECRETS)
        with clean_tree(trees, trees.mirror.fetch_base(), None) as tree:
            return trees.sandbox.run(tree, Command(script))

    return run_script


def test_a_fork_bomb_is_stopped_and_leaves_no_process(limited):
    marker = f"20.{uuid.uuid4().int % 10**9}"
    result = limited(BOMB.replace("MARKER", marker), processes=40)
    assert "more than 40 processes at once. The operator can raise boundary.processes" in str(result)
    until(lambda: not processes(f"sleep {marker}"), 10)


def test_memory_is_summed_over_processes_and_shared_pages_count_once(limited):
    assert "boundary.memory_mb" in limited(f"({HOG} &); {HOG} & {HOG}", memory_mb=400).ending
    assert limited("perl -e '$x = 1; $x x= 100_000_000; fork; fork; fork; sleep 1'", memory_mb=400).ok


def test_the_disk_limit_covers_every_place_that_a_command_can_write(limited):
    result = limited(f"for folder in . ~ /tmp /dev/shm; do {FILL} >$folder/file; done; sleep 20", disk_mb=40)
    assert "more than 40 MB of files. The operator can raise boundary.disk_mb" in str(result)
    assert "boundary.disk_mb" in limited(f"exec 3>file; rm file; {FILL} >&3; sleep 20", disk_mb=10).ending


def test_a_limited_command_gives_way_to_the_engine_and_an_unlimited_one_runs_as_before(limited):
    script = "nice; cat /proc/self/oom_score_adj; ionice"
    niceness = psutil.Process().nice()
    assert limited(script).output == f"{max(niceness, 10)}\n1000\nbest-effort: prio 7\n"
    assert limited(script, memory_mb=0, processes=0, disk_mb=0).output.startswith(f"{niceness}\n")


def test_both_the_agent_and_a_check_are_told_which_was_passed(world, sandboxed):
    world.configure(boundary={"memory_mb": 100}, checks={"tests": f"test ! -e new || {HOG}"}, budget={"attempts": 1})
    world.build(run(f"touch new; echo so far; {HOG}"), SUBMIT)
    reason = (
        "[stopped: it used more than 100 MB of memory. The operator can raise boundary.memory_mb in shiftline.toml]"
    )
    assert world.model.results()[0].startswith(f"so far\n{reason}")
    assert world.events(Checked)[0].results[0].output == reason
