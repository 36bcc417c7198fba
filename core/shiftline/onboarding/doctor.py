"""Tries everything that a night's work depends on, for real, and says how to mend what fails."""

import os
import re
import shlex
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from shiftline.agents.toolbox import tools_of
from shiftline.agents.tools import Read
from shiftline.boundary.hooks import Blocked, BrokenHook, Hooks, ToolUse
from shiftline.boundary.mirror import branch_of
from shiftline.boundary.sandbox import Command
from shiftline.boundary.trees import SetupFailed, Trees
from shiftline.config import CONFIG_NAME, HOOKED_TOOLS, Config
from shiftline.engine.notify import send
from shiftline.environment import env_path, notify_urls
from shiftline.errors import ShiftlineError, extra
from shiftline.evidence.checks import run_checks
from shiftline.forge.forges import forge_for
from shiftline.gate.lanes import Lanes
from shiftline.git import Git
from shiftline.memory.probes import probe
from shiftline.memory.recall import recall
from shiftline.models import client
from shiftline.models.caller import Caller, Prompt
from shiftline.onboarding.volatile import volatile
from shiftline.redact import without_login
from shiftline.vault.agents import LIBRARIAN, ROLES, read_agent, read_contract
from shiftline.vault.board import FINISHED
from shiftline.vault.remote import Remote

_TOOL_ADVICE = "The sandbox has no home folder. Name a missing tool's folder in `readable` and `path` under [boundary]."


@dataclass(frozen=True)
class Diagnosis:
    name: str
    state: Literal["ok", "warning", "failed"]
    text: str
    detail: str = ""


def examine(lanes: Lanes, equip: Callable[[], Trees], notify: bool = False) -> Iterator[Diagnosis]:
    yield from _trying("notes", _tickets(lanes))
    try:
        trees = equip()
    except ShiftlineError as error:
        yield Diagnosis("config", "failed", str(error))
        return
    yield Diagnosis("config", "ok", CONFIG_NAME)
    yield from _trying("agents", _agents(lanes, trees.config))
    yield from _trying("memory", _memory(lanes))
    yield from _probes(trees)
    yield from _keys(trees)
    yield from _trying("hooks", _hooks(trees))
    yield from _trying("vault remote", _remote(lanes, trees.config))
    yield from _trying("forge", _forge(trees.config))
    yield from _notifications(trees.config, notify)
    yield from (groundwork := [*_trying("git", _git(lanes, trees)), *_trying("sandbox", _sandbox(trees))])
    if all(found.state != "failed" for found in groundwork):
        yield from _trying("set-up", _checks(trees))
        yield from _trying("outside agent", _outside(lanes, trees))
        with suppress(ShiftlineError):
            warnings = [Diagnosis("cache", "warning", text) for text in volatile(lanes, trees)]
            yield from warnings or [Diagnosis("cache", "ok", "nothing volatile in any agent's prefix")]
    for name in trees.config.models:
        yield from _trying(f"model {name}", _model(lanes, trees.config, name))


def _trying(name: str, steps: Iterator[Diagnosis]) -> Iterator[Diagnosis]:
    try:
        yield from steps
    except SetupFailed as error:
        yield Diagnosis(name, "failed", f"{error} Mend product.setup.", _explained(error.detail))
    except ShiftlineError as error:
        yield Diagnosis(name, "failed", str(error))


def _tickets(lanes: Lanes) -> Iterator[Diagnosis]:
    cards = lanes.vault.board().cards
    problems = [
        card.problem if card.path in card.problem else f"{card.id}: {card.problem}" for card in cards if card.problem
    ]
    yield from (Diagnosis("notes", "failed", problem) for problem in dict.fromkeys(problems))
    if not problems:
        yield Diagnosis("notes", "ok", "1 ticket" if len(cards) == 1 else f"{len(cards)} tickets")


def _agents(lanes: Lanes, config: Config) -> Iterator[Diagnosis]:
    read_contract(lanes.vault)
    roles = [*ROLES, *[LIBRARIAN] * config.memory.librarian]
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


def _probes(trees: Trees) -> Iterator[Diagnosis]:
    for subject in trees.config.probes:
        seen = probe(trees.vault, trees.config, subject)
        if seen.value is None:
            yield Diagnosis("probe", "failed", f"{subject} confirms nothing ({seen.fault}). Mend it under [probes].")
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
        if not os.environ.get(name):
            yield Diagnosis("live", "failed", f"Staging needs ${name}, which is not set. Put it in {path}.")


def _hooks(trees: Trees) -> Iterator[Diagnosis]:
    """Each is shown a harmless call. Whether it objects is its own affair; it must give a verdict."""
    hooks = trees.config.boundary.hooks
    with trees.scratch() as folder:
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
                Hooks(trees, folder, "doctor", folder / "transcript", lambda hook, what: None).ask(hook, use, "doctor")
            except BrokenHook as error:
                raise ShiftlineError(f"{error}\nUntil it is mended, it blocks every call.") from None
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


