"""Makes a vault from a proposal. Notes that are already in the folder are left alone."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from shiftline.config import CONFIG_NAME
from shiftline.disk import replace_file
from shiftline.errors import ShiftlineError
from shiftline.git import Git
from shiftline.memory.sources import SOURCE_FOLDERS
from shiftline.onboarding import toolchains
from shiftline.onboarding.locate import register
from shiftline.onboarding.propose import PROVIDERS, Proposal
from shiftline.vault.index import stamps_under
from shiftline.vault.store import Vault
from shiftline.vault.tickets import read_card

_PACKAGED = Path(__file__).parent / "starter"
STARTER = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[3] / "vault"


def refuse_taken(root: Path, repo: str) -> None:
    if (root / CONFIG_NAME).exists():
        raise ShiftlineError(f"{root} is already a vault. Edit its {CONFIG_NAME}, or choose another folder.")
    if root.is_relative_to(repo):
        raise ShiftlineError("The vault is a git repository of its own. Choose a folder outside the product.")
    if clash := next(_clashes(root), None):
        raise ShiftlineError(
            f"{root / clash} is a note of yours where the line keeps its own. "
            f"Make the vault in a folder inside, such as {root / 'shiftline'}; links to your notes work from there too."
        )


def sources_in(root: Path) -> list[str]:
    """The folders of notes that were there before, and that agents will now be told of."""
    return [f"{name}/" for name in SOURCE_FOLDERS if next(stamps_under(root, name), None)]


def _clashes(root: Path) -> Iterator[str]:
    """Notes that would be taken for an agent's instructions, or be given a ticket's id."""
    for starter in STARTER.rglob("*.md"):
        if (own := root / starter.relative_to(STARTER)).is_file() and own.read_bytes() != starter.read_bytes():
            yield str(starter.relative_to(STARTER))
    yield from (path for path, _ in stamps_under(root, "tickets") if read_card(root, path).id is None)


def create_vault(root: Path, proposal: Proposal) -> None:
    refuse_taken(root, proposal.repo)
    files = {str(path.relative_to(STARTER)): path.read_bytes() for path in STARTER.rglob("*.md")}
    files |= {"tickets/.gitkeep": b"", ".gitignore": b".shiftline/\n", CONFIG_NAME: _config(root, proposal).encode()}
    root.mkdir(parents=True, exist_ok=True)
    if not (root / ".git").exists():
        Git(root)("init", "--quiet", "--initial-branch=main")
    new = [name for name in files if not (root / name).exists()]
    for name in new:
        replace_file(root / name, files[name])
    history = Vault(root).history
    history.commit(new, "Start a Shiftline vault", history.git.operator_identity())
    register(root, proposal.repo)


def _config(root: Path, proposal: Proposal) -> str:
    import tomlkit

    local = Path(proposal.repo).is_absolute()
    setup = " && ".join(proposal.setup)
    commands = [
        setup,
        *proposal.checks.values(),
        *(line for service in proposal.services.values() for line in service.values()),
    ]
    tools = [
        tool
        for command in commands
        for tool in re.findall(r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*([\w.+-]+)(?=\s|$|\))", command)
    ]
    readable, path = toolchains.resolve(["git", *tools], Path(proposal.repo) if local else Path.cwd())
    key = "" if proposal.api_base else PROVIDERS.get(proposal.model.partition("/")[0], ("", ""))[0]
    product = {
        "repo": os.path.relpath(proposal.repo, root) if local else proposal.repo,
        "base": proposal.base,
        "setup": setup,
        "tests": list(dict.fromkeys(proposal.tests)),
        "env": proposal.env,
    }
    model = {"name": proposal.model, "api_base": proposal.api_base, "api_key_env": key}
    document = {
        **({"demo": True} if proposal.demo else {}),
        "product": {name: value for name, value in product.items() if value},
        **({"services": proposal.services} if proposal.services else {}),
        "checks": proposal.checks,
        "models": {"default": {name: value for name, value in model.items() if value or name == "name"}},
        "budget": {"run_usd": 3, "ticket_usd": 10, "day_usd": 25},
        **({"clock": {"keep_awake": False}} if proposal.demo else {}),
        "boundary": {"readable": readable, "path": [*path, *proposal.path]},
        **({"probes": proposal.probes} if proposal.probes else {}),
    }
    return f"# Run `shiftline doctor` after an edit: it tries every setting for real.\n\n{tomlkit.dumps(document)}"
