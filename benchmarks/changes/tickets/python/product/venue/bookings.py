"""Making, cancelling and finding bookings."""

from datetime import datetime, time

from venue import access, pricing
from venue.models import Booking, Conflict, Invalid, Role, Room, Store, User

OPENS = time(8)
CLOSES = time(22)


def check_times(start: datetime, end: datetime, now: datetime) -> None:
    if start <= now:
        raise Invalid("a booking must start in the future")
    if end <= start:
        raise Invalid("a booking must end after it starts")
    if start.date() != end.date() or start.time() < OPENS or end.time() > CLOSES:
        raise Invalid("a booking must be within one day's opening hours")


def overlapping(store: Store, room_id: int, start: datetime, end: datetime) -> list[Booking]:
    live = (b for b in store.bookings.values() if b.room_id == room_id and not b.cancelled)
    return [b for b in live if b.start < end and start < b.end]


def create_booking(
    store: Store, actor: User, room_id: int, start: datetime, end: datetime, attendees: int, now: datetime
) -> Booking:
    access.require_active(actor)
    room = store.room(room_id)
    check_times(start, end, now)
    if not 1 <= attendees <= room.capacity:
        raise Invalid(f"{room.name} holds 1 to {room.capacity} people")
    if overlapping(store, room.id, start, end):
        raise Conflict(f"{room.name} is taken")
    price = pricing.quote(room, actor, start, end)
    booking = Booking(max(store.bookings, default=0) + 1, room.id, actor.id, start, end, attendees, price)
    store.bookings[booking.id] = booking
    return booking


def cancel_booking(store: Store, actor: User, booking_id: int, now: datetime) -> Booking:
    booking = store.booking(booking_id)
    room = store.room(booking.room_id)
    access.require_owner_or_manager(actor, booking, room)
    if booking.cancelled or booking.start <= now:
        raise Invalid("this booking can no longer be cancelled")
    booking.fee = pricing.cancellation_fee(booking, now)
    booking.cancelled = True
    return booking


def free_rooms(store: Store, site: str, start: datetime, end: datetime, attendees: int) -> list[Room]:
    """The rooms that can take this meeting, cheapest first."""
    rooms = [r for r in store.rooms.values() if r.site == site and r.capacity >= attendees]
    return sorted((r for r in rooms if not overlapping(store, r.id, start, end)), key=lambda r: r.hourly_rate)


def list_bookings(store: Store, actor: User, user_id: int) -> list[Booking]:
    """A user's bookings, cancelled ones included, earliest first."""
    access.require_active(actor)
    if actor.id != user_id and actor.role is Role.MEMBER:
        return []
    return sorted((b for b in store.bookings.values() if b.user_id == user_id), key=lambda b: b.start)
