"""A change, named by its two commits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shiftline.repo.mirror import Mirror


@dataclass(frozen=True)
class Change:
    """What differs between `base` and `head`. `base` is what it was built on, which need not be on any branch now.

    If `base` is the head of another ticket's change and is not on the base branch, `parent` is that ticket.
    """

    base: str
    head: str
    parent: str | None = None

    def applied_to(self, mirror: Mirror, onto: str) -> tuple[str, list[str]]:
        """The tree of `onto` with this change alone, and the paths that conflict.

        A plain merge would also bring in every commit below `base` that `onto` lacks.
        """
        if mirror.git.is_ancestor(self.base, onto) and mirror.git.is_ancestor(self.base, self.head):
            return mirror.merge_tree(onto, self.head)
        return mirror.undone(onto, self.head, self.base)

    def is_in(self, mirror: Mirror, commit: str) -> bool:
        """Whether applying this change to `commit` would alter nothing."""
        tree, conflicts = self.applied_to(mirror, commit)
        return not conflicts and not mirror.changes(commit, tree)
