"""Running an outside coding agent over the Agent Client Protocol, in the ticket's sandboxed workspace."""

import asyncio
import os
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, Generic, cast

from acp import PROTOCOL_VERSION, Client, RequestError, connect_to_agent, schema
from pydantic import ValidationError

from shiftline.agents.guest import Guest, Json
from shiftline.agents.loop import MAX_BAD_HANDOFFS, unheard
from shiftline.agents.stops import GaveUp, Rejected
from shiftline.agents.toolbox import V
from shiftline.agents.tools import Bench
from shiftline.boundary.process import clip, talking_to
from shiftline.boundary.sandbox import Command
from shiftline.boundary.trees import Trees
from shiftline.context.assembly import message_block
from shiftline.errors import SharedFailure
from shiftline.models.budget import purses

_LONGEST_MESSAGE_BYTES = 50_000_000
_LOOK_SECONDS, _GRACE_SECONDS = 0.3, 2
_RESUMED = "This work was interrupted. Look at what the workspace already holds, and go on."


class _Client:
    """It offers the agent no files and no terminal, so all that the agent does, it does inside the sandbox."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self._guest.update(_plain(update))

    async def request_permission(
        self, session_id: str, tool_call: Any, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Never `always`, which would take later calls past the hooks."""
        wanted = "allow_once" if self._guest.permits(_plain(tool_call)) else "reject_once"
        chosen = [
            schema.AllowedOutcome(option_id=one.option_id, outcome="selected") for one in options if one.kind == wanted
        ]
        return schema.RequestPermissionResponse(
            outcome=chosen[0] if chosen else schema.DeniedOutcome(outcome="cancelled")
        )


@dataclass(frozen=True)
class Session(Generic[V]):
    """The end of a turn is the hand-off, and `accept` is given its last words. `check` raises to end the run."""

    bench: Bench
    command: str
    accept: Callable[[str], V]
    check: Callable[[], None]

    def run(self) -> V:
        bench, settings, sandbox = self.bench, self.bench.trees.config.outside, self.bench.trees.sandbox
        demand_its_needs(bench.trees)
        self._mind_limits(time.monotonic())
        env = settings.env | {name: os.environ[name] for name in settings.secrets}
        command = Command(f"exec {self.command}", hosts=tuple(settings.allow), services=True, env=env)
        guest = Guest(bench, self.command, uuid.uuid4().hex)
        with bench.trees.scratch() as folder, sandbox.launching(bench.tree, command) as launch:
            try:
                with talking_to(launch.argv, launch.folder, launch.env, folder / "errors") as pipes:
                    return asyncio.run(self._supervise(guest, *pipes))
            except (RequestError, ConnectionError, ValidationError) as error:
                said = clip((folder / "errors").read_text(errors="replace"), 3000)
                raise GaveUp(
                    f"The outside agent failed: {error or 'it ended'}"[:300], f"{self.command}\n\n{said}"
                ) from None

    async def _supervise(self, guest: Guest, to_it: IO[bytes], from_it: IO[bytes]) -> V:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(_LONGEST_MESSAGE_BYTES)
        reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), from_it)
        writing = await loop.connect_write_pipe(lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), to_it)
        agent = connect_to_agent(cast(Client, _Client(guest)), asyncio.StreamWriter(*writing, None, loop), reader)
        began, sessions = time.monotonic(), list[str]()
        work = asyncio.create_task(self._converse(agent, guest, sessions))
        try:
            while not (await asyncio.wait([work], timeout=_LOOK_SECONDS))[0]:
                self._mind_limits(began)
                if reader.at_eof():
                    raise ConnectionError
            return work.result()
        finally:
            if not work.done():
                work.cancel()
                with suppress(Exception):
                    await asyncio.wait_for(agent.cancel(sessions[0]), _GRACE_SECONDS)
                guest.ended({})
            with suppress(Exception):
                await asyncio.wait_for(agent.close(), _GRACE_SECONDS)
            reading.close()

    async def _converse(self, agent: Any, guest: Guest, sessions: list[str]) -> V:
        bench, transcript, refused = self.bench, self.bench.transcript, 0
        await agent.initialize(PROTOCOL_VERSION)
        sessions.append(
            (await agent.new_session(cwd=str(bench.trees.sandbox.inside(bench.tree)), mcp_servers=[])).session_id
        )
        texts = [message["content"] for message in transcript.messages if message["role"] in ("system", "user")]
        texts += [_RESUMED] * bool(transcript.turns) + self._news()
        while True:
            reply = await agent.prompt(
                session_id=sessions[0], prompt=[schema.TextContentBlock(type="text", text="\n\n".join(texts))]
            )
            guest.ended(_plain(reply).get("usage", {}))
            if reply.stop_reason not in ("end_turn", "cancelled"):
                raise GaveUp(f"The outside agent stopped early ({reply.stop_reason}).", guest.last_words)
            # The protocol has no field for the reason of a refusal, and some agents end their turn at one.
            refusals, guest.refusals = guest.refusals, []
            if texts := self._news():
                continue
            try:
                if refusals or reply.stop_reason == "cancelled":
                    raise Rejected("\n".join([*dict.fromkeys(refusals), "Finish the ticket without what was refused."]))
                return self.accept(guest.last_words or "It said nothing of its work.")
            except Rejected as error:
                if (refused := refused + 1) >= MAX_BAD_HANDOFFS:
                    title = f"The outside agent's work was refused {refused} times."
                    raise GaveUp(title, f"{error}\n\nIts last words:\n{guest.last_words[-1500:]}") from None
                texts = [f"Not accepted yet: {error}"]
                transcript.say(texts[0])

    def _news(self) -> list[str]:
        """The protocol takes a message only between turns."""
        texts = []
        for seq, post in unheard(self.bench.transcript, self.bench):
            texts.append(str(message_block(post.sender, post.text)))
            self.bench.transcript.say(texts[-1], heard=seq)
        return texts

    def _mind_limits(self, began: float) -> None:
        bench, config = self.bench, self.bench.trees.config
        self.check()
        if time.monotonic() - began > config.outside.seconds:
            raise GaveUp(f"The outside agent did not finish in {config.outside.seconds:g} s.", "Raise outside.seconds.")
        if bench.transcript.turns >= config.budget.run_turns:
            raise GaveUp(
                f"The outside agent did not finish in {config.budget.run_turns} calls.", "Raise budget.run_turns."
            )
        for purse in purses(bench.journal, config, bench.run, bench.ticket):
            if purse.reply_tokens(None, 0) < 0:
                raise purse.reached(None, 0, 0)


def demand_its_needs(trees: Trees) -> None:
    settings, sandbox = trees.config.outside, trees.sandbox
    if sandbox.name != "none" and not sandbox.filters:
        advice = 'Set boundary.sandbox = "srt", and name the provider in outside.allow.'
        raise SharedFailure(
            "outside:sandbox", f"An outside agent cannot reach its provider from {sandbox.name}. {advice}"
        )
    if missing := [name for name in settings.secrets if not os.environ.get(name)]:
        raise SharedFailure("outside:key", f"The outside agent needs ${missing[0]}, which is not set.")


def _plain(message: Any) -> Json:
    return dict(message.model_dump(mode="json", by_alias=True, exclude_none=True))
