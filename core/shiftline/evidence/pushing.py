"""What must not leave this machine before the operator has seen it."""

from shiftline.boundary.mirror import Mirror
from shiftline.boundary.trees import Trees
from shiftline.evidence.change import File, links_in, read_change
from shiftline.evidence.live import staging_files
from shiftline.evidence.secrets import added_secrets
from shiftline.evidence.touches import Surroundings, touches_ci


def surroundings(trees: Trees, commit: str, files: list[File]) -> Surroundings:
    links = links_in(trees.mirror.git, trees.mirror.listing(commit))
    return Surroundings(trees.config, links, staging_files(trees, [path for file in files for path in file.paths]))


def reason_to_hold(trees: Trees, commit: str, pushed: str | None) -> str:
    """Why a commit may not be pushed; empty if it may. A push carries its history, back to what was `pushed` before."""
    mirror = trees.mirror
    if commit == pushed:
        return ""
    if any(holds_a_secret(mirror, one) for one in unpushed(mirror, commit, [pushed] if pushed else [])):
        return "it may hold a secret"
    files = read_change(mirror.git, mirror.fork_point(commit), commit)
    return "it touches CI" if touches_ci(files, surroundings(trees, commit, files)) else ""


def unpushed(mirror: Mirror, commit: str, pushed: list[str]) -> list[str]:
    return mirror.git("rev-list", commit, *(f"^{one}" for one in [mirror.fork_point(commit), *pushed])).split()


def holds_a_secret(mirror: Mirror, commit: str) -> bool:
    files = read_change(mirror.git, mirror.fork_point(commit), commit)
    return any(next(added_secrets(file), None) for file in files)
