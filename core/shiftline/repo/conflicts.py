"""Merging the base into a workspace, and keeping unresolved conflicts off the ticket's branch."""

import re

from shiftline.repo.mirror import BASE, Mirror

CONFLICT_MARKER = f">>>>>>> {BASE}"
_NOTE_SUFFIX = ".CONFLICT"
_HUNK = re.compile(
    rb"^<{7} [^\n]*\n(.*?)^(?:\|{7} [^\n]*\n.*?^)?={7}\r?\n.*?^" + CONFLICT_MARKER.encode() + rb"[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)
_MARKER_LINE = re.compile(rb"^" + CONFLICT_MARKER.encode() + rb"[^\n]*\n?", re.MULTILINE)

# The merge is committed with its markers, so that resetting the workspace keeps both the base's work and the markers.
# Git marks nothing in a binary or deleted file, so a note beside such a file holds the markers.
MERGE_SCRIPT = f"""git merge --quiet --no-commit --no-ff {BASE} || test -e .git/MERGE_HEAD
git diff --name-only -z --diff-filter=U >.git/conflicts
while IFS= read -rd '' path; do
    git update-index --add --remove -- "$path"
    if [ -L "$path" ] || ! grep -qs '^{CONFLICT_MARKER}' -- "$path"; then
        note="$path{_NOTE_SUFFIX}"; mkdir -p -- "$(dirname -- "$note")"; rm -f -- "$note"
        printf '%s\\n' '<<<<<<< HEAD' "Your work and the base both changed, moved or deleted $path." '=======' \\
            'Make that path right for both, and then delete this note.' '{CONFLICT_MARKER}' >"$note"
        git update-index --add -- "$note"
    fi
done <.git/conflicts
git commit --quiet --no-verify --message 'Merge {BASE}'"""


def unresolved(mirror: Mirror, base: str, commit: str) -> list[str]:
    """The paths to which `commit` adds a conflict marker, in the file itself or in a note beside it."""
    pattern = f"-G^{CONFLICT_MARKER}"
    paths = mirror.git.names("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", pattern, base, commit)
    marked = [path for path in paths if _MARKER_LINE.search(mirror.git.read(f"{commit}:{path}") or b"")]
    return sorted({path.removesuffix(_NOTE_SUFFIX) for path in marked})


def without_the_merge(mirror: Mirror, tip: str, base: str, commit: str) -> str:
    """The tree of `tip` with the edits that `commit` made after `base` was merged in.

    Each unresolved conflict keeps the ticket's side, so merging the base again brings the conflict back.
    """
    merged, _ = mirror.merge_tree(tip, base)
    files = mirror.listing(commit)
    conflicts = unresolved(mirror, base, commit)
    notes = {f"{path}{_NOTE_SUFFIX}" for path in conflicts}
    blobs: dict[str, str | None] = {}
    modes = {}
    for path in {change.path for change in mirror.changes(merged, commit)} - notes:
        if path not in files:
            blobs[path] = None
            continue
        modes[path], _, blobs[path] = files[path].split()
        if path in conflicts:
            our_side = _HUNK.sub(rb"\1", mirror.git.read(f"{commit}:{path}") or b"")
            blobs[path] = mirror.git.store(_MARKER_LINE.sub(b"", our_side))
    return mirror.git.tree_with(tip, blobs, modes)
