from datetime import date

import pytest
from venue.models import Forbidden
from venue.reports import day_sheet, door_sign, statement, tax_billed

from tests.helpers import BOARDROOM, at, bill_march, book


def test_door_sign(store, member):
    book(store, member, at(5, 10))
    assert door_sign(store, BOARDROOM, at(5, 10)) == "In use until 11:00"
    assert door_sign(store, BOARDROOM, at(5, 11)) == "Free"


def test_day_sheet(store, manager, member, charity):
    book(store, member, at(5, 14))
    book(store, charity, at(5, 9))
    sheet = day_sheet(store, manager, BOARDROOM, date(2030, 3, 5))
    assert sheet == ["09:00-10:00 Birch Charity", "14:00-15:00 Acorn Design"]


def test_statement(store, admin, member, charity):
    book(store, member, at(5, 10))
    bill_march(store, admin, member)
    assert statement(store, member, member.id) == ["Invoice 1: 48.00, 48.00 to pay", "Owed: 48.00"]
    with pytest.raises(Forbidden):
        statement(store, charity, member.id)


def test_tax_billed(store, admin, member):
    book(store, member, at(5, 10))
    bill_march(store, admin, member)
    assert tax_billed(store, admin, 2030) == 800
    assert tax_billed(store, admin, 2029) == 0
