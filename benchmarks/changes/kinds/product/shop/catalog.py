"""Product look-ups."""

PAGE_SIZE = 6


def list_products(conn, query="", page=1):
    """Return one page of products, and whether another page follows."""
    offset = (max(page, 1) - 1) * PAGE_SIZE
    if query:
        rows = conn.execute(
            "SELECT * FROM products WHERE active = 1 AND (name LIKE ? OR description LIKE ?)"
            " ORDER BY name LIMIT ? OFFSET ?",
            (f"%{query}%", f"%{query}%", PAGE_SIZE + 1, offset),
        ).fetchall()
    else:
        rows = conn.execute(
            "SELECT * FROM products WHERE active = 1 ORDER BY name LIMIT ? OFFSET ?",
            (PAGE_SIZE + 1, offset),
        ).fetchall()
    return rows[:PAGE_SIZE], len(rows) > PAGE_SIZE


def get_product(conn, product_id):
    return conn.execute("SELECT * FROM products WHERE active = 1 AND id = ?", (product_id,)).fetchone()
