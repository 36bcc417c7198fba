"""Probes: the operator's commands that print what is true now. One confirms a fact only by printing its value."""

from shiftline.config import Config
from shiftline.journal.events import Probed
from shiftline.memory import facts
from shiftline.memory.sources import PROBE, Source
from shiftline.sandbox.base import SHELL
from shiftline.sandbox.process import run_bounded
from shiftline.secrets import MASK, without_login
from shiftline.vault.store import Vault

_OUTPUT_CHARS = 4000


def probe(vault: Vault, config: Config, subject: str) -> Probed:
    """Run a subject's probe on the host, in the vault's folder. It is given nothing that an agent wrote."""
    result = run_bounded(
        [SHELL, "-o", "pipefail", "-c", config.probes[subject]],
        cwd=vault.root,
        env=vault.secrets.environment,
        secrets=vault.secrets,
        seconds=config.memory.probe_seconds,
        limit=_OUTPUT_CHARS,
        errors_apart=True,
    )
    value = " ".join(result.output.split())
    if not result.ok:
        errors = " ".join(result.errors.split())[:200]
        return Probed(subject=subject, value=None, fault=f"{result.ending}: {errors}".strip(": "))
    if not value or MASK in value:
        return Probed(subject=subject, value=None, fault=f"it printed {'a secret' if value else 'nothing'}")
    return Probed(subject=subject, value=value)


def apply(vault: Vault, fact: Source, seen: Probed, command: str) -> str | None:
    """Update a fact to agree with what its probe printed. Returns a message for the operator, if there is one."""
    if seen.value is None or fact.state == "retracted":
        return None
    printed = f"`{without_login(command)[:200]}` printed {seen.value[:300]}"
    if facts.same_value(fact.detail("value"), seen.value):
        if fact.state != "active":
            facts.confirm(vault, fact, PROBE, printed)
            return f"{fact.id or fact.path} is confirmed by its probe: {fact.title}"
    elif fact.state == "active":
        facts.demote(vault, fact, "stale", printed)
        return f"{fact.id or fact.path} is stale: {fact.title}, but its probe prints {seen.value[:100]}"
    elif fact.state == "proposed" and not fact.detail("refuted"):
        facts.refute(vault, fact, printed)
    return None
