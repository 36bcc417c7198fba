"""The lanes that a ticket can be in."""

from enum import StrEnum


class Lane(StrEnum):
    BACKLOG = "backlog"
    IDEA = "idea"
    READY = "ready"
    BUILDING = "building"
    REVIEW = "review"
    BLOCKED = "blocked"
    DONE = "done"
    DROPPED = "dropped"


LANES = tuple(lane.value for lane in Lane)
# The lanes that agents work in. Work that is nearest to a merge request comes first.
WORKED = (Lane.BUILDING, Lane.READY, Lane.IDEA)
# A ticket in one of these waits for a request.
WAITING = (Lane.REVIEW, Lane.BLOCKED)
FINISHED = (Lane.DONE, Lane.DROPPED)
# Nothing happens to a ticket in one of these until the operator moves it.
IDLE = (Lane.BACKLOG, *FINISHED)
# A ticket in one of these is being built, or is about to be.
IN_DEVELOPMENT = (Lane.READY, Lane.BUILDING)
# A run that is waiting for the operator survives a move into one of these.
KEEPS_RUNS = (Lane.BLOCKED, Lane.IDEA, Lane.BUILDING)
# A change that was built survives a move into one of these.
KEEPS_CHANGE = (Lane.BUILDING, *WAITING)
# The journal records a ticket whose note was deleted as moved to this lane.
DELETED = "deleted"
