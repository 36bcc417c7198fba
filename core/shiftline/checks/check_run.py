"""A run of commands in a fresh tree, described as data so that it can also be carried out on another machine."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from shiftline.checks.named_runs import FreshTrees, NamedRun, Runner
from shiftline.checks.selection import Selection
from shiftline.config import Config
from shiftline.disk import ensure_room
from shiftline.errors import Later, extra
from shiftline.journal.record import Record
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.scratch import scratch_folder
from shiftline.trees.clean import clean_tree
from shiftline.trees.generation import Generated
from shiftline.trees.seeding import try_from_empty

# The variable that names the folder in which probes leave their files.
PROBES = "SHIFTLINE_PROBES"


class CheckStep(Record):
    """Only a `named` step gets the line's test reporters. Any other runs exactly as the operator wrote it."""

    command: str
    seconds: float | None = None
    named: bool = False
    selection: Selection | None = None

    def as_written(self, commands: Collection[str]) -> "CheckStep":
        """The step without reporters or a selection, if it is one of these commands."""
        return CheckStep(command=self.command, seconds=self.seconds) if self.command in commands else self


class CheckRun(Record):
    """A request to run `steps` on `commit`. Set-up runs on `setup`. With `probed`, the source has coverage probes.

    With `from_empty`, the commit must also be able to make the product's data anew. Named steps trace the `watched`
    files. With `reuse_build`, the generator need not run again for files that it has read before.
    """

    commit: str
    setup: str
    steps: list[CheckStep]
    stops_at_failure: bool = False
    probed: bool = False
    from_empty: bool = False
    watched: list[str] = []
    reuse_build: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


class CheckRunResult(Record):
    """The result of a `CheckRun` with the digest `asked`, on `tree`. `runs` follow the steps, and may stop early. If
    generating code or data failed, `runs` holds only that failure. `probes` are the probes that ran."""

    asked: str
    tree: str
    runs: list[NamedRun]
    generation_failed: bool = False
    probes: list[str] = []
    on_worker: bool = False

    @property
    def by_command(self) -> dict[str, NamedRun]:
        return {run.command: run for run in self.runs}


def dispatch(fresh: FreshTrees, asked: CheckRun) -> CheckRunResult:
    """Carry out the run on a worker if one is configured and can do it, and otherwise on this machine."""
    if not goes_to_workers(fresh.config, fresh.mirror, asked.commit):
        return perform(fresh, asked)
    fresh.raise_if_stopped()
    client = extra("shiftline.workers.client", "workers")
    answer = client.run_remotely(fresh.trees, asked.commit, asked.setup, asked.model_dump_json(), fresh.cancelled)
    outcome = CheckRunResult.model_validate_json(answer)
    if not _is_result_of(fresh.mirror, asked, outcome):
        raise Later("A worker answered for another tree or other commands, so its result is not used.")
    # A worker does not know this line's secrets, so they are masked here. Commands stay unmasked: they are keys.
    masked = CheckRunResult.model_validate_json(fresh.trees.secrets.redact(answer)).runs
    runs = [replace(run, command=own.command) for run, own in zip(masked, outcome.runs, strict=True)]
    return outcome.model_copy(update={"runs": runs, "on_worker": True})


def goes_to_workers(config: Config, mirror: Mirror, commit: str) -> bool:
    """Whether checks on `commit` run on workers. Workers cannot fetch submodules or LFS files."""
    if config.workers is None:
        return False
    return not (mirror.lfs.used_by(commit) or mirror.git.entry(commit, ".gitmodules"))


def perform(fresh: FreshTrees, asked: CheckRun, probes: Path | None = None) -> CheckRunResult:
    """Carry out the run here. `probes` is the probes' output folder, if the sandbox cannot give it a fixed path."""
    trees = fresh.trees
    outcome = partial(CheckRunResult, asked=asked.digest, tree=trees.mirror.git.resolve(asked.commit, "tree") or "")
    checkout = clean_tree(
        trees, asked.commit, asked.setup, fresh.cancelled, reuse_build=asked.reuse_build, watched=asked.watched
    )
    with checkout as tree, scratch_folder(trees.state) as scratch:
        generated, folder = tree.generated, probes or scratch
        runs: list[NamedRun] = []

        def from_empty(own: FreshTrees) -> Generated | None:
            return try_from_empty(trees, tree, asked.commit, asked.setup, own.cancelled) if asked.from_empty else None

        if not generated or generated.result.ok:
            with fresh.meanwhile(from_empty, at_once=asked.from_empty and fresh.width > 1) as waiting:
                runner = Runner(fresh, tree, {PROBES: folder} if asked.probed else {}, asked.watched)
                for step in asked.steps:
                    runs.append(runner.run(step.command, step.seconds, step.selection, named=step.named))
                    if asked.stops_at_failure and is_failure(runs[-1]):
                        break
                generated = waiting()
        if generated and not generated.result.ok:
            ensure_room(trees.state)
            return outcome(runs=[NamedRun(generated.command, generated.result)], generation_failed=True)
        return outcome(runs=runs, probes=[file.name for file in folder.iterdir()])


def is_failure(run: NamedRun) -> bool:
    """Whether a run really failed. A narrowed run that exits with an error but names no failed test did not."""
    return not run.ok and (not run.narrowed or bool(run.named("failed")))


def _is_result_of(mirror: Mirror, asked: CheckRun, outcome: CheckRunResult) -> bool:
    if (outcome.asked, outcome.tree) != (asked.digest, mirror.git.resolve(asked.commit, "tree")):
        return False
    if outcome.generation_failed:
        return len(outcome.runs) == 1 and not outcome.runs[0].ok
    wanted = [step.command for step in asked.steps]
    has_stopped = asked.stops_at_failure and outcome.runs and is_failure(outcome.runs[-1])
    return [run.command for run in outcome.runs] == (wanted[: len(outcome.runs)] if has_stopped else wanted)
