"""Runs `shiftline setup`, from trying the current config to writing the confirmed one."""

import hashlib
import math
import time
import tomllib
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import tomlkit

from shiftline.agents.loop import Opening, on_each_model, run_agent
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import GaveUp
from shiftline.agents.tools.tree import AgentTree
from shiftline.amounts import cost
from shiftline.config import CONFIG_NAME
from shiftline.config.toolchain import ToolchainSettings
from shiftline.context.assembly import OPENING_SHARE
from shiftline.context.blocks import Block
from shiftline.context.product import ProductView
from shiftline.context.transcript import Transcript
from shiftline.doctor import progress
from shiftline.engine import lock
from shiftline.errors import ShiftlineError
from shiftline.evidence.flags.secret_patterns import masked
from shiftline.journal import views
from shiftline.journal.store import Journal
from shiftline.models.budget import BudgetReached
from shiftline.models.caller import Caller
from shiftline.roles import Role
from shiftline.sandbox.settings import confirmed_edit
from shiftline.sandbox.setup_files import SETUP_FOLDER, SetupFiles
from shiftline.setup.config_text import rewritten
from shiftline.setup.draft import SetupDraft, files_in_use, newly_visible
from shiftline.setup.proposal import SetupProposal, VaultEdit, content_of, write_edits
from shiftline.setup.settings import Settings, config_with, settable_part, settable_reference, with_settable_part
from shiftline.setup.trial import report, try_config
from shiftline.setup.withholding import sets_up_as_confirmed, withheld_from
from shiftline.setup.workbench import THINKING, Submitted, Workbench
from shiftline.trees.clean import clean_tree
from shiftline.trees.making import Trees
from shiftline.vault.agents import Agent, read_agent
from shiftline.vault.store import Vault

SETUP = Role("setup", tools=("read", "search", "glob", "run", "look", "fetch", "plan"), optional_note=True)
_FILE_TOKENS = 2000


def set_up(
    vault: Vault, journal: Journal, trees: Trees, confirm: Callable[[SetupProposal], bool], afresh: bool
) -> SetupProposal:
    if trees.sandbox.name == "none":
        raise ShiftlineError(
            'Set-up by a model needs a sandbox, since its commands have the network. Remove sandbox = "none" from '
            f"[boundary], or edit {CONFIG_NAME} yourself and try it with `shiftline doctor`."
        )
    with lock.held(vault.private / "setup.lock", 0) as ours:
        if not ours:
            raise ShiftlineError("`shiftline setup` is already running for this vault.")
        proposal = _propose(vault, journal, trees, afresh)
        if not (confirm(proposal) and proposal.edits):
            return proposal
        with confirmed_edit(journal, vault.root, vault.secrets):
            write_edits(vault, proposal.edits)
        return replace(proposal, applied=True)


def _propose(vault: Vault, journal: Journal, trees: Trees, afresh: bool) -> SetupProposal:
    started, current = time.monotonic(), trees.config
    document = _parsed((vault.root / CONFIG_NAME).read_bytes())
    agent = read_agent(vault, SETUP)
    models = agent.first_models(current)
    progress.starting("the repository")
    base = trees.mirror.fetch_base()
    origin = _origin(document, files_in_use(vault.root, current))
    name = _run_name(vault, agent, f"{base} {origin}", afresh)
    # The agent must be able to read the product even if the current toolchain or a service cannot be installed.
    plain = replace(trees, config=current.model_copy(update={"toolchain": ToolchainSettings(), "services": {}}))
    with clean_tree(plain, base, None) as checkout:
        run = AgentRun(name, agent, models, current, vault, journal, Caller(journal))
        run = replace(run, works_in=AgentTree(plain, checkout, base))
        draft, replayed, compared, left_out = _work(run, trees, document, started)

    # The operator may have edited other keys meanwhile, and those edits are kept.
    stored = (vault.root / CONFIG_NAME).read_bytes()
    if _origin(document := _parsed(stored), files_in_use(vault.root, current)) != origin:
        raise ShiftlineError(
            f"The set-up in {CONFIG_NAME} or {SETUP_FOLDER}/ was edited during the run, so nothing was written. "
            f"Run `shiftline setup` again. {_account(run, started)}"
        )
    config = config_with(document, draft.settings, current)
    is_confirmed = sets_up_as_confirmed(draft, config, current)
    return SetupProposal(
        edits=_edits(vault.root, stored, draft),
        checks=compared.checks,
        replay=replayed.findings,
        weaker=compared.weaker,
        doubts=compared.doubts,
        left_out=left_out,
        gets_secrets=[] if is_confirmed else withheld_from(config, trees.secrets),
        exposes=newly_visible(vault.root, config, current),
        spend=views.spend(journal, run=name),
        seconds=time.monotonic() - started,
    )


