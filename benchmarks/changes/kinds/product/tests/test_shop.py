from shop import basket, catalog, migrate, orders
from tests.support import ShopTest


class CatalogTest(ShopTest):
    def test_first_page(self):
        products, more = catalog.list_products(self.conn)
        self.assertEqual(len(products), 6)
        self.assertTrue(more)

    def test_search(self):
        products, _ = catalog.list_products(self.conn, "coffee")
        self.assertEqual([p["name"] for p in products], ["Ground Coffee"])

    def test_migrations_run_once(self):
        self.assertEqual(migrate.migrate(self.conn), [])


class BasketTest(ShopTest):
    def test_parse(self):
        self.assertEqual(basket.parse_items("1:2,junk,3:99"), {1: 2, 3: 20})

    def test_quantity_is_limited_to_stock(self):
        [line] = basket.load_lines(self.conn, "2:5,999:1")
        self.assertEqual((line["quantity"], line["short"]), (3, True))


class OrderTest(ShopTest):
    def test_order_takes_stock(self):
        orders.place_order(self.conn, "buyer@example.com", "DE", basket.load_lines(self.conn, "1:2"))
        self.assertEqual(catalog.get_product(self.conn, 1)["stock"], 38)

    def test_bad_email(self):
        with self.assertRaises(orders.OrderError):
            orders.place_order(self.conn, "nope", "DE", basket.load_lines(self.conn, "1:2"))
