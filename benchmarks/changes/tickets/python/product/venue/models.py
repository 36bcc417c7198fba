"""Records, errors and the in-memory store. Money is in cents and times are local."""

from dataclasses import dataclass, field
from datetime import date, datetime
from enum import Enum


class Forbidden(Exception):
    """The user may not do this."""


class NotFound(Exception):
    """There is no such record."""


class Invalid(Exception):
    """The request breaks a rule."""


class Conflict(Exception):
    """The room is taken."""


class Role(Enum):
    MEMBER = "member"
    MANAGER = "manager"
    ADMIN = "admin"


@dataclass
class User:
    id: int
    name: str
    role: Role = Role.MEMBER
    site: str | None = None
    discount_percent: int = 0
    active: bool = True


@dataclass
class Room:
    id: int
    name: str
    site: str
    capacity: int
    hourly_rate: int


@dataclass
class Booking:
    id: int
    room_id: int
    user_id: int
    start: datetime
    end: datetime
    attendees: int
    price: int
    cancelled: bool = False
    fee: int = 0
    invoice_id: int | None = None

    @property
    def charge(self) -> int:
        return self.fee if self.cancelled else self.price


@dataclass
class Invoice:
    id: int
    user_id: int
    issued: date
    due: date
    net: int
    tax: int
    paid: int = 0

    @property
    def total(self) -> int:
        return self.net + self.tax

    @property
    def balance(self) -> int:
        return self.total - self.paid


@dataclass
class Store:
    users: dict[int, User] = field(default_factory=dict)
    rooms: dict[int, Room] = field(default_factory=dict)
    bookings: dict[int, Booking] = field(default_factory=dict)
    invoices: dict[int, Invoice] = field(default_factory=dict)

    def room(self, room_id: int) -> Room:
        if room_id not in self.rooms:
            raise NotFound(f"no room {room_id}")
        return self.rooms[room_id]

    def booking(self, booking_id: int) -> Booking:
        if booking_id not in self.bookings:
            raise NotFound(f"no booking {booking_id}")
        return self.bookings[booking_id]

    def invoice(self, invoice_id: int) -> Invoice:
        if invoice_id not in self.invoices:
            raise NotFound(f"no invoice {invoice_id}")
        return self.invoices[invoice_id]
