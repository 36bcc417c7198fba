"""Tries a config on the base, with the steps of `doctor`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from shiftline.config import Config
from shiftline.doctor import progress
from shiftline.doctor.browser import try_browser
from shiftline.doctor.checks import try_checks
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.doctor.steps import DoctorStep, try_all
from shiftline.doctor.toolchain import try_toolchain
from shiftline.sandbox.scratch import scratch_folder
from shiftline.sandbox.setup_files import SETUP_FOLDER
from shiftline.setup.comparing import CheckChange, CheckOutcome, doubtful, paired, weaker_checks, weaker_settings
from shiftline.setup.draft import SetupDraft, files_in_use
from shiftline.setup.withholding import WithheldSecrets, sets_up_as_confirmed, without_setup_secrets
from shiftline.trees.making import Trees

# The name by which `only` chooses the pages.
BROWSER = "browser"


@dataclass(frozen=True)
class Replayed:
    """What a draft did from clean. `old_commands` are the earlier commands of its changed checks, with its set-up."""

    findings: list[Diagnosis]
    old_commands: Mapping[str, CheckOutcome]


@contextmanager
def trees_for(current: Trees, draft: SetupDraft, config: Config, *, from_clean: bool = False) -> Iterator[Trees]:
    """Trees with the draft's config and files. With `from_clean` they share no snapshot or download with any other."""
    is_confirmed = sets_up_as_confirmed(draft, config, current.config)
    with scratch_folder(current.state) as scratch:
        draft.copy_files(files_in_use(current.vault, current.config), scratch / SETUP_FOLDER)
        config = config if is_confirmed else without_setup_secrets(config)
        # A set-up that gets secrets must not resume from steps that ran with a model's variables.
        quick = not (from_clean or is_confirmed)
        trees = replace(current, config=config, setup_folder=scratch / SETUP_FOLDER, quick=quick)
        if from_clean:
            trees = replace(trees, state=scratch / "state", journal=None)
        if not is_confirmed:
            trees.sandbox = replace(trees.sandbox, secrets=WithheldSecrets(trees.secrets))
        yield trees


def try_config(trees: Trees, only: Collection[str] | None = None) -> list[Diagnosis]:
    """Try the toolchain, set-up and the data, and then the checks and pages, or `only` those of these names."""
    steps = [
        DoctorStep("toolchain", lambda: try_toolchain(trees)),
        DoctorStep("set-up", lambda: try_checks(trees, only), needs=["toolchain"]),
    ]
    if (browser := trees.config.browser) and (only is None or BROWSER in only):
        steps.append(DoctorStep(BROWSER, lambda: try_browser(trees, browser), needs=["set-up"]))
    found = [replace(one, detail=_without_shortcut(one.detail)) for one in try_all(steps) if one.name != "trees"]
    progress.starting("")
    return found


def _without_shortcut(detail: str) -> str:
    return "\n".join(line for line in detail.splitlines() if "shiftline doctor --drop-check" not in line)


def replay(current: Trees, draft: SetupDraft, config: Config) -> Replayed:
    with trees_for(current, draft, config, from_clean=True) as trees:
        replayed = Replayed(try_config(trees), {})
    changed = {name: old for name, old in current.config.checks.items() if config.checks.get(name, old) != old}
    if not any(outcome_of(name, config.checks[name], replayed.findings).tests for name in changed):
        return replayed
    with trees_for(current, draft, config.model_copy(update={"checks": changed, "browser": None})) as trees:
        found = try_config(trees)
    return replace(replayed, old_commands={name: outcome_of(name, old, found) for name, old in changed.items()})


def outcome_of(name: str, command: str, findings: Sequence[Diagnosis]) -> CheckOutcome:
    found = next((found for found in findings if found.name == f"check {name}"), None)
    return CheckOutcome(command, found.state != "failed", found.tests) if found else CheckOutcome(command)


@dataclass(frozen=True)
class DraftComparison:
    """How a draft differs from the current config. It surely checks less in `weaker`, and perhaps in `doubts`."""

    checks: list[CheckChange]
    weaker: list[str]
    doubts: list[str]


@dataclass(frozen=True)
class Baseline:
    """The current config, and what it did on the commit `base`."""

    trees: Trees
    base: str
    findings: Sequence[Diagnosis]

    def compare(self, draft: SetupDraft, config: Config, after: Replayed, *, is_whole: bool = True) -> DraftComparison:
        """Unless the try `is_whole`, a check that failed or was not run is not judged yet."""
        current, paths = self.trees.config, self.trees.mirror.listing(self.base)
        changes = _check_changes(current, self.findings, config, after)
        judged = [change for change in changes if is_whole or not change.after or change.after.passed]
        edits_files = bool(draft.files.keys() & files_in_use(self.trees.vault, current).keys())
        page_states = {found.state for found in self.findings if found.name == BROWSER}
        pages_worked = bool(page_states) and "failed" not in page_states
        weaker = [*weaker_checks(judged, paths, edits_files), *weaker_settings(current, config, paths, pages_worked)]
        unnamed = [change for change in judged if not any(weaker_checks([change], paths, edits_files))]
        return DraftComparison(changes, weaker, list(doubtful(unnamed, current, config, pages_worked)))


def _check_changes(current: Config, before: Sequence[Diagnosis], config: Config, after: Replayed) -> list[CheckChange]:
    new = {name: outcome_of(name, command, after.findings) for name, command in config.checks.items()}
    pairs = paired(current.checks, config.checks)
    changes = [
        CheckChange(
            successor or name,
            outcome_of(name, current.checks[name], before),
            new[successor] if successor else None,
            after.old_commands.get(name),
        )
        for name, successor in pairs.items()
    ]
    return changes + [CheckChange(name, None, outcome) for name, outcome in new.items() if name not in pairs.values()]


def report(findings: Sequence[Diagnosis]) -> str:
    """The findings as the agent reads them."""
    lines = []
    for found in findings:
        number = f" It ran {found.tests} tests." if found.tests and found.state == "failed" else ""
        lines.append(f"{found.state}: {found.name}: {found.text}{number}")
        lines += [f"    {line}" for line in found.detail.splitlines()]
    return "\n".join(lines)
