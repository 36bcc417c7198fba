"""Reaching the Temporal server, and asking it which workers listen."""

import asyncio
import re
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, TLSConfig
from temporalio.service import RPCError

from shiftline.config import ConfigError
from shiftline.config.integrations import Workers
from shiftline.config.values import expand_home
from shiftline.errors import Later
from shiftline.secrets import Secrets

CALL_TIMEOUT = timedelta(seconds=10)
# A worker asks the server for work at least once a minute.
_SILENT_SECONDS = 75


@dataclass(frozen=True)
class Server:
    """`folder` is where relative paths in `settings` start."""

    settings: Workers
    queue: str
    secrets: Secrets
    folder: Path

    async def connect(self, identity: str = "shiftline") -> Client:
        settings = self.settings
        key = self.secrets.variable(settings.api_key_env) if settings.api_key_env else None
        if key == "":
            raise ConfigError(f"The Temporal server's key is missing: ${settings.api_key_env} is not set.")
        ca, cert, private_key = map(self._read, (settings.ca_file, settings.cert_file, settings.key_file))
        tls = settings.uses_tls and TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=private_key)
        connecting = Client.connect(
            settings.temporal, namespace=settings.namespace, api_key=key, tls=tls, identity=identity
        )
        try:
            return await asyncio.wait_for(connecting, CALL_TIMEOUT.total_seconds())
        except (RuntimeError, ValueError, TimeoutError) as error:
            raise self.unreachable(error) from None

    async def listening(self, client: Client) -> list[str]:
        """The names of the workers that listen. One that has died is listed for a minute longer."""
        request = DescribeTaskQueueRequest(
            namespace=self.settings.namespace,
            task_queue=TaskQueue(name=self.queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        try:
            answer = await client.workflow_service.describe_task_queue(request, timeout=CALL_TIMEOUT)
        except RPCError as error:
            raise self.unreachable(error) from None
        recent = time.time() - _SILENT_SECONDS
        return sorted({poller.identity for poller in answer.pollers if poller.last_access_time.seconds > recent})

    def workers(self) -> list[str]:
        async def ask() -> list[str]:
            return await self.listening(await self.connect())

        return asyncio.run(ask())

    def unreachable(self, error: Exception) -> Later:
        """The error to raise for the server, with the real message taken out of the client's dump of Rust types."""
        text = " ".join(str(error).split())
        innermost = re.findall(r'message: "([^"]+)"', text)[-1:]
        cause = self.secrets.redact(innermost[0] if innermost else text)[:200] or "it gave no answer"
        return Later(f"The Temporal server at {self.settings.temporal} cannot be used: {cause}.")

    def _read(self, name: str | None) -> bytes | None:
        try:
            return (self.folder / expand_home(name)).read_bytes() if name else None
        except OSError as error:
            raise ConfigError(f"workers: {name} cannot be read: {error.strerror}.") from None
