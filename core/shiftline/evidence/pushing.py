"""What must not leave this machine before the operator has seen it."""

from shiftline.checks.scripts import files_run_by
from shiftline.config import Config
from shiftline.context.instructions import Instructions
from shiftline.ecosystems import every
from shiftline.evidence.flags.secret_patterns import added_secrets
from shiftline.evidence.kinds.touches import Surroundings, touches_ci
from shiftline.live.sightings import staging_files
from shiftline.repo.change import Change
from shiftline.repo.diff import File, links_in, read_change
from shiftline.repo.mirror import Mirror


def surroundings(config: Config, mirror: Mirror, change: Change, files: list[File]) -> Surroundings:
    """The context for flagging a change. The checks' scripts are read from the base, so a change cannot hide one."""
    listing = mirror.listing(change.head)
    on_base = mirror.listing(change.base)

    def read(path: str) -> str | None:
        return mirror.text(change.base, path) if path in on_base else None

    scripts = files_run_by(config.checks.values(), {*on_base, *listing}, read, config.product.folder)
    scripts.update(every(lambda ecosystem: ecosystem.suites.setup_files(on_base, read)))
    instructions = Instructions(mirror, mirror.real_base(change.base)).paths
    deploys = staging_files(config, [path for file in files for path in file.paths])
    return Surroundings(config, links_in(mirror.git, listing), deploys, instructions, scripts, listing)


def reason_not_to_push(config: Config, mirror: Mirror) -> str:
    """Why this vault does not push its changes before they are approved. It is empty if the vault does."""
    is_needed = config.forge or config.live.staging or config.live.preview
    return "" if is_needed or mirror.source.is_private() else "no forge, staging or preview needs it"


def reason_to_hold(config: Config, mirror: Mirror, commit: str, pushed: str | None) -> str:
    """Why a commit may not be pushed; empty if it may. A push carries its history, back to what was `pushed` before."""
    if commit == pushed:
        return ""
    if any(holds_a_secret(mirror, known) for known in unpushed(mirror, commit, [pushed] if pushed else [])):
        return "it may hold a secret"
    # The forge would see all that differs from its base branch, whatever the change was built on.
    change = Change(mirror.fork_point(commit), commit)
    files = read_change(mirror.git, change.base, change.head)
    return "it touches CI" if touches_ci(files, surroundings(config, mirror, change, files)) else ""


def unpushed(mirror: Mirror, commit: str, pushed: list[str]) -> list[str]:
    return mirror.git("rev-list", commit, *(f"^{known}" for known in [mirror.fork_point(commit), *pushed])).split()


def holds_a_secret(mirror: Mirror, commit: str) -> bool:
    """Whether the change adds one of the operator's secrets, or any text that looks like a secret."""
    base = mirror.fork_point(commit)
    files = read_change(mirror.git, base, commit)
    return bool(mirror.leaks(base, commit)) or any(next(added_secrets(file), None) for file in files)
