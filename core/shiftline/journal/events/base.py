"""The base class of the events, and the names that several subjects share."""

from typing import Any, ClassVar

from shiftline.journal.record import Record

OPERATOR = "operator"
LINE = "line"
IMPORT = "import"


class Event(Record):
    types: ClassVar[dict[str, type["Event"]]] = {}
    stored_name: ClassVar[str] = ""

    ticket: str | None = None

    def __init_subclass__(cls, name: str = "") -> None:
        """A subclass without a name is stored as its parent is."""
        if name and Event.types.setdefault(name, cls) is not cls:
            raise TypeError(f"Two events are stored as {name}.")
        cls.stored_name = name or cls.stored_name

    def as_stored(self) -> dict[str, Any]:
        """Its fields as JSON data, with its stored name as `type`."""
        return {"type": self.stored_name, **self.model_dump(mode="json")}


class UnknownEvent(Event, name="Unknown"):
    """An event that a later release wrote. It is shown in the log and has no effect."""

    stored_as: str
    data: dict[str, Any]

    def as_stored(self) -> dict[str, Any]:
        return {"ticket": self.ticket, **self.data, "type": self.stored_as}
