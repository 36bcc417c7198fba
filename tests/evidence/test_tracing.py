"""Tracing a fix to the merge that it mends, by its test and by `caused_by`."""

import sys

import pytest

from shiftline import ShiftlineError
from shiftline.checks.named_runs import FreshTrees
from shiftline.evidence.proof.tracing import FaultOrigin, HeldMerge, Tracer
from shiftline.evidence.proof.trials import Trials
from shiftline.journal.events import FixTraced, Merged
from shiftline.journal.evidence import CheckResult, Proof
from shiftline.merging.history import merged_change
from shiftline.merging.traces import record_trace
from shiftline.requests.recording import decide
from world import PLAIN_PYTEST, PRODUCT, SUBMIT, commit, git, put, ticket_of, write

SUITE = "sh tests/run.sh"
ADD = PRODUCT["calc.sh"]
HALF, BROKEN = (f"{ADD}half() {{ echo $(($1 {way})); }}\n" for way in ("/ 2", ">> 1"))
TEST_HALF = '. ./calc.sh\n[ "$(half -3)" = -1 ]\n'
FIX = {"calc.sh": HALF, "tests/test_half.sh": TEST_HALF}


class History:
    """A product's commits, made with git alone, and a search of them that counts the trees it tries."""

    def __init__(self, world, monkeypatch):
        self.world, self.merges, self.trees = world, [], 0
        run = Trials.run

        def counted(*args, **options):
            self.trees += 1
            return run(*args, **options)

        monkeypatch.setattr(Trials, "run", counted)

    def merge(self, *changes):
        for files in changes:
            self.record(commit(self.world.product, files))

    def record(self, merge, **fields):
        fields = {"commit": merge, "ticket": f"T-{len(self.merges) + 1}", "request": "R-1"} | fields
        self.merges.append(Merged(merge=merge, **fields))

    def trace(self, files, command=SUITE, names=(), seconds=300):
        base, head = git(self.world.product, "rev-parse", "HEAD"), commit(self.world.product, files)
        trees = self.world.line._trees()
        trees.mirror.fetch_base()
        git(self.world.product, "reset", "-q", "--hard", base)
        green = [CheckResult(name="tests", command=command, passed=True, seconds=1, output="")]
        trials = Trials(FreshTrees(trees, base, lambda: None, lambda: False), base, head, green)
        proof = Proof(failing={command: list(names)}, kinds={command: "test"})
        self.trees = 0
        held = [HeldMerge(merged, merged_change(merged), merged.merge) for merged in self.merges]
        return Tracer(trials, proof, held, seconds).trace()


@pytest.fixture
def history(world, monkeypatch):
    return History(world, monkeypatch)


def others(number, name="other"):
    return [{f"{name}-{one}.txt": "made\n"} for one in range(number)]


def test_a_fix_is_traced_among_many_merges_and_a_feature_costs_at_most_one_tree(history):
    history.merge(*others(3), {"calc.sh": HALF}, *others(3, "more"), {"calc.sh": BROKEN}, *others(3, "last"))
    assert (history.trace(FIX).merged.ticket, history.trees) == ("T-8", 5)

    new_file = {"new.txt": "made\n", "tests/test_new.sh": "test -f new.txt\n"}
    new_name = {"calc.sh": f"{BROKEN}two() {{ echo 2; }}\n", "tests/test_two.sh": '. ./calc.sh\n[ "$(two)" = 2 ]\n'}
    for feature in (new_file, new_name):
        assert (history.trace(feature), history.trees) == (FaultOrigin(), 0)
    new_behavior = {"calc.sh": BROKEN.replace("+ $2", "+ $2 + ${3:-0}")}
    new_behavior["tests/test_three.sh"] = '. ./calc.sh\n[ "$(add 1 1 1)" = 3 ]\n'
    assert (history.trace(new_behavior), history.trees) == (FaultOrigin(), 1)
    assert history.trace(FIX, seconds=0) == FaultOrigin(cut_short="its 0 seconds ran out")


def test_a_fix_in_another_file_than_the_fault_is_traced_by_its_named_test(world, history):
    world.configure(boundary={"readable": [sys.prefix, sys.base_prefix]})
    shop = "from rates import RATE\n\n\ndef tax(total):\n    return total * RATE\n"
    commit(world.product, {"shop.py": shop, "rates.py": "RATE = 0.5\n"})
    history.merge(*others(2), {"rates.py": "RATE = 50\n"}, *others(2, "more"))
    tests = (
        "import shop\n\n\ndef test_tax():\n    assert shop.tax(4) == 2\n\n\ndef test_new():\n    assert shop.new()\n"
    )
    fix = {
        "shop.py": shop.replace("* RATE", "* RATE / 100") + "\n\ndef new():\n    return 1\n",
        "tests/test_shop.py": tests,
    }
    names = ["tests/test_shop.py::test_tax", "tests/test_shop.py::test_new"]
    origin = history.trace(fix, f"{sys.executable} -B -m {PLAIN_PYTEST} -q", names)
    assert (origin.merged.ticket, origin.tests) == ("T-3", names[:1])


def test_a_commit_that_the_line_did_not_merge_blames_no_merge(world, history):
    history.merge({"calc.sh": HALF})
    by_hand = commit(world.product, {"calc.sh": BROKEN})
    history.merge(*others(1))
    origin = history.trace(FIX)
    assert (origin.merged, origin.outside) == (None, by_hand)


