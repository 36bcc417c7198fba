from shop.server import respond
from tests.support import ShopTest


class PageTest(ShopTest):
    def test_pages_render_in_each_language(self):
        for lang in ("en", "de", "fr"):
            for path in ("/", "/product/1", "/basket", "/help"):
                status, html = respond(self.conn, "GET", path, {"lang": lang, "items": "1:2"})
                self.assertEqual(status, 200)
                self.assertIn(f'lang="{lang}"', html)

    def test_unknown_product(self):
        self.assertEqual(respond(self.conn, "GET", "/product/999", {})[0], 404)

    def test_checkout(self):
        status, html = respond(self.conn, "POST", "/basket", {"items": "1:2", "email": "buyer@example.com"})
        self.assertEqual(status, 200)
        self.assertIn("€17.90", html)
