"""Placing orders."""
from shop import pricing


class OrderError(Exception):
    """The argument is the key of the message to show."""


def place_order(conn, email, country, lines, code=""):
    email = email.strip()
    if "@" not in email:
        raise OrderError("error.email")
    lines = [line for line in lines if line["quantity"] > 0]
    if not lines:
        raise OrderError("basket.empty")
    total = pricing.totals(lines, country, code)["total"]
    with conn:
        order_id = conn.execute(
            "INSERT INTO orders (email, country, total_cents) VALUES (?, ?, ?)", (email, country, total)
        ).lastrowid
        for line in lines:
            taken = conn.execute(
                "UPDATE products SET stock = stock - ? WHERE id = ? AND stock >= ?",
                (line["quantity"], line["id"], line["quantity"]),
            ).rowcount
            if not taken:
                raise OrderError("error.stock")
            conn.execute(
                "INSERT INTO order_lines (order_id, product_id, quantity, price_cents) VALUES (?, ?, ?, ?)",
                (order_id, line["id"], line["quantity"], line["price_cents"]),
            )
    return order_id
