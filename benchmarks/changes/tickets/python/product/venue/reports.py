"""Read-only summaries for the front desk and the office."""

from datetime import date, datetime

from venue import access
from venue.bookings import CLOSES, OPENS, overlapping
from venue.models import Store, User
from venue.money import format_amount


def door_sign(store: Store, room_id: int, now: datetime) -> str:
    current = overlapping(store, room_id, now, now + datetime.resolution)
    return f"In use until {current[0].end:%H:%M}" if current else "Free"


def day_sheet(store: Store, actor: User, room_id: int, day: date) -> list[str]:
    access.require_manager(actor, store.room(room_id).site)
    found = overlapping(store, room_id, datetime.combine(day, OPENS), datetime.combine(day, CLOSES))
    found.sort(key=lambda b: b.start)
    return [f"{b.start:%H:%M}-{b.end:%H:%M} {store.users[b.user_id].name}" for b in found]


def statement(store: Store, actor: User, user_id: int) -> list[str]:
    access.require_active(actor)
    if actor.id != user_id:
        access.require_admin(actor)
    invoices = [i for i in store.invoices.values() if i.user_id == user_id]
    lines = [f"Invoice {i.id}: {format_amount(i.total)}, {format_amount(i.balance)} to pay" for i in invoices]
    return [*lines, f"Owed: {format_amount(sum(i.balance for i in invoices))}"]


def tax_billed(store: Store, actor: User, year: int) -> int:
    """The tax on the invoices issued in a year, for the tax return."""
    access.require_admin(actor)
    return sum(i.tax for i in store.invoices.values() if i.issued.year == year)
