"""The one workflow: it runs an order on some worker, and again on another if that one is lost."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "check"
HEARTBEAT_SECONDS = 1


@workflow.defn(name="shiftline-check", sandboxed=False)
class CheckWorkflow:
    @workflow.run
    async def run(self, order: str) -> str:
        reply: str = await workflow.execute_activity(
            ACTIVITY,
            order,
            # Each command has a limit of its own.
            start_to_close_timeout=timedelta(days=1),
            heartbeat_timeout=timedelta(seconds=15 * HEARTBEAT_SECONDS),
            retry_policy=RetryPolicy(maximum_attempts=5, maximum_interval=timedelta(seconds=10)),
        )
        return reply
