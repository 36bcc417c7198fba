"""Basket totals. All amounts are in cents and include VAT."""

FREE_SHIPPING_FROM = 5000
DISCOUNTS = {"WELCOME10": 10, "SPRING15": 15}


def totals(lines, country, code=""):
    subtotal = 0
    for line in lines:
        subtotal += line["price_cents"] * line["quantity"]
    percent = DISCOUNTS.get(code.strip().upper(), 0)
    discount = (subtotal * percent + 50) // 100
    goods = subtotal - discount
    if not lines or goods >= FREE_SHIPPING_FROM:
        shipping = 0
    elif country == "DE":
        shipping = 490
    elif country in ("AT", "FR"):
        shipping = 790
    else:
        shipping = 1290
    return {"subtotal": subtotal, "discount": discount, "shipping": shipping, "total": goods + shipping}