def _forge(config: Config) -> Iterator[Diagnosis]:
    if config.forge:
        forge, base = forge_for(config.forge), config.product.base
        if not forge.may_push():
            raise ShiftlineError(f"The token in ${config.forge.token_env} may not write to {config.forge.repo}.")
        if demands := forge.protection(base):
            yield Diagnosis("forge", "ok", f"{base} is protected, and a merge needs: {', '.join(demands)}")
        else:
            yield Diagnosis("forge", "warning", f"{base} is not protected, so the forge demands nothing of a merge")


def _outside(lanes: Lanes, trees: Trees) -> Iterator[Diagnosis]:
    if command := read_agent(lanes.vault, "developer").command:
        extra("shiftline.agents.outside", "acp").demand_its_needs(trees)
        program = shlex.quote(command.split()[0])
        with trees.clean(trees.mirror.fetch_base(), None) as tree:
            if not trees.sandbox.run(tree, Command(f"command -v {program}")).ok:
                raise ShiftlineError(f"{program} is not a program in the sandbox. {_TOOL_ADVICE}")
        reach = ", ".join(trees.config.outside.allow) or "no host" if trees.sandbox.filters else "every host"
        yield Diagnosis("outside agent", "warning", f"`{command}` may reach {reach}; hooks see only what it asks")


def _notifications(config: Config, really: bool) -> Iterator[Diagnosis]:
    for number, url in enumerate(notify_urls(config), 1):
        try:
            send(url, f"{config.product_name}: a test" if really else None, "Requests will be announced here.")
            yield Diagnosis(
                "notify", "ok", f"address {number} {'took a test' if really else 'is valid; --notify tries it'}"
            )
        except ShiftlineError as error:
            yield Diagnosis("notify", "failed", f"Address {number} of notify.urls {error}")


def _git(lanes: Lanes, trees: Trees) -> Iterator[Diagnosis]:
    git, product = lanes.vault.history.git, trees.config.product
    version = git("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (2, 38):
        raise ShiftlineError(f"Merging needs git 2.38 or later, and this is {version}. Upgrade git.")
    lanes.vault.history.wait_until_free()
    try:
        base = trees.mirror.fetch_base()
    except ShiftlineError as error:
        raise ShiftlineError(f"{error}\nCheck product.repo and product.base.") from None
    trial = trees.mirror.git.attempt(
        "push", "--dry-run", "--", product.repo, f"{base}:refs/heads/{branch_of('doctor')}"
    )
    if trial.code:
        raise ShiftlineError(f"The product can be fetched but not pushed to: {trial.cause}")
    yield Diagnosis("git", "ok", f"{product.base} is at {base[:7]} in {without_login(product.repo)}")


def _sandbox(trees: Trees) -> Iterator[Diagnosis]:
    if trees.sandbox.name == "none":
        yield Diagnosis("sandbox", "warning", "none: agents' commands run with your rights")
    else:
        yield Diagnosis("sandbox", "ok", trees.sandbox.name)


def _checks(trees: Trees) -> Iterator[Diagnosis]:
    base, setup = trees.mirror.fetch_base(), trees.config.product.setup
    with trees.clean(base, base):
        yield Diagnosis("set-up", "ok", setup or "none is configured")
    if re.search(r"pip3? install (?:(?!-e\b|--editable)[^&;|])*?(?<= )['\"]?\.(?=[\[\s'\"]|$)", setup):
        yield Diagnosis("set-up", "warning", "`pip install .` copies the base, which checks would then test. Add -e.")
    for result in run_checks(trees, base, base, []):
        name = f"check {result.name}"
        if result.passed:
            yield Diagnosis(name, "ok", f"passes on the base in {result.seconds:.1f} s")
        else:
            text = f"`{result.command}` fails on the base, so no change could pass. Mend the product or the check."
            yield Diagnosis(name, "failed", text, _explained(result.output))


def _explained(output: str) -> str:
    tail = "\n".join(output.strip().splitlines()[-12:])
    return f"{tail}\n{_TOOL_ADVICE}" if re.search("not found|No such file", tail) else tail


def _model(lanes: Lanes, config: Config, name: str) -> Iterator[Diagnosis]:
    model, replies = config.model(name), list[client.Reply]()
    messages = [{"role": "user", "content": "This is a connection test. Use the tool to read README.md."}]
    prompt = Prompt(f"doctor-{uuid.uuid4().hex[:8]}", None, messages, [Read.declaration()])
    brief = model.model_copy(update={"max_output_tokens": min(model.max_output_tokens, 1024)})
    try:
        Caller(lanes.journal).call_once(config, brief, prompt, replies.append)
    except client.ModelError as error:
        raise ShiftlineError(f"{error}\nCheck name, api_base and api_key_env under [models.{name}].") from None
    if replies[0].message.get("tool_calls"):
        yield Diagnosis(f"model {name}", "ok", f"{model.name} answers and calls tools")
    else:
        yield Diagnosis(f"model {name}", "warning", f"{model.name} answers, but did not call the tool it was asked to")
    if client.price_of(model) is None:
        advice = f"Under [models.{name}], set price = {{ input = …, output = … }} in dollars a million tokens."
        yield Diagnosis(f"model {name}", "warning", "its price is unknown, so tokens cap it and not money", advice)
