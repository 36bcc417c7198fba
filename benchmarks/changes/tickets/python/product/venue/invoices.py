"""Monthly invoices and their payments."""

from calendar import monthrange
from datetime import date, datetime, timedelta

from venue import access
from venue.bookings import list_bookings
from venue.models import Invalid, Invoice, Store, User
from venue.money import parse_amount, percent_of

TAX_PERCENT = 20
PAYMENT_TERM = timedelta(days=14)


def issue_invoice(store: Store, actor: User, user_id: int, year: int, month: int, today: date) -> Invoice | None:
    """Bill a user for a finished month. Returns None when there is nothing to bill."""
    access.require_admin(actor)
    first = datetime(year, month, 1)
    last = datetime(year, month, monthrange(year, month)[1])
    if today <= last.date():
        raise Invalid("the month is not over")
    unbilled = [b for b in list_bookings(store, actor, user_id) if b.invoice_id is None and b.charge > 0]
    billed = [b for b in unbilled if first <= b.start <= last]
    if not billed:
        return None
    net = sum(b.charge for b in billed)
    number = max(store.invoices, default=0) + 1
    invoice = Invoice(number, user_id, today, today + PAYMENT_TERM, net, percent_of(net, TAX_PERCENT))
    store.invoices[invoice.id] = invoice
    for booking in billed:
        booking.invoice_id = invoice.id
    return invoice


def record_payment(store: Store, actor: User, invoice_id: int, amount: str) -> Invoice:
    access.require_admin(actor)
    invoice = store.invoice(invoice_id)
    cents = parse_amount(amount)
    if not 0 < cents <= invoice.balance:
        raise Invalid("a payment must be above zero and within the balance")
    invoice.paid += cents
    return invoice


def overdue_invoices(store: Store, actor: User, today: date) -> list[Invoice]:
    access.require_admin(actor)
    return sorted((i for i in store.invoices.values() if i.balance > 0 and i.due < today), key=lambda i: i.due)
