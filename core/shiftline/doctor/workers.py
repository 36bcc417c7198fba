"""Sends a command that does nothing through Temporal, the store and a worker, with the product's set-up."""

from collections.abc import Iterator

from shiftline.checks.check_run import CheckRun, CheckStep, dispatch, goes_to_workers
from shiftline.checks.named_runs import FreshTrees
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.trees.making import Trees


def try_workers(trees: Trees) -> Iterator[Diagnosis]:
    base = trees.mirror.fetch_base()
    if not goes_to_workers(trees.config, trees.mirror, base):
        yield Diagnosis("workers", "warning", "they cannot get submodules or LFS files, so every check runs here")
        return
    fresh = FreshTrees(trees, base, lambda: None, lambda: False)
    (run,) = dispatch(fresh, CheckRun(commit=base, setup=base, steps=[CheckStep(command="true")])).runs
    if run.ok:
        yield Diagnosis("workers", "ok", "one of them set up the base and ran a command")
    else:
        yield Diagnosis("workers", "failed", "A command fails on a worker.", str(run.result))
