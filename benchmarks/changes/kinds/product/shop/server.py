"""The web server: python -m shop.server PORT."""
import os
import re
import sys
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from jinja2 import Environment, FileSystemLoader

from shop import basket, catalog, db, i18n, orders, pricing

COUNTRIES = ("DE", "AT", "FR", "BE", "NL")
env = Environment(loader=FileSystemLoader(db.ROOT / "shop" / "templates"), autoescape=True)


def render(name, params, **context):
    lang = params.get("lang") if params.get("lang") in i18n.LANGUAGES else "en"
    return env.get_template(name).render(
        lang=lang, params=params, t=partial(i18n.translate, lang), money=partial(i18n.money, lang=lang), **context
    )


def basket_page(conn, method, params):
    lines = basket.load_lines(conn, params.get("items", ""))
    country, code = params.get("country", "DE"), params.get("code", "")
    order_id = error = None
    if method == "POST":
        try:
            order_id = orders.place_order(conn, params.get("email", ""), country, lines, code)
        except orders.OrderError as problem:
            error = str(problem)
    return 400 if error else 200, render(
        "basket.html", params, lines=lines, totals=pricing.totals(lines, country, code),
        country=country, countries=COUNTRIES, order_id=order_id, error=error,
    )


def respond(conn, method, path, params):
    """Return the status and the HTML of a page."""
    if path == "/":
        page = int(params["page"]) if params.get("page", "").isdecimal() else 1
        products, more = catalog.list_products(conn, params.get("q", "").strip(), page)
        return 200, render("index.html", params, products=products, more=more, page=page)
    if match := re.fullmatch(r"/product/(\d{1,9})", path):
        if product := catalog.get_product(conn, int(match[1])):
            return 200, render("product.html", params, product=product)
    if path == "/basket":
        return basket_page(conn, method, params)
    if path == "/help":
        return 200, render("help.html", params, free_from=pricing.FREE_SHIPPING_FROM)
    return 404, render("base.html", params)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/static/style.css":
            return self.send(200, (db.ROOT / "shop/static/style.css").read_text(encoding="utf-8"), "text/css")
        self.page(url.path, url.query)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.page(urlsplit(self.path).path, body.decode(errors="replace"))

    def page(self, path, query):
        with closing(db.connect()) as conn:
            self.send(*respond(conn, self.command, path, dict(parse_qsl(query))))

    def send(self, status, text, kind="text/html"):
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8000
    ThreadingHTTPServer((os.environ.get("SHOP_HOST", "127.0.0.1"), port), Handler).serve_forever()