def test_a_flaky_test_and_a_suite_that_fails_without_the_new_test_blame_nobody(history):
    history.merge({"calc.sh": HALF}, {"calc.sh": BROKEN})
    every_other_run = f"test -e ran && rm ran && exit\ntouch ran\n{TEST_HALF}"
    assert history.trace(FIX | {"tests/test_half.sh": every_other_run}).merged is None
    history.merge({"calc.sh": HALF}, {"calc.sh": f"{HALF}# Halves.\n", "tests/test_date.sh": "false\n"})
    history.merge({"calc.sh": f"{HALF}# Halves.\n", "tests/test_date.sh": "true\n", "tests/test_late.sh": "false\n"})
    assert history.trace(FIX).merged is None


def test_an_old_commit_gets_no_network_or_secret_and_blames_nobody_if_it_cannot_be_set_up(world, history):
    world.keys(TOKEN="a-secret-for-set-up")
    world.configure(product={"setup": "sh install.sh", "setup_secrets": ["TOKEN"]})
    commit(world.product, {"calc.sh": HALF, "install.sh": 'test -n "$TOKEN"\n'})
    history.merge({"calc.sh": BROKEN, "install.sh": "true\n"})
    origin = history.trace(FIX)
    assert origin.merged is None and origin.cut_short.startswith("`sh install.sh` fails at")


def test_a_rebased_change_is_named_for_any_of_its_commits_and_so_is_a_merge_behind_a_pull(world, history):
    product = world.product
    base = commit(product, {"calc.sh": HALF})
    git(product, "switch", "-qc", "change")
    picked = [commit(product, {"calc.sh": BROKEN}), commit(product, {"more.txt": "made\n"})]
    git(product, "switch", "-q", "main")
    history.merge(*others(1))
    git(product, "cherry-pick", *picked)
    history.record(git(product, "rev-parse", "HEAD"), commit=picked[1], base=base)
    git(product, "merge", "-q", "-s", "ours", "-m", "Keep the branch's commits", "change")
    assert history.trace(FIX).merged.ticket == "T-2"

    history.merge({"calc.sh": HALF})
    git(product, "branch", "own")
    history.merge({"calc.sh": BROKEN}, *others(1, "more"))
    git(product, "switch", "-q", "own")
    commit(product, {"own.txt": "made\n"})
    git(product, "merge", "-q", "-m", "Pull", "main")
    git(product, "switch", "-qC", "main")
    assert history.trace(FIX).merged.ticket == "T-4"


def test_the_card_names_the_one_merge_of_a_squashed_batch_and_it_is_counted_once(world):
    commit(world.product, {"calc.sh": HALF})
    world.configure(product={"merge": "squash"})
    world.model.developer = lambda asked: [
        put("calc.sh", BROKEN) if ticket_of(asked) == "T-1" else put(f"{ticket_of(asked)}.txt", "made\n"),
        SUBMIT,
    ]
    world.line.add_list("One\nTwo", lane="ready")
    world.line.tick()
    for request in sorted(world.line.inbox(), key=lambda request: request.ticket, reverse=True):
        decide(world.line.journal, request.id, "approved", "", "operator")
    world.line.settle()

    request = world.build(*(put(*file) for file in FIX.items()), SUBMIT)
    record_trace(world.line.journal, world.events(FixTraced)[0])
    world.line.edit("T-3", caused_by="T-1")
    (traced,), merged = world.events(FixTraced), world.line.journal.latest(Merged, "T-1")
    assert (traced.ticket, traced.merge, traced.fix, traced.by) == ("T-1", merged.merge, "T-3", "test")
    assert f"Caused by the merge of T-1 ({merged.merge[:7]})" in " ".join(world.view("show", request.id).split())


def test_caused_by_names_a_merged_ticket_and_is_counted_once(world):
    first = world.build()
    for name, error in (("T-9", "T-9, which is no ticket"), ("t1", "T-1, which the line has not merged")):
        with pytest.raises(ShiftlineError, match=error):
            world.line.add("Fix it", caused_by=name)
    world.approve(first.id)

    assert world.view("add", "Fix it", "--lane", "backlog", "--caused-by", "1", "--json")["caused_by"] == "T-1"
    world.line.add("Proposed", lane="backlog", caused_by="T-1", source="your assistant")
    assert [event.fix for event in world.events(FixTraced)] == ["T-2"]
    note = "\ufeff---\r\nlane: ready\r\ncaused_by: {}\r\n---\r\n# By hand\r\n"
    write(world.vault, {"tickets/T-4.md": note.format("T-1 # the rounding"), "tickets/T-5.md": note.format("T-77")})
    world.line.move("T-3", "blocked")
    world.line.tick()
    world.line.edit("T-2", title="Fix it now")
    world.line.tick()
    assert sorted(event.fix for event in world.events(FixTraced)) == ["T-2", "T-3", "T-4"]
    assert world.lane("T-5") == "ready" and "names T-77, which is no ticket" in world.why("T-5")
    assert world.said().count("names T-77") == 1
    assert "as the ticket says" in world.view("show", world.line.requests("T-4")[-1].id)
