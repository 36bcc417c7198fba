"""Making a repository that can hold another's objects, whatever this machine's git would make by default."""

from shiftline.disk import remove_tree
from shiftline.git import Git
from shiftline.git.repositories import git_folder_of

# Trees get their refs as a `packed-refs` file, which a repository in the reftable format does not read.
_ENVIRONMENT = {"GIT_DEFAULT_REF_FORMAT": "files"}


def object_format(oid: str) -> str:
    return "sha256" if len(oid) == 64 else "sha1"


def create_repository(git: Git, like: str, *options: str) -> None:
    """Make a repository for ids such as `like`. An existing one is kept, unless it is empty and of another format."""
    wanted = object_format(like)
    if (existing := git_folder_of(git.folder)) and (existing / "objects" / "pack").exists():
        if git("rev-parse", "--show-object-format") == wanted or git("for-each-ref", "--count=1"):
            return
        remove_tree(existing)
    git.folder.mkdir(parents=True, exist_ok=True)
    git("init", "--quiet", "--template=", f"--object-format={wanted}", *options, env=_ENVIRONMENT)
