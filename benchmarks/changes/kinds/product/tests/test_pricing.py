import unittest

from shop.pricing import totals


def lines(price, quantity=1):
    return [{"price_cents": price, "quantity": quantity}]


class PricingTest(unittest.TestCase):
    def test_shipping_by_country(self):
        for country, cost in (("DE", 490), ("FR", 790), ("NL", 1290)):
            self.assertEqual(totals(lines(1000), country)["shipping"], cost)

    def test_large_orders_ship_free(self):
        self.assertEqual(totals(lines(4500, 2), "DE")["total"], 9000)

    def test_discount(self):
        self.assertEqual(totals(lines(1000, 2), "DE", "welcome10")["total"], 2290)

    def test_empty_basket(self):
        self.assertEqual(totals([], "DE")["total"], 0)
