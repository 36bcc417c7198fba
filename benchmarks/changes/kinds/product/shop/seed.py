"""Add sample products and orders. Existing rows are kept."""
from shop import db

PRODUCTS = [
    (1, "Breakfast Tea", "<p>A strong black tea.</p> <p>Good with milk.</p>", 650, 40, 1),
    (2, "Cast Iron Teapot", "<p>Holds <b>one litre</b>.</p> <p>Wash by hand.</p>", 4500, 3, 1),
    (3, "Dark Chocolate", "<p>70% cocoa.</p> <p>May contain nuts.</p>", 325, 120, 1),
    (4, "Forest Honey", "<p>Raw honey in a 500 g jar.</p>", 890, 0, 1),
    (5, "Ground Coffee", "<p>Medium roast, 250 g.</p>", 1000, 25, 1),
    (6, "Oat Biscuits", "<p>Twelve to a box.</p> <p>Contains gluten.</p>", 299, 60, 1),
    (7, "Plum Jam", "<p>Made in small batches.</p>", 475, 18, 1),
    (8, "Winter Gift Box", "<p>Tea, honey and biscuits.</p>", 2500, 7, 0),
]
ORDERS = [(1, "buyer1@example.com", "DE", 1790), (2, "buyer2@example.com", "FR", 5150)]
LINES = [(1, 1, 2, 650), (2, 1, 1, 650), (2, 2, 1, 4500)]


def seed(conn):
    with conn:
        conn.executemany(
            "INSERT OR IGNORE INTO products (id, name, description, price_cents, stock, active)"
            " VALUES (?, ?, ?, ?, ?, ?)", PRODUCTS)
        conn.executemany(
            "INSERT OR IGNORE INTO orders (id, email, country, total_cents) VALUES (?, ?, ?, ?)", ORDERS)
        conn.executemany(
            "INSERT OR IGNORE INTO order_lines (order_id, product_id, quantity, price_cents)"
            " VALUES (?, ?, ?, ?)", LINES)


if __name__ == "__main__":
    seed(db.connect())
    print("seeded")
