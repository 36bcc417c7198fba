"""What can happen on the line, by subject, apart from the results of stages in `results/`.

An event is stored under its `name`, which never changes. List every module here, since the journal reads an event
whose class was not imported as unknown.
"""

# ruff: noqa: F403
from shiftline.journal.events.base import *
from shiftline.journal.events.changes import *
from shiftline.journal.events.engine import *
from shiftline.journal.events.memory import *
from shiftline.journal.events.merges import *
from shiftline.journal.events.policy import *
from shiftline.journal.events.requests import *
from shiftline.journal.events.reviewing import *
from shiftline.journal.events.runs import *
from shiftline.journal.events.tickets import *
