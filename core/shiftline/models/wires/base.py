"""What Shiftline needs to know about a wire format, beyond what litellm does with it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from httpx import URL

Json = dict[str, Any]
_BEFORE_OUTPUT = ("ping", "message_start", "response.created", "response.queued", "response.in_progress")


class Truncated(Exception):
    """A stream ended before the event that closes a reply."""


class Wire(ABC):
    """`path` ends the address of a call. `counts` are the token counts that a reply must have to be priced."""

    path: ClassVar[str]
    counts: ClassVar[tuple[str, str]]
    usage_key: ClassVar[str] = "usage"

    def streaming(self, url: "URL", body: Json) -> tuple["URL", Json]:
        """The same request, asking for a stream."""
        return url, body | {"stream": True}

    @abstractmethod
    def join(self, events: list[Json]) -> Json:
        """The body that the provider would have sent without streaming. Raises `Truncated`."""

    def arguments_in(self, event: Json) -> str:
        """The next piece of a tool call's arguments, in a format that sends those in pieces."""
        return ""

    def error(self, event: Json) -> Any:
        """The error that an event or a whole body reports, if any."""
        return event.get("error") or (event if event.get("type") == "error" else None)

    def is_reply(self, body: Json) -> bool:
        """False for a whole body that reports an error in some form of the server's own."""
        return True

    def has_output(self, event: Json) -> bool:
        """Whether an event or a whole body shows that the model did work, which the provider may charge for."""
        return not self.error(event) and event.get("type") not in _BEFORE_OUTPUT

    def cost(self, body: Json) -> float | None:
        """The whole cost, where the reply gives it in parts that litellm does not add up."""
        return None

    def tier(self, body: Json) -> Any:
        """The service tier that served the call, if the reply says."""
        return body.get("service_tier")

    def refusal(self, body: Json) -> str | None:
        """Why the model or a filter declined to answer, if it did."""
        return None

    def extras(self, body: Json) -> Json:
        """Fields to keep on the message, for what must be sent back and litellm would lose."""
        return {}

    def readable(self, body: Json) -> Json:
        """The body, changed where litellm would take a model's mistake for an outage."""
        return body

    def usage(self, body: Json) -> Any:
        return body.get(self.usage_key)

    def without_usage(self, body: Json) -> Json:
        """The body with zero token counts, since litellm fails on some bad counts and estimates missing ones."""
        return body | {self.usage_key: dict.fromkeys([*self.counts, "total_tokens"], 0)}