def _parsed(stored: bytes) -> Settings:
    try:
        return tomllib.loads(stored.decode("utf-8-sig"))
    except ValueError as error:
        raise ShiftlineError(f"{CONFIG_NAME} cannot be read: {error}. Fix it, and run `shiftline setup`.") from None


def _origin(document: Settings, in_use: SetupFiles) -> str:
    """What a proposal is compared with: the settable part of the config, and the files of `setup/`."""
    files = {name: hashlib.sha256(content).hexdigest() for name, (_, content) in in_use.items()}
    return SetupDraft(settable_part(document), files).digest


def _run_name(vault: Vault, agent: Agent, origin: str, afresh: bool) -> str:
    """The last run that started from the same place, so that its paid work is not lost, or else a new one."""
    stem = f"{agent.name}-{hashlib.sha256(f'{agent} {origin}'.encode(errors='replace')).hexdigest()[:12]}-"
    numbers = [int(path.name.removeprefix(stem).partition(".")[0]) for path in vault.transcripts.glob(f"{stem}*.jsonl")]
    last = max(numbers, default=0)
    goes_on = last and not afresh and not Transcript(vault.transcript(f"{stem}{last}"), vault.secrets).last("gave_up")
    return f"{stem}{last if goes_on else last + 1}"


def _work(run: AgentRun, trees: Trees, document: Settings, started: float) -> Submitted:
    """Run the agent. An error says what the run cost, and how to go on."""

    def attempt(run: AgentRun) -> Submitted:
        with closing(Workbench(run, trees, document)) as bench:
            progress.starting(THINKING)
            return run_agent(run, lambda: _opening(run, trees, document), bench.tools(), bench.hand_off())

    try:
        return on_each_model(run, attempt)
    except GaveUp as error:
        run.transcript.append({"gave_up": str(error)})
        cause = f"{error}\n{error.detail}\nIts transcript is {run.transcript.path}."
    except BudgetReached as error:
        unit = "usd" if error.allowance.usd else "tokens"
        cause = f"{error}\nRaise budget.{error.allowance.scope}_{unit}. `shiftline setup` then goes on from here."
    except ShiftlineError as error:
        cause = f"{error}\n`shiftline setup` goes on from here when it is run again."
    raise ShiftlineError(f"{cause}\nNothing was changed. {_account(run, started)}")


def _account(run: AgentRun, started: float) -> str:
    spend = views.spend(run.journal, run=run.id)
    return f"Cost: {cost(spend.usd, spend.unpriced_calls)}. Time: {time.monotonic() - started:.0f} s."


def _opening(run: AgentRun, trees: Trees, document: Settings) -> Opening:
    before = try_config(trees)
    progress.starting(THINKING)
    view = ProductView(trees.mirror, run.tree.commit, run.config, masked)
    goal = [view.layout(), view.outline(), Block("current_config", tomlkit.dumps(settable_part(document)))]
    for name, (_, content) in files_in_use(run.vault.root, run.config).items():
        text = masked(content[:100_000].decode(errors="replace"))
        goal.append(Block("current_file", name if "\0" in text else f"{name}\n{text}", _FILE_TOKENS))
    if names := withheld_from(run.config, trees.secrets):
        goal.append(Block("setup_secrets", f"Only a confirmed set-up gets: {', '.join(names)}"))
    goal.append(Block("current_results", report(before), 4 * _FILE_TOKENS))
    return Opening(
        goal,
        [Block("config_reference", settable_reference())],
        room=(run.window or math.inf) * OPENING_SHARE,
        facts={"before": list(map(asdict, before))},
    )


def _edits(root: Path, stored: bytes, draft: SetupDraft) -> list[VaultEdit]:
    text = rewritten(stored.decode(), with_settable_part(_parsed(stored), draft.settings))
    edits = [VaultEdit(CONFIG_NAME, stored, text.encode())]
    edits += [
        VaultEdit(f"{SETUP_FOLDER}/{name}", content_of(root / SETUP_FOLDER / name), content.encode() or None)
        for name, content in sorted(draft.files.items())
    ]
    return [edit for edit in edits if edit.before != edit.after]
