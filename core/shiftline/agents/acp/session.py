"""Running an outside coding agent over the Agent Client Protocol, in the run's sandboxed workspace."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from acp import schema

from shiftline.agents.acp.connection import Connection, check_requirements, talk
from shiftline.agents.acp.errors import trouble_in_words
from shiftline.agents.acp.recorder import Json, Recorder
from shiftline.agents.run import AgentRun
from shiftline.agents.stops import MAX_BAD_HANDOFFS, GaveUp, Rejected
from shiftline.agents.toolbox import V
from shiftline.context.assembly import message_block
from shiftline.errors import Later, SharedFailure
from shiftline.models.budget import budget_states

_RESUMED = "This work was interrupted. Look at what the workspace already holds, and go on."


class _Client:
    """The protocol's client. It offers no files and no terminal, so the agent can act only inside the sandbox."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self._recorder.update(_plain(update))

    async def request_permission(
        self, session_id: str, tool_call: Any, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Allow or reject one call. `allow_always` is never chosen, since later calls would then skip the hooks."""
        wanted = "allow_once" if self._recorder.permits(_plain(tool_call)) else "reject_once"
        chosen = [
            schema.AllowedOutcome(option_id=option.option_id, outcome="selected")
            for option in options
            if option.kind == wanted
        ]
        return schema.RequestPermissionResponse(
            outcome=chosen[0] if chosen else schema.DeniedOutcome(outcome="cancelled")
        )


@dataclass(frozen=True)
class Session(Generic[V]):
    """One session with an outside agent. The end of a turn is the hand-off: `accept` is given its last words."""

    run: AgentRun
    accept: Callable[[str], V]

    def finish(self) -> V:
        run, check = self.run, partial(self._enforce_limits, time.monotonic())
        check_requirements(run.tree.trees)
        check()
        recorder = Recorder(run, uuid.uuid4().hex)
        converse = partial(self._converse, recorder)
        try:
            return talk(run.tree.trees, run.tree.checkout, run.agent.command, _Client(recorder), converse, check)
        except (Later, SharedFailure) as trouble:
            recorder.turned_away(str(trouble))
            raise
        except Exception:
            recorder.ended({})
            raise

    async def _converse(self, recorder: Recorder, connection: Connection) -> V:
        transcript, refused = self.run.transcript, 0
        await connection.open_session()
        texts = [message["content"] for message in transcript.messages if message["role"] in ("system", "user")]
        if transcript.turns:
            texts.append(_RESUMED)
        texts += self._unread()
        while True:
            reply = await connection.prompt("\n\n".join(texts))
            if trouble := trouble_in_words(recorder.said):
                raise trouble
            recorder.ended(_plain(reply).get("usage", {}))
            if reply.stop_reason not in ("end_turn", "cancelled"):
                raise GaveUp(f"The outside agent stopped early ({reply.stop_reason}).", recorder.last_words)
            # The protocol has no field for the reason of a refusal, and some agents end their turn at one.
            refusals, recorder.refusals = recorder.refusals, []
            if texts := self._unread():
                continue
            try:
                if refusals or reply.stop_reason == "cancelled":
                    raise Rejected("\n".join([*dict.fromkeys(refusals), "Finish the ticket without what was refused."]))
                return self.accept(recorder.last_words or "It said nothing of its work.")
            except Rejected as error:
                if (refused := refused + 1) >= MAX_BAD_HANDOFFS:
                    title = f"The outside agent's work was refused {refused} times."
                    raise GaveUp(title, f"{error}\n\nIts last words:\n{recorder.last_words[-1500:]}") from None
                texts = [f"Not accepted yet: {error}"]
                transcript.say(texts[0])

    def _unread(self) -> list[str]:
        """Record and return the unread messages. The protocol lets them be sent only between turns."""
        texts = []
        for seq, post in self.run.record.unread():
            texts.append(str(message_block(post.sender, post.text)))
            self.run.transcript.say(texts[-1], heard=seq)
        return texts

    def _enforce_limits(self, began: float) -> None:
        run, config = self.run, self.run.config
        run.raise_if_stopped()
        if time.monotonic() - began > config.outside.seconds:
            raise GaveUp(f"The outside agent did not finish in {config.outside.seconds:g} s.", "Raise outside.seconds.")
        if run.transcript.turns >= config.budget.run_turns:
            raise GaveUp(
                f"The outside agent did not finish in {config.budget.run_turns} calls.", "Raise budget.run_turns."
            )
        for budget_state in budget_states(run.journal, config, run.id, run.ticket):
            if budget_state.reply_tokens(None, 0) < 0:
                raise budget_state.reached(None, 0, 0)


def _plain(message: Any) -> Json:
    return dict(message.model_dump(mode="json", by_alias=True, exclude_none=True))
