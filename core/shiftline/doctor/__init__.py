"""Tries everything that a night's work depends on, for real, and says how to fix what fails."""

import logging
import os
from collections.abc import Callable, Iterator
from itertools import chain

from shiftline.agents.toolbox import tools_of
from shiftline.config import CONFIG_NAME, HOOKED_TOOLS, Config
from shiftline.doctor import progress
from shiftline.doctor.browser import try_browser
from shiftline.doctor.checks import try_checks, try_sandbox
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.doctor.integrations import try_forge, try_outside_agent
from shiftline.doctor.models import try_model
from shiftline.doctor.repository import try_git
from shiftline.doctor.unread import unread_files
from shiftline.doctor.volatile import volatile
from shiftline.doctor.workers import try_workers
from shiftline.environment import env_path, notify_urls
from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.lifecycle.lane import FINISHED
from shiftline.lifecycle.moves import Lanes
from shiftline.memory.probes import probe
from shiftline.memory.recall import recall
from shiftline.sandbox.hooks import Blocked, BrokenHook, Hooks, ToolUse
from shiftline.trees.checkouts import Checkouts
from shiftline.upgrade.plan import why_behind
from shiftline.vault.agents import LIBRARIAN, read_agent, read_contract, roles_in
from shiftline.vault.remote import Remote
from shiftline.watchers.notify import send

__all__ = ["Diagnosis", "examine"]


def examine(lanes: Lanes, load_checkouts: Callable[[], Checkouts], notify: bool = False) -> Iterator[Diagnosis]:
    yield from _trying("notes", _tickets(lanes))
    try:
        checkouts = load_checkouts()
    except ShiftlineError as error:
        yield Diagnosis("config", "failed", str(error))
        return
    yield Diagnosis("config", "ok", CONFIG_NAME)
    if lanes.vault.private.stat().st_uid != os.geteuid():
        text = "The vault belongs to another Unix account, and sharing one between accounts is not supported."
        yield Diagnosis("account", "warning", text, "Log in to that account, and set SHIFTLINE_OPERATOR to your name.")
    yield from _trying("agents", _agents(lanes, checkouts.config))
    yield from (Diagnosis("upgrade", "warning", text) for text in why_behind(lanes.vault.root))
    yield from _trying("memory", _memory(lanes))
    yield from _probes(lanes, checkouts)
    yield from _keys(checkouts)
    yield from _trying("hooks", _hooks(checkouts))
    yield from _trying("vault remote", _remote(lanes, checkouts.config))
    yield from _trying("forge", try_forge(checkouts.config, checkouts.secrets))
    yield from _notifications(checkouts, notify)
    can_run = True
    repository = _trying("git", try_git(lanes, checkouts), "the repository, with set-up if that may generate code")
    for found in chain(repository, _trying("sandbox", try_sandbox(checkouts))):
        can_run = can_run and found.state != "failed"
        yield found
    if can_run:
        yield from _trying("set-up", try_checks(checkouts))
        if checkouts.config.browser:
            yield from _trying("browser", try_browser(checkouts))
        if checkouts.config.workers:
            yield from _trying("workers", try_workers(checkouts))
        yield from _trying("outside agent", try_outside_agent(lanes, checkouts))
        yield from _cache(lanes, checkouts)
    for name in checkouts.config.models:
        yield from _trying(f"model {name}", try_model(lanes, checkouts.config, name))


def _trying(name: str, steps: Iterator[Diagnosis], announced_as: str = "") -> Iterator[Diagnosis]:
    progress.starting(announced_as or name)
    try:
        yield from steps
    except ShiftlineError as error:
        yield Diagnosis(name, "failed", str(error))


def _cache(lanes: Lanes, checkouts: Checkouts) -> Iterator[Diagnosis]:
    progress.starting("cache")
    try:
        warnings = [Diagnosis("cache", "warning", text) for text in volatile(lanes, checkouts)]
    except ShiftlineError as error:
        logging.getLogger("shiftline").debug("The prefix was not examined, for a cause that is reported: %s", error)
        return
    yield from warnings or [Diagnosis("cache", "ok", "nothing volatile in any agent's prefix")]


def _tickets(lanes: Lanes) -> Iterator[Diagnosis]:
    cards = lanes.vault.board().cards
    problems = [
        card.problem if card.path in card.problem else f"{card.id}: {card.problem}" for card in cards if card.problem
    ]
    yield from (Diagnosis("notes", "failed", problem) for problem in dict.fromkeys(problems))
    yield from (Diagnosis("notes", "warning", text) for text in unread_files(lanes.vault))
    if not problems:
        yield Diagnosis("notes", "ok", "1 ticket" if len(cards) == 1 else f"{len(cards)} tickets")


