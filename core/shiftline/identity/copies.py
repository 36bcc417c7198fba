"""A copy of a vault that is pointed at another product keeps its notes, and nothing that came of the first product."""

from shiftline.disk import remove_tree
from shiftline.identity.state import empty_state
from shiftline.journal.events import LINE, Posted
from shiftline.journal.identity import Origin
from shiftline.journal.replica import Replica
from shiftline.lifecycle import transitions
from shiftline.lifecycle.lane import WAITING, Lane
from shiftline.lifecycle.moves import Lanes
from shiftline.memory.forgetting import archive
from shiftline.memory.recall import recall


def start_afresh(lanes: Lanes, repo: str) -> None:
    """The original still has all that is removed here. The journal goes last, so this can be repeated after a crash."""
    vault, journal = lanes.vault, lanes.journal
    with vault.locked():
        original = Origin.of(journal).original
        if not original:
            return
        for card in vault.board().cards:
            if card.id and card.lane in (Lane.BUILDING, *WAITING) and not card.problem:
                lanes.move(card, transitions.SHELVED, LINE, "its work was for another product")
        with recall(vault) as memory:
            learned = [note.path for note in memory.index.where("kind IN ('episode', 'fact')")]
        if learned:
            archive(vault, dict.fromkeys(learned, "it is about another product"))
        for folder in (vault.transcripts, vault.artifacts.folder):
            remove_tree(folder)
        empty_state(journal)
        Replica(vault.root).path.unlink(missing_ok=True)
        text = (
            f"this copy of a vault starts afresh for {repo}: tickets that were begun are in the backlog, and facts and "
            "episodes are in the archive"
        )
        with journal.transaction():
            journal.clear()
            Origin().save(journal)
            journal.append(Posted(sender=LINE, text=text))
