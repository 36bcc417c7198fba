"""Turning an outside agent's closing words into one of the line's hand-offs."""

import json
from dataclasses import replace

from shiftline.agents.handoffs.no_change import NO_CHANGE_WORDS, SubmitNoChange, no_change_request
from shiftline.agents.handoffs.work import NothingChanged
from shiftline.agents.record import RunRecord
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import LookAgain, NeedsOperator, Rejected
from shiftline.agents.toolbox import V
from shiftline.agents.tools.base import Tool
from shiftline.context.assembly import message_block
from shiftline.journal import views
from shiftline.journal.events import OPERATOR

_NOTHING_CHANGED = f'Nothing has changed. Make the change, or begin your reply with "{NO_CHANGE_WORDS}" and say why.'


def from_closing_words(run: AgentRun, hand_off: Tool[V]) -> Tool[V]:
    def accept(said: str) -> V:
        said = said.replace("\0", "")
        try:
            return hand_off.function(hand_off.parse(json.dumps({"summary": said})))
        except LookAgain as reason:
            raise Rejected(str(reason)) from None
        except NothingChanged:
            if NO_CHANGE_WORDS.lower() not in said.lower():
                raise Rejected(_NOTHING_CHANGED) from None
        answer, call = SubmitNoChange(answer=said).answer, f"{run.id}:{len(run.transcript.entries)}"
        request = no_change_request(run.record, run.vault, run.tree.trees.mirror, answer, call)
        run.transcript.append({"no_change": request.cause})
        raise NeedsOperator(request)

    return replace(hand_off, function=accept)


def pass_on_rejection(record: RunRecord) -> None:
    """If the operator rejected the run's "no change" answer, add their reason to the transcript."""
    cause = record.transcript.last("no_change")
    for request in views.requests(record.journal, cause=cause) if cause else ():
        if request.verdict == "rejected":
            text = f"The ticket does need a change: {request.reply}"
            record.transcript.say(str(message_block(OPERATOR, text)), no_change="")
