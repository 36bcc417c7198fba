from datetime import date

import pytest
from venue.invoices import issue_invoice, overdue_invoices, record_payment
from venue.models import Forbidden, Invalid

from tests.helpers import at, bill_march, book


def test_invoice_covers_one_month(store, admin, member):
    book(store, member, at(5, 10))
    book(store, member, at(12, 10), hours=2)
    book(store, member, at(9, 10, month=4))
    invoice = bill_march(store, admin, member)
    assert (invoice.net, invoice.tax, invoice.due) == (12000, 2400, date(2030, 4, 15))


def test_booking_is_billed_once(store, admin, member):
    book(store, member, at(5, 10))
    bill_march(store, admin, member)
    assert bill_march(store, admin, member) is None


def test_month_must_be_over(store, admin, member):
    with pytest.raises(Invalid):
        issue_invoice(store, admin, member.id, 2030, 3, date(2030, 3, 20))


def test_only_admin_issues_invoices(store, manager, member):
    with pytest.raises(Forbidden):
        bill_march(store, manager, member)


def test_payment_reduces_the_balance(store, admin, member):
    book(store, member, at(5, 10))
    invoice = bill_march(store, admin, member)
    assert record_payment(store, admin, invoice.id, "20.00").balance == 2800
    with pytest.raises(Invalid):
        record_payment(store, admin, invoice.id, "30.00")


def test_invoice_is_overdue_after_its_due_date(store, admin, member):
    book(store, member, at(5, 10))
    invoice = bill_march(store, admin, member)
    assert overdue_invoices(store, admin, date(2030, 4, 15)) == []
    assert overdue_invoices(store, admin, date(2030, 4, 16)) == [invoice]
