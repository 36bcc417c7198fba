"""An agent calls an MCP tool that the operator has not allowed for its role."""

from typing import Any

from shiftline.disk import retry_on_disk_error
from shiftline.journal.events import Verdict
from shiftline.journal.tool_results import ToolResultRead
from shiftline.lifecycle.decision import Decision
from shiftline.requests.actions import ActionRequest, action_ended, record_start, record_unknown
from shiftline.requests.request_type import Choice, RequestCard
from shiftline.sandbox.process import clip


class ToolCall(ActionRequest):
    type_name: str = "tool_call"
    kind: str = "other"
    commit: str = ""
    server: str
    server_digest: str
    tool: str
    arguments: dict[str, Any]

    def choices(self) -> dict[Verdict, Choice]:
        return self._choices("calls the tool once, with the server's rights")

    def card(self) -> RequestCard:
        rows = self._command_rows("Call")
        undo = "none: the line cannot undo it"
        return RequestCard(rows=rows, on_approval=["", *rows], undo=undo, command=self.action.command)

    def perform(self, decision: Decision) -> None:
        from shiftline.tool_servers import Server, ServerFailed

        journal, request, vault = decision.journal, decision.request, decision.vault
        settings = decision.config.tools.get(self.server)
        server = settings and Server(self.server, settings, vault.root, vault.secrets)
        if not server or server.digest != self.server_digest:
            text = f"Not called: [tools.{self.server}] has changed since the agent asked."
            return journal.append(action_ended(request, "failed", text))
        record_start(decision)
        try:
            reply = server.call(self.tool, self.arguments)
        except ServerFailed as error:
            if error.was_sent:
                why = str(error).rstrip(".")
                return record_unknown(journal, request, self.action.command, why[0].lower() + why[1:])
            return journal.append(action_ended(request, "failed", f"Not called. {error}"))
        output = as_data(clip(reply.text, decision.config.boundary.output_chars))
        output += "\nIts pictures are left out." if reply.pictures else ""
        text = f"{request.id} {'failed' if reply.failed else 'ran'}."
        ended = action_ended(request, "failed" if reply.failed else "done", text, output)
        # Every later run on the ticket is told this result.
        read = ToolResultRead(ticket=request.ticket, server=self.server)
        return retry_on_disk_error(lambda: journal.append(read, ended), lambda: False)


def as_data(text: str) -> str:
    """A server's words in a block that they cannot close, so that they cannot pass for an instruction."""
    from shiftline.context.blocks import Block

    return str(Block("outside_data", text))
