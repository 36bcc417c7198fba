"""Turning an outside agent's closing words into one of the line's hand-offs."""

from collections.abc import Callable

from shiftline.agents.handoffs.no_change import NO_CHANGE_WORDS, SubmitNoChange
from shiftline.agents.handoffs.work import NothingChanged
from shiftline.agents.stops import LookAgain, NeedsOperator, Rejected
from shiftline.agents.toolbox import H, Toolbox, V
from shiftline.agents.tools.base import RunContext
from shiftline.context.assembly import message_block
from shiftline.errors import extra
from shiftline.journal import views
from shiftline.journal.events import OPERATOR

_NOTHING_CHANGED = f'Nothing has changed. Make the change, or begin your reply with "{NO_CHANGE_WORDS}" and say why.'


def run_outside(toolbox: Toolbox[H, V], command: str, check: Callable[[], None]) -> V:
    context = toolbox.context

    def accept(said: str) -> V:
        said = said.replace("\0", "")
        try:
            return toolbox.accept(toolbox.handoff.model_validate({"summary": said}))
        except LookAgain as reason:
            raise Rejected(str(reason)) from None
        except NothingChanged:
            if NO_CHANGE_WORDS.lower() not in said.lower():
                raise Rejected(_NOTHING_CHANGED) from None
        request = SubmitNoChange(answer=said).request(context, f"{context.run}:{len(context.transcript.entries)}")
        context.transcript.append({"no_change": request.cause})
        raise NeedsOperator(request)

    _pass_on_rejection(context)
    value: V = extra("shiftline.agents.acp.session", "acp").Session(context, command, accept, check).run()
    return value


def _pass_on_rejection(context: RunContext) -> None:
    """A run that goes on after its answer was rejected is told why."""
    cause = context.transcript.last("no_change")
    for request in views.requests(context.journal, cause=cause) if cause else ():
        if request.verdict == "rejected":
            text = f"The ticket does need a change: {request.reply}"
            context.transcript.say(str(message_block(OPERATOR, text)), no_change="")
