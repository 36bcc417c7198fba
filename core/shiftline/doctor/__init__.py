"""Tries everything that a night's work depends on, for real, and says how to fix what fails."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from shiftline.agents.catalog import tool_names
from shiftline.config import CONFIG_NAME, Config
from shiftline.config.boundary import HOOKED_TOOLS
from shiftline.config.globs import is_covered
from shiftline.doctor import progress
from shiftline.doctor.browser import try_browser
from shiftline.doctor.checks import try_checks, try_sandbox
from shiftline.doctor.data import data_findings
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.doctor.integrations import try_forge, try_outside_agent, try_workers
from shiftline.doctor.models import try_model
from shiftline.doctor.phone import try_phone
from shiftline.doctor.repository import GIT_FINDINGS, try_git, try_setup_again
from shiftline.doctor.sources import try_recurring, try_source
from shiftline.doctor.steps import DoctorStep, is_named, try_all, try_one
from shiftline.doctor.tool_servers import server_tool_names, try_tool_server
from shiftline.doctor.toolchain import try_toolchain
from shiftline.doctor.volatile import volatile
from shiftline.environment import env_path, notify_urls
from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.journal.store import Journal
from shiftline.log import ignoring
from shiftline.memory.probes import probe
from shiftline.memory.recall import recall
from shiftline.memory.unread import unread_files
from shiftline.repo.mirror import Mirror
from shiftline.sandbox.hooks import Blocked, BrokenHook, Hooks, ToolUse
from shiftline.sandbox.scratch import scratch_folder
from shiftline.secrets import Secrets
from shiftline.sources.protocol import sources_in
from shiftline.trees.installing import caveat, installation_in
from shiftline.trees.making import Trees
from shiftline.trees.pruning import remove_unused
from shiftline.trees.snapshots import snapshots_for
from shiftline.upgrade.plan import why_behind
from shiftline.vault.agents import read_agent, read_contract, roles_in
from shiftline.vault.lane import FINISHED
from shiftline.vault.remote import Remote
from shiftline.vault.reviewers import own_reviewers
from shiftline.vault.store import Vault
from shiftline.watchers.librarian import LIBRARIAN
from shiftline.watchers.notify import send

__all__ = ["Diagnosis", "examine"]


def examine(
    vault: Vault,
    journal: Journal,
    load_trees: Callable[[], Trees],
    notify: bool = False,
    step: str = "",
    exact: bool = False,
) -> Iterator[Diagnosis]:
    """Try every step, or only the one whose findings are named `step`. `exact` sets up as for a ticket."""
    notes = DoctorStep("notes", partial(_tickets, vault))
    try:
        trees = load_trees()
    except ShiftlineError as error:
        if step in ("", notes.name):
            yield from notes.findings()
        yield Diagnosis("config", "failed", str(error))
        return
    trees.quick = not exact
    steps = [notes, *_steps(vault, journal, trees, notify, step)]
    yield from try_one(steps, step) if step else try_all(steps)


def _steps(vault: Vault, journal: Journal, trees: Trees, notify: bool, wanted: str) -> Iterator[DoctorStep]:
    """The steps that this config calls for, each after those that it needs."""
    config = trees.config
    yield DoctorStep("config", lambda: [Diagnosis("config", "ok", CONFIG_NAME)])
    yield DoctorStep("account", partial(_account, vault))
    yield DoctorStep("agents", partial(_agents, vault, config))
    yield DoctorStep("upgrade", lambda: (Diagnosis("upgrade", "warning", text) for text in why_behind(vault.root)))
    yield DoctorStep("memory", partial(_memory, vault))
    if config.probes:
        yield DoctorStep("probe", partial(_probes, vault, config))
    yield DoctorStep("keys", partial(_keys, trees), prints=["live"])
    if config.boundary.hooks:
        yield DoctorStep("hooks", partial(_hooks, vault, trees))
    if config.vault.remote:
        yield DoctorStep("vault remote", partial(_remote, vault, config))
    if config.forge:
        yield DoctorStep("forge", partial(try_forge, config, trees.secrets))
    for name, server in config.tools.items():
        yield DoctorStep(f"tools {name}", partial(try_tool_server, vault, name, server))
    for name in sources_in(config):
        yield DoctorStep(f"source {name}", partial(try_source, vault, trees, name))
    yield DoctorStep("recurring", partial(try_recurring, vault, journal, trees))
    yield DoctorStep("notify", partial(_notifications, config, trees.secrets, notify))
    if config.phone:
        yield DoctorStep("phone", partial(try_phone, config, trees.secrets, notify))
    yield DoctorStep("git", partial(try_git, vault, trees), prints=GIT_FINDINGS)
    if any(reviewer.paths for reviewer in own_reviewers(vault)):
        yield DoctorStep("reviewers", partial(_reviewers, vault, trees.mirror), after=["git"])
    yield DoctorStep("sandbox", partial(try_sandbox, trees))
    if config.toolchain.versions or config.toolchain.packages:
        yield DoctorStep("toolchain", partial(try_toolchain, trees), needs=["sandbox"])
    in_sandbox = partial(DoctorStep, needs=["sandbox", "toolchain"], after=["git"])
    checks = [name for name in config.checks if not wanted or is_named(f"check {name}", wanted)]
    prints = ["trees", *(["generate"] if config.product.generate else []), *(f"check {name}" for name in config.checks)]
    yield in_sandbox("set-up", partial(_set_up, trees, journal, checks), prints=[*prints, *data_findings(config)])
    if config.product.setup and not config.product.generate:
        yield DoctorStep("set-up again", partial(try_setup_again, trees), ["generated code"], needs=["set-up"])
    if config.browser:
        yield DoctorStep("browser", partial(try_browser, trees, config.browser), needs=["set-up"])
    if config.workers:
        yield in_sandbox("workers", partial(try_workers, trees))
    yield in_sandbox("outside agent", partial(try_outside_agent, vault, trees))
    yield in_sandbox("cache", partial(_cache, vault, journal, config, trees.mirror))
    for name in config.models:
        yield DoctorStep(f"model {name}", partial(try_model, journal, config, name))


def _set_up(trees: Trees, journal: Journal, checks: list[str]) -> Iterator[Diagnosis]:
    for found in try_checks(trees, checks):
        yield found
        if (found.name, found.state) == ("set-up", "ok"):
            for snapshot in snapshots_for(trees.mirror, trees.sandbox, trees.mirror.fetch_base(), quick=True):
                if trees.quick and (installation := installation_in(snapshot)) and installation.assumed:
                    yield Diagnosis("set-up", "warning", caveat(installation.assumed))
    progress.starting("removing unused snapshots")
    with ignoring(ShiftlineError, OSError, doing="remove the snapshots that nothing needs"):
        remove_unused(trees, journal)


def _account(vault: Vault) -> Iterator[Diagnosis]:
    if vault.private.stat().st_uid != os.geteuid():
        text = "The vault belongs to another Unix account, and sharing one between accounts is not supported."
        yield Diagnosis("account", "warning", text, "Log in to that account, and set SHIFTLINE_OPERATOR to your name.")


def _cache(vault: Vault, journal: Journal, config: Config, mirror: Mirror) -> Iterator[Diagnosis]:
    with ignoring(ShiftlineError, doing="examine the agents' prefixes, for a cause that is reported"):
        warnings = [Diagnosis("cache", "warning", text) for text in volatile(vault, journal, config, mirror)]
        yield from warnings or [Diagnosis("cache", "ok", "nothing volatile in any agent's prefix")]


def _tickets(vault: Vault) -> Iterator[Diagnosis]:
    cards = vault.board().cards
    problems = [
        card.problem if card.path in card.problem else f"{card.id}: {card.problem}" for card in cards if card.problem
    ]
    yield from (Diagnosis("notes", "failed", problem) for problem in dict.fromkeys(problems))
    yield from (Diagnosis("notes", "warning", text) for text in unread_files(vault))
    if not problems:
        yield Diagnosis("notes", "ok", "1 ticket" if len(cards) == 1 else f"{len(cards)} tickets")


def _agents(vault: Vault, config: Config) -> Iterator[Diagnosis]:
    read_contract(vault)
    if problems := [reviewer.problem for reviewer in own_reviewers(vault) if reviewer.problem]:
        raise ShiftlineError("\n".join(problems))
    roles = roles_in(vault)
    if config.memory.librarian:
        roles.append(LIBRARIAN)
    for role in roles:
        agent = read_agent(vault, role)
        tool_names(agent)
        agent.ladder(config)
    yield Diagnosis("agents", "ok", ", ".join(role.name for role in roles))


def _reviewers(vault: Vault, mirror: Mirror) -> Iterator[Diagnosis]:
    """A mistyped glob would keep a reviewer from the files that it is meant for."""
    files = mirror.git.listing(mirror.fetch_base())
    for reviewer in own_reviewers(vault):
        for glob in reviewer.paths:
            if not any(is_covered([glob.removeprefix("!")], path) for path in files):
                yield Diagnosis("reviewers", "warning", f"`{glob}` in {reviewer.note} matches no file of the product")


def _memory(vault: Vault) -> Iterator[Diagnosis]:
    cards = [card for card in vault.board().cards if card.decision and card.lane not in FINISHED]
    with recall(vault) as memory:
        yield from (Diagnosis("memory", "failed", problem) for problem in memory.problems())
        for card in (card for card in cards if not memory.decisions.find(card.decision)):
            yield Diagnosis("memory", "warning", f"{card.id} names the decision {card.decision}, which does not exist")


def _probes(vault: Vault, config: Config) -> Iterator[Diagnosis]:
    for subject in config.probes:
        progress.starting(f"probe {subject}")
        seen = probe(vault, config, subject)
        if seen.value is None:
            yield Diagnosis("probe", "failed", f"{subject} confirms nothing ({seen.fault}). Fix it under [probes].")
        else:
            yield Diagnosis("probe", "ok", f"{subject} = {seen.value[:100]}")


def _keys(trees: Trees) -> Iterator[Diagnosis]:
    path = env_path(trees.vault, trees.config)
    if path.exists():
        if (
            path.is_relative_to(trees.vault)
            and Git(trees.vault).attempt("check-ignore", "--quiet", str(path)).code == 1
        ):
            yield Diagnosis("keys", "failed", f"git does not ignore {path}. Add it to .gitignore.")
        elif path.stat().st_mode & 0o077:
            yield Diagnosis("keys", "warning", f"others may read them. Run `chmod 600 {path}`.")
        else:
            yield Diagnosis("keys", "ok", str(path))
    for name in trees.config.live.secrets:
        if not trees.secrets.variable(name):
            yield Diagnosis("live", "failed", f"Staging needs ${name}, which is not set. Put it in {path}.")


def _hooks(vault: Vault, trees: Trees) -> Iterator[Diagnosis]:
    """Try each hook on a harmless call. It may allow or block the call, but it must give a verdict."""
    hooks = trees.config.boundary.hooks
    with scratch_folder(trees.state) as folder:
        harmless = {"command": "true", "file_path": str(folder / "README.md"), "pattern": "a"}
        harmless |= dict.fromkeys(("content", "old_string", "new_string"), "")
        asker = Hooks(trees.config, trees.secrets, trees.vault, trees.state, folder, "doctor", folder / "transcript")
        for hook in hooks:
            names = chain(reversed(HOOKED_TOOLS), server_tool_names(vault, trees.config))
            if not (name := next(filter(hook.matches, names), "")):
                raise ShiftlineError(f"The matcher `{hook.matcher}` fits no tool of any MCP server that answers.")
            try:
                asker.ask(hook, ToolUse(name, harmless), "doctor")
            except BrokenHook as error:
                raise ShiftlineError(f"{error}\nUntil it is fixed, it blocks every call.") from None
            except Blocked:
                pass
    if hooks:
        yield Diagnosis("hooks", "ok", ", ".join(hook.command for hook in hooks))


def _remote(vault: Vault, config: Config) -> Iterator[Diagnosis]:
    if config.vault.remote:
        remote = Remote(vault, config.vault.remote)
        remote.fetch()
        remote.try_pushing()
        engine = remote.engine().partition("\n")[0]
        yield Diagnosis(
            "vault remote",
            "ok",
            f"fetch and push work; the engine {f'is at {engine}' if engine else 'has not run yet'}",
        )


def _notifications(config: Config, secrets: Secrets, really: bool) -> Iterator[Diagnosis]:
    for number, url in enumerate(notify_urls(config, secrets.environment), 1):
        try:
            send(url, f"{config.product_name}: a test" if really else None, "Requests will be announced here.")
            yield Diagnosis(
                "notify", "ok", f"address {number} {'took a test' if really else 'is valid; --notify tries it'}"
            )
        except ShiftlineError as error:
            yield Diagnosis("notify", "failed", f"Address {number} of notify.urls {error}")
