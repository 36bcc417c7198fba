import pytest
from venue.bookings import cancel_booking, free_rooms, list_bookings
from venue.models import Conflict, Forbidden, Invalid, NotFound

from tests.helpers import LOFT, NOW, STUDIO, at, book


def test_booking_is_priced_by_time(store, member):
    assert book(store, member, at(5, 10), hours=1.5).price == 6000


def test_discount_is_applied(store, charity):
    assert book(store, charity, at(5, 10)).price == 3600


def test_overlap_is_refused(store, member, charity):
    book(store, member, at(5, 10), hours=2)
    with pytest.raises(Conflict):
        book(store, charity, at(5, 11))


def test_back_to_back_bookings_are_allowed(store, member, charity):
    book(store, member, at(5, 10))
    book(store, charity, at(5, 11))
    assert len(store.bookings) == 2


@pytest.mark.parametrize("start", [at(1, 8), at(5, 7), at(5, 21, 30)])
def test_bad_times_are_refused(store, member, start):
    with pytest.raises(Invalid):
        book(store, member, start)


def test_room_must_be_big_enough(store, member):
    with pytest.raises(Invalid):
        book(store, member, at(5, 10), room=STUDIO, attendees=5)


def test_room_must_exist(store, member):
    with pytest.raises(NotFound):
        book(store, member, at(5, 10), room=99)


def test_deactivated_user_cannot_book(store, member):
    member.active = False
    with pytest.raises(Forbidden):
        book(store, member, at(5, 10))


def test_early_cancellation_is_free_and_frees_the_room(store, member, charity):
    booking = book(store, member, at(20, 10))
    assert cancel_booking(store, member, booking.id, NOW).charge == 0
    book(store, charity, at(20, 10))


def test_late_cancellation_costs_half(store, member):
    booking = book(store, member, at(5, 10))
    assert cancel_booking(store, member, booking.id, at(4, 16)).charge == 2000


def test_manager_cancels_only_at_own_site(store, member, manager):
    north = book(store, member, at(20, 10))
    south = book(store, member, at(20, 10), room=LOFT)
    assert cancel_booking(store, manager, north.id, NOW).cancelled
    with pytest.raises(Forbidden):
        cancel_booking(store, manager, south.id, NOW)


def test_free_rooms(store, member):
    assert [r.name for r in free_rooms(store, "north", at(5, 10), at(5, 11), 2)] == ["Studio", "Boardroom"]
    book(store, member, at(5, 10))
    assert [r.name for r in free_rooms(store, "north", at(5, 10), at(5, 11), 2)] == ["Studio"]


def test_members_list_only_their_own_bookings(store, member, charity):
    later = book(store, member, at(6, 10))
    sooner = book(store, member, at(5, 10))
    assert list_bookings(store, member, member.id) == [sooner, later]
    assert list_bookings(store, charity, member.id) == []
