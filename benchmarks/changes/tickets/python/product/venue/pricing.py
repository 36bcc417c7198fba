"""What a booking costs, before tax."""

from datetime import datetime, timedelta

from venue.models import Booking, Room, User
from venue.money import divide, percent_of

FREE_NOTICE = timedelta(hours=24)
LATE_FEE_PERCENT = 50


def minutes_between(start: datetime, end: datetime) -> int:
    return (end - start) // timedelta(minutes=1)


def quote(room: Room, user: User, start: datetime, end: datetime) -> int:
    minutes = minutes_between(start, end)
    return divide(room.hourly_rate * minutes * (100 - user.discount_percent), 60 * 100)


def cancellation_fee(booking: Booking, now: datetime) -> int:
    if booking.start - now >= FREE_NOTICE:
        return 0
    return percent_of(booking.price, LATE_FEE_PERCENT)
