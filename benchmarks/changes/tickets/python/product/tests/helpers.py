from datetime import date, datetime, timedelta

from venue.bookings import create_booking
from venue.invoices import issue_invoice

NOW = datetime(2030, 3, 1, 9)
APRIL_1 = date(2030, 4, 1)
BOARDROOM, STUDIO, LOFT = 1, 2, 3


def at(day, hour, minute=0, month=3):
    return datetime(2030, month, day, hour, minute)


def book(store, user, start, hours=1, room=BOARDROOM, attendees=2):
    return create_booking(store, user, room, start, start + timedelta(hours=hours), attendees, NOW)


def bill_march(store, admin, user):
    return issue_invoice(store, admin, user.id, 2030, 3, APRIL_1)
