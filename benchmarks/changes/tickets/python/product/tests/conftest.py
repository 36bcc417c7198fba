import pytest
from venue.models import Role, Room, Store, User


@pytest.fixture
def store():
    users = [
        User(1, "Acorn Design"),
        User(2, "Birch Charity", discount_percent=10),
        User(3, "North Desk", Role.MANAGER, site="north"),
        User(4, "Head Office", Role.ADMIN),
    ]
    rooms = [
        Room(1, "Boardroom", "north", 12, 4000),
        Room(2, "Studio", "north", 4, 1850),
        Room(3, "Loft", "south", 30, 9000),
    ]
    return Store(users={u.id: u for u in users}, rooms={r.id: r for r in rooms})


@pytest.fixture
def member(store):
    return store.users[1]


@pytest.fixture
def charity(store):
    return store.users[2]


@pytest.fixture
def manager(store):
    return store.users[3]


@pytest.fixture
def admin(store):
    return store.users[4]
