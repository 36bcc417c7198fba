"""Starting an outside agent in the sandbox, logging it in and opening a session."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import IO, Any, TypeVar, cast

from acp import PROTOCOL_VERSION, Client, RequestError, connect_to_agent, schema
from pydantic import ValidationError

from shiftline.agents.acp.errors import AUTH_REQUIRED, cannot_log_in, describe, trouble_in_error
from shiftline.agents.stops import GaveUp
from shiftline.config.integrations import Outside
from shiftline.errors import Later, SharedFailure
from shiftline.log import log
from shiftline.sandbox.base import Command, Tree
from shiftline.sandbox.process import clip, talking_to
from shiftline.sandbox.scratch import scratch_folder
from shiftline.secrets import Secrets
from shiftline.trees.making import Trees

T = TypeVar("T")
_LONGEST_MESSAGE_BYTES = 50_000_000
_LOOK_SECONDS, _GRACE_SECONDS = 0.3, 2


@dataclass
class Connection:
    """`folder` is the workspace as the agent sees it."""

    agent: Any
    settings: Outside
    folder: str
    session: str | None = None
    logged_in_by: str | None = None
    _methods: Sequence[Any] = ()

    async def open_session(self) -> None:
        self._methods = (await self.agent.initialize(PROTOCOL_VERSION)).auth_methods or ()
        if self.settings.auth_method:
            await self._log_in()
        opened = await self._with_login(lambda: self.agent.new_session(cwd=self.folder, mcp_servers=[]))
        self.session = opened.session_id

    async def prompt(self, text: str) -> Any:
        blocks = [schema.TextContentBlock(type="text", text=text)]
        return await self._with_login(lambda: self.agent.prompt(session_id=self.session, prompt=blocks))

    async def _with_login(self, request: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        """Make a request, logging in and retrying only if the agent asks. Agents offer logins that they do not need."""
        try:
            return await request()
        except RequestError as error:
            if error.code != AUTH_REQUIRED or self.logged_in_by:
                raise
        await self._log_in()
        return await request()

    async def _log_in(self) -> None:
        reasons = []
        for method in self._usable_methods():
            try:
                await self.agent.authenticate(method_id=method)
                self.logged_in_by = method
                return
            except RequestError as error:
                if isinstance(trouble_in_error(error), Later):
                    raise
                reasons.append(f"`{method}` failed: {describe(error)}")
        offered = ", ".join(f"`{method.id}`" for method in self._methods) or "none"
        raise cannot_log_in("\n".join([*reasons, f"It needs a login. The methods that it offers: {offered}."]))

    def _usable_methods(self) -> list[str]:
        """The login methods that take a key, preferring those that name a set variable. Others need a person."""
        if self.settings.auth_method:
            return [self.settings.auth_method]
        variables = {name for name in (*self.settings.secrets, *self.settings.env) if name.endswith(("KEY", "TOKEN"))}
        texts = {
            method.id: f"{method.id} {method.name} {method.description}"
            for method in self._methods
            if not isinstance(method, schema.TerminalAuthMethod)
        }
        named = [method for method, text in texts.items() if variables & set(re.findall(r"\w+", text))]
        return named or [method for method in texts if re.search(r"(?i)api.?key", method)]


def talk(
    trees: Trees,
    tree: Tree,
    command: str,
    client: object,
    work: Callable[[Connection], Coroutine[Any, Any, T]],
    raise_if_stopped: Callable[[], None],
) -> T:
    """Start the agent, and return what `work` does. `raise_if_stopped` is called meanwhile, and raises to end it."""
    settings, secrets, sandbox = trees.config.outside, trees.secrets, trees.sandbox
    env = settings.env | {name: secrets.variable(name) for name in settings.secrets}
    keys = {name: value for name, value in env.items() if _holds_a_key(name, value, secrets)}
    env = {name: value for name, value in env.items() if name not in keys}
    start = Command(f"exec {command}", hosts=tuple(settings.allow), services=True, env=env, keys=keys)

    async def supervise(to_it: IO[bytes], from_it: IO[bytes]) -> T:
        async with _connected(client, to_it, from_it) as (agent, reader):
            connection = Connection(agent, settings, str(sandbox.inside(tree)))
            task = asyncio.create_task(work(connection))
            try:
                while not (await asyncio.wait([task], timeout=_LOOK_SECONDS))[0]:
                    raise_if_stopped()
                    if reader.at_eof():
                        raise ConnectionError
                return task.result()
            finally:
                if task.cancel() and connection.session:
                    await _await_briefly(agent.cancel(connection.session))

    with scratch_folder(trees.state) as folder, sandbox.launching(tree, start) as launch:
        try:
            with talking_to(launch.argv, launch.folder, launch.env, folder / "errors") as pipes:
                return asyncio.run(supervise(*pipes))
        except (RequestError, ConnectionError, ValidationError) as error:
            if isinstance(error, RequestError) and (trouble := trouble_in_error(error)):
                raise trouble from None
            reason = describe(error) if isinstance(error, RequestError) else str(error) or "it ended"
            said = clip((folder / "errors").read_text(errors="replace"), 3000)
            raise GaveUp(f"The outside agent failed: {reason}"[:300], f"{command}\n\n{said}") from None


def _holds_a_key(name: str, value: str, secrets: Secrets) -> bool:
    """Whether a variable holds a secret. Proxy variables do not count, since their login stays on the host anyway."""
    return not name.upper().endswith("_PROXY") and bool(secrets.found_in(f"key={value}"))


def check_requirements(trees: Trees) -> None:
    settings, secrets, sandbox = trees.config.outside, trees.secrets, trees.sandbox
    if sandbox.name != "none" and not sandbox.filters:
        advice = 'Set boundary.sandbox = "srt", and name the provider in outside.allow.'
        raise SharedFailure(
            "outside:sandbox", f"An outside agent cannot reach its provider from {sandbox.name}. {advice}"
        )
    if missing := [name for name in settings.secrets if not secrets.variable(name)]:
        raise SharedFailure("outside:key", f"The outside agent needs ${missing[0]}, which is not set.")
    if sandbox.filters and "AWS_SECRET_ACCESS_KEY" in settings.secrets:
        advice = "Name a Bedrock API key, AWS_BEARER_TOKEN_BEDROCK, in outside.secrets instead."
        raise SharedFailure(
            "outside:key", f"An outside agent gets only a stand-in for a key, and cannot sign with one. {advice}"
        )


def try_session(trees: Trees, tree: Tree, command: str, raise_if_stopped: Callable[[], None]) -> str | None:
    """Open a session and send no prompt, which costs nothing. Returns the method that logged it in, if one did."""

    async def only_open(connection: Connection) -> str | None:
        await connection.open_session()
        return connection.logged_in_by

    return talk(trees, tree, command, _SilentClient(), only_open, raise_if_stopped)


class _SilentClient:
    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        """Ignore the update. An agent may announce its commands as soon as a session opens."""


@asynccontextmanager
async def _connected(
    client: object, to_it: IO[bytes], from_it: IO[bytes]
) -> AsyncIterator[tuple[Any, asyncio.StreamReader]]:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(_LONGEST_MESSAGE_BYTES)
    reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), from_it)
    writing = await loop.connect_write_pipe(lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), to_it)
    agent = connect_to_agent(cast(Client, client), asyncio.StreamWriter(*writing, None, loop), reader)
    try:
        yield agent, reader
    finally:
        await _await_briefly(agent.close())
        reading.close()


async def _await_briefly(farewell: Coroutine[Any, Any, Any]) -> None:
    """Wait briefly for a last message to the agent, and ignore any error. Its process is killed next."""
    try:
        await asyncio.wait_for(farewell, _GRACE_SECONDS)
    except Exception as error:
        log.debug("the outside agent did not end cleanly: %r", error)