def _agents(lanes: Lanes, config: Config) -> Iterator[Diagnosis]:
    read_contract(lanes.vault)
    roles = roles_in(lanes.vault)
    if config.memory.librarian:
        roles.append(LIBRARIAN)
    for role in roles:
        agent = read_agent(lanes.vault, role)
        tools_of(agent)
        for name in filter(None, (agent.model, agent.fallback)):
            config.model(name)
    yield Diagnosis("agents", "ok", ", ".join(roles))


def _memory(lanes: Lanes) -> Iterator[Diagnosis]:
    cards = [card for card in lanes.vault.board().cards if card.decision and card.lane not in FINISHED]
    with recall(lanes.vault) as memory:
        yield from (Diagnosis("memory", "failed", problem) for problem in memory.problems())
        for card in (card for card in cards if not memory.decisions.find(card.decision)):
            yield Diagnosis("memory", "warning", f"{card.id} names the decision {card.decision}, which does not exist")


def _probes(lanes: Lanes, checkouts: Checkouts) -> Iterator[Diagnosis]:
    for subject in checkouts.config.probes:
        progress.starting(f"probe {subject}")
        seen = probe(lanes.vault, checkouts.config, subject)
        if seen.value is None:
            yield Diagnosis("probe", "failed", f"{subject} confirms nothing ({seen.fault}). Fix it under [probes].")
        else:
            yield Diagnosis("probe", "ok", f"{subject} = {seen.value[:100]}")


def _keys(checkouts: Checkouts) -> Iterator[Diagnosis]:
    path = env_path(checkouts.vault, checkouts.config)
    if path.exists():
        if (
            path.is_relative_to(checkouts.vault)
            and Git(checkouts.vault).attempt("check-ignore", "--quiet", str(path)).code == 1
        ):
            yield Diagnosis("keys", "failed", f"git does not ignore {path}. Add it to .gitignore.")
        elif path.stat().st_mode & 0o077:
            yield Diagnosis("keys", "warning", f"others may read them. Run `chmod 600 {path}`.")
        else:
            yield Diagnosis("keys", "ok", str(path))
    for name in checkouts.config.live.secrets:
        if not checkouts.secrets.variable(name):
            yield Diagnosis("live", "failed", f"Staging needs ${name}, which is not set. Put it in {path}.")


def _hooks(checkouts: Checkouts) -> Iterator[Diagnosis]:
    """Each is shown a harmless call. Whether it objects is its own affair; it must give a verdict."""
    hooks = checkouts.config.boundary.hooks
    with checkouts.scratch() as folder:
        file = str(folder / "README.md")
        harmless = {
            "command": "true",
            "file_path": file,
            "pattern": "a",
            "content": "",
            "old_string": "",
            "new_string": "",
        }
        for hook in hooks:
            use = ToolUse(next(filter(hook.matches, reversed(HOOKED_TOOLS))), harmless)
            try:
                Hooks(checkouts, folder, "doctor", folder / "transcript", lambda hook, what: None).ask(
                    hook, use, "doctor"
                )
            except BrokenHook as error:
                raise ShiftlineError(f"{error}\nUntil it is fixed, it blocks every call.") from None
            except Blocked:
                pass
    if hooks:
        yield Diagnosis("hooks", "ok", ", ".join(hook.command for hook in hooks))


def _remote(lanes: Lanes, config: Config) -> Iterator[Diagnosis]:
    if config.vault.remote:
        remote = Remote(lanes.vault, config.vault.remote)
        remote.fetch()
        remote.try_pushing()
        engine = remote.engine().partition("\n")[0]
        yield Diagnosis(
            "vault remote",
            "ok",
            f"fetch and push work; the engine {f'is at {engine}' if engine else 'has not run yet'}",
        )


def _notifications(checkouts: Checkouts, really: bool) -> Iterator[Diagnosis]:
    config = checkouts.config
    for number, url in enumerate(notify_urls(config, checkouts.secrets.environment), 1):
        try:
            send(url, f"{config.product_name}: a test" if really else None, "Requests will be announced here.")
            yield Diagnosis(
                "notify", "ok", f"address {number} {'took a test' if really else 'is valid; --notify tries it'}"
            )
        except ShiftlineError as error:
            yield Diagnosis("notify", "failed", f"Address {number} of notify.urls {error}")
