"""Operator actions in any order. After each one, the design's principles must hold."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from itertools import cycle, islice
from operator import methodcaller
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from shiftline.demo.server import call, serve
from shiftline.errors import Interrupted, ShiftlineError
from shiftline.identity.product import OtherRepository
from shiftline.journal import views
from shiftline.journal.events import Built, Carried, EngineStopAsked, Merged, Pushed, TicketMoved
from shiftline.lifecycle.transitions import BY_HAND, TRANSITIONS
from shiftline.line import Line
from shiftline.merging.stacks import current_change
from shiftline.requests.recording import decide
from world import SUBMIT, Script, World, commit, git, put, template, ticket_of

TICKETS = ("T-1", "T-2", "T-3")
tickets = st.sampled_from(TICKETS)
picks = st.integers(0, 3)
BY_THE_LINE = {(a, b) for move in TRANSITIONS if move is not BY_HAND for a in move.sources for b in move.targets}

# A few short sequences would miss some of these by chance, so each sequence begins with one, while requests wait.
FIRST_ACTS = [
    methodcaller("edit_the_variables", approved_first=True),
    methodcaller("go_on_in_a_copy", original="stays"),
    methodcaller("name_another_product_for_a_moment", key="repo"),
    lambda operator: (operator.approve_every_merge(), operator.revert(ticket="T-1", at_once=True)),
    methodcaller("merge_in_a_second_vault"),
    methodcaller("restore_a_backup", approves_meanwhile=True),
    methodcaller("name_another_product_for_a_moment", key="base"),
    methodcaller("move", ticket="T-1", lane="dropped", in_the_note=True),
    methodcaller("merge_by_hand", pick=1, how="--squash"),
    methodcaller("crash_in_a_restack", event=Built),
    methodcaller("go_on_in_a_copy", original="is deleted"),
    methodcaller("reset_the_vault"),
]


class Operator(RuleBasedStateMachine):
    """T-2 comes after T-1, and T-3 asks a question first. With stacks, T-3 comes after T-2.

    Each ticket writes one file, named after itself.
    """

    root: Path
    stack: int
    style: str
    first_acts: Iterator

    @initialize()
    def start(self):
        self.exits = ExitStack()
        self.model = Script()
        self.model.developer = self.develop
        folder = Path(tempfile.mkdtemp(dir=self.root))
        self.world = world = World(folder, self.model, self.exits.enter_context(serve(self.model)))
        world.configure(
            boundary={"sandbox": "none"}, clock={"parallel": 3, "stack": self.stack}, product={"merge": self.style}
        )
        # The check records each tree that it runs on, with the variable that it had.
        self.checked = folder / "checked"
        self.mode = 0
        check = f'sh tests/run.sh && echo "$MODE $(git rev-parse HEAD^{{tree}})" >>{self.checked}'
        world.configure(checks={"tests": check}, product={"repo": str(world.product), "env": {"MODE": "0"}})
        self.saved = self.second_vault = None
        self.first_commit = git(world.product, "rev-parse", "HEAD")
        commit(world.product, {"private.txt": "customers\n"})
        after = {"T-1": [], "T-2": ["T-1"], "T-3": ["T-2"] if self.stack else []}
        for name in TICKETS:
            world.line.add(f"Make {name}", lane="ready", after=after[name])
        self.first_vault_commit = git(world.vault, "rev-parse", "HEAD")
        self.approved, self.dropped, self.written = set(), set(), {}
        self.main = git(world.product, "rev-parse", "main")
        self.wake()
        next(self.first_acts)(self)

    def teardown(self):
        if hasattr(self, "world"):
            self.world.line.close()
            self.exits.close()

    def develop(self, asked):
        name = ticket_of(asked)
        if "The second vault" in asked.goal:
            return [put(f"second-{len(self.model.asked)}.txt", "made\n"), SUBMIT]
        question = [call("ask", question="Which way?")] if name == "T-3" else []
        return [*question, put(f"{name}.txt", f"{len(self.model.asked)}\n"), SUBMIT]

    def wake(self):
        self.world.line.tick()
        self.check_what_landed()

    def record(self, request, verdict):
        try:
            decide(self.world.line.journal, request.id, verdict, "No", "operator")
        except ShiftlineError:
            is_before_its_parent = verdict == "approved" and self.world.line.request(request.id).stacked_on
            assert is_before_its_parent or verdict not in self.world.line.choices(request)
        else:
            assert verdict in self.world.line.choices(request)
            if verdict == "approved":
                self.approved.add(request.id)

    @rule()
    def tick(self):
        self.wake()

    @rule(pick=picks, verdict=st.sampled_from(["approved", "approved", "rejected", "answered"]), at_once=st.booleans())
    def decide(self, pick, verdict, at_once):
        if inbox := self.world.line.inbox():
            self.record(inbox[pick % len(inbox)], verdict)
        if at_once:
            self.wake()

    @rule()
    def approve_every_merge(self):
        self.record_every_merge()
        self.wake()

    @rule(ticket=tickets, at_once=st.booleans())
    def revert(self, ticket, at_once):
        line = self.world.line
        with suppress(ShiftlineError):
            request = line.request(line.merges.ask_to_revert(ticket))
            if request.state == "open":
                self.record(request, "approved")
        if at_once:
            self.wake()

    @rule(ticket=tickets, lane=st.sampled_from(["backlog", "ready", "dropped"]), in_the_note=st.booleans())
    def move(self, ticket, lane, in_the_note):
        world = self.world
        if world.lane(ticket) != lane:
            self.approved -= {request.id for request in world.line.requests(ticket)}
            if in_the_note:
                world.edit(ticket, f"lane: {world.lane(ticket)}", f"lane: {lane}")
                self.wake()
            else:
                world.line.move(ticket, lane)

    @rule(ticket=tickets)
    def edit(self, ticket):
        path = self.world.vault / self.world.line.card(ticket).path
        self.written[path] = f"Wish {len(path.read_text())}."
        path.write_text(f"{path.read_text()}\n{self.written[path]}\n")
        self.approved -= {request.id for request in self.world.line.requests(ticket) if request.merge}

    @rule(steps=st.integers(1, 2))
    def reset_the_base(self, steps):
        product = self.world.product
        history = git(product, "rev-list", "--first-parent", "main").split()
        target = history[min(steps, len(history) - 1)]
        self.dropped |= set(git(product, "rev-list", f"{target}..main").split())
        git(product, "reset", "-q", "--hard", target)
        self.main = target

    @rule()
    def reset_the_vault(self):
        world = self.world
        config = (world.vault / "shiftline.toml").read_text()
        done = [card.id for card in world.line.tickets() if card.lane == "done"]
        git(world.vault, "reset", "-q", "--hard", self.first_vault_commit)
        (world.vault / "shiftline.toml").write_text(config)
        self.written.clear()
        runs = [world.line.runs(ticket=ticket) for ticket in done]
        self.wake()
        assert [world.line.runs(ticket=ticket) for ticket in done] == runs, "a merged ticket was built again"

    @rule(approved_first=st.booleans())
    def edit_the_variables(self, approved_first):
        if approved_first:
            self.record_every_merge()
        self.mode += 1
        self.world.configure(product={"env": {"MODE": str(self.mode)}})
        if approved_first:
            self.wake()

    @rule(key=st.sampled_from(["repo", "base"]))
    def name_another_product_for_a_moment(self, key):
        """No approval is carried out on a repository or a branch that its card did not name."""
        world = self.world
        other = Path(tempfile.mkdtemp(dir=world.folder))
        git(world.product, "branch", "--force", "staging", self.first_commit)
        git(world.folder, "clone", "-q", "--no-local", "--single-branch", "-b", "staging", "product", other)
        git(other, "branch", "main")
        self.record_every_merge()
        world.configure(product={key: str(other) if key == "repo" else "staging"})
        with suppress(OtherRepository):
            world.line.settle()
        assert git(other, "rev-parse", "main") == git(world.product, "rev-parse", "staging") == self.first_commit
        world.configure(product={"repo": str(world.product), "base": "main"})
        self.wake()

    @rule(original=st.sampled_from(["stays", "is deleted"]))
    def go_on_in_a_copy(self, original):
        old = self.world.vault
        self.world.line.close()
        new = shutil.copytree(old, tempfile.mkdtemp(dir=self.world.folder), dirs_exist_ok=True)
        if original == "is deleted":
            shutil.rmtree(old)
        self.written = {Path(new, path.relative_to(old)): text for path, text in self.written.items()}
        self.world.vault, self.world.line = Path(new), Line(Path(new))
        self.wake()

    @rule(approves_meanwhile=st.booleans())
    def restore_a_backup(self, approves_meanwhile):
        """The backup is as old as the last time that this rule ran."""
        world, folder = self.world, Path(tempfile.mkdtemp(dir=self.world.folder))
        world.line.backup(folder / "saved")
        file, self.saved = self.saved or folder / "saved", folder / "saved"
        if approves_meanwhile:
            self.approve_every_merge()
        world.line.close()
        world.vault, world.line = folder / "vault", Line.from_backup(file, folder / "vault")
        world.configure(product={"env": {"MODE": str(self.mode)}})
        world.line.resume()
        self.approved, self.written = set(), {}
        self.wake()

    @rule()
    def merge_in_a_second_vault(self):
        """Its tickets have the same ids."""
        world = self.world
        if self.second_vault is None:
            self.second_vault = world.folder / "second"
            shutil.copytree(template() / "vault", self.second_vault)
            shutil.copy(world.vault / "shiftline.toml", self.second_vault)
        with closing(Line(self.second_vault)) as line:
            ticket = line.add("The second vault", lane="ready").id
            line.tick()
            [request] = [request for request in line.inbox() if request.ticket == ticket]
            decide(line.journal, request.id, "approved", "", "operator")
            line.settle()
            assert line.card(ticket).lane == "done"
        self.main = git(world.product, "rev-parse", "main")
        self.wake()

    @rule(pick=picks, how=st.sampled_from(["--no-ff", "--squash"]))
    def merge_by_hand(self, pick, how):
        self.wake()
        world = self.world
        if not (requests := [request for request in world.line.inbox() if request.merge]):
            return
        request = requests[pick % len(requests)]
        head = current_change(world.line.journal, request).head
        if subprocess.run(["git", "merge-tree", "main", head], cwd=world.product, capture_output=True).returncode:
            return
        held = git(world.product, "rev-list", head).split()
        steps = [step.ticket for step in requests if current_change(world.line.journal, step).head in held]
        git(world.product, "merge", "-q", "--no-commit", how, head)
        git(world.product, "commit", "-q", "--allow-empty", "-m", "By hand")
        self.main = git(world.product, "rev-parse", "main")
        self.dropped -= set(git(world.product, "rev-list", "main").split())
        self.wake()
        assert {world.lane(ticket) for ticket in steps} == {"done"}

    @rule(event=st.sampled_from([Carried, Built, Pushed]))
    def crash_in_a_restack(self, event):
        """The engine stops just before it would record this event of a ticket that is stacked."""
        journal = self.world.line.journal
        append = type(journal).append

        def crashing(journal, *events):
            if any(isinstance(new, event) and new.ticket != "T-1" for new in events):
                journal.append(EngineStopAsked())
                raise Interrupted("the engine was killed")
            return append(journal, *events)

        if self.stack:
            with patch.object(type(journal), "append", crashing):
                self.record_every_merge(limit=1)
                self.world.line.tick()
            self.restart()
            self.wake()

    def record_every_merge(self, limit=None):
        for request in [request for request in self.world.line.inbox() if request.merge][:limit]:
            self.record(request, "approved")

    @rule()
    def restart(self):
        self.world.line.close()
        self.world.line = Line(self.world.vault)

    def check_what_landed(self):
        """Irreversible work waits for an approval, and the approval covers what was shown."""
        world = self.world
        for landed in git(world.product, "rev-list", "--first-parent", f"{self.main}..main").split():
            message = git(world.product, "log", "-1", "--format=%B", landed)
            request = world.line.request(message.rpartition("Request: ")[2].split()[0])
            assert request.id in self.approved and request.outcome == "done"
            assert git(world.product, "diff", "--name-only", f"{landed}^", landed) == f"{request.ticket}.txt"
            if request.merge:
                file = f"{request.ticket}.txt"
                shown = git(world.product, "show", f"{request.asks.commit}:{file}")
                assert git(world.product, "show", f"{landed}:{file}") == shown
        if self.main != (main := git(world.product, "rev-parse", "main")):
            tree = git(world.product, "rev-parse", "main^{tree}")
            assert f"{self.mode} {tree}" in self.checked.read_text().splitlines(), "it landed without these checks"
        self.main = main
        self.check_the_board()

    def check_the_board(self):
        """After a wake-up the board is true, and nothing waits unseen."""
        world = self.world
        files = git(world.product, "ls-tree", "--name-only", "main").split()
        waiting = {request.id for request in world.line.inbox()}
        for card in world.line.tickets():
            place = views.place(world.line.journal, card.id)
            assert place.lane == card.lane
            assert card.lane != "done" or f"{card.id}.txt" in files, f"{card.id} is done and not on the base"
            assert card.lane not in ("review", "blocked") or place.request in waiting
        assert not world.line.decided()
        assert not any("error of its own" in request.asks.title + request.result for request in world.line.inbox())

    @invariant()
    def no_dropped_commit_comes_back(self):
        assert not self.dropped & set(git(self.world.product, "rev-list", "main").split())

    @invariant()
    def no_edit_is_lost(self):
        assert all(text in path.read_text() for path, text in self.written.items())

    @invariant()
    def the_line_moves_tickets_only_by_its_table(self):
        moves = [move for move in self.world.events(TicketMoved) if move.by != "operator"]
        assert {(move.source, move.target) for move in moves} <= BY_THE_LINE

    @invariant()
    def an_approval_merges_once(self):
        requests = [merged.request for merged in self.world.events(Merged)]
        assert len(requests) == len(set(requests))

    @rule()
    def an_empty_wake_up_calls_no_model(self):
        self.wake()
        calls = len(self.model.asked)
        self.wake()
        assert len(self.model.asked) == calls


@pytest.mark.parametrize(("number", "stack", "style"), [(0, 0, "merge"), (1, 4, "merge"), (2, 4, "squash")])
def test_the_principles_hold_whatever_the_operator_does(tmp_path, number, stack, style):
    """Set INTERLEAVINGS to try more sequences."""
    examples = int(os.environ.get("INTERLEAVINGS", 4))
    Operator.root, Operator.stack, Operator.style = tmp_path, stack, style
    Operator.first_acts = islice(cycle(FIRST_ACTS), 4 * number, None)
    options = settings(
        max_examples=examples,
        stateful_step_count=7,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(Operator), settings=options)
