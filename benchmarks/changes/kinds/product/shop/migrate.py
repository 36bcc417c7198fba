"""Apply the migrations that have not run yet."""
from shop import db


def migrate(conn):
    conn.execute("CREATE TABLE IF NOT EXISTS schema_migrations (name TEXT PRIMARY KEY)")
    done = {row["name"] for row in conn.execute("SELECT name FROM schema_migrations")}
    applied = []
    for path in sorted((db.ROOT / "migrations").glob("*.sql")):
        if path.name in done:
            continue
        with conn:
            conn.executescript("BEGIN;\n" + path.read_text(encoding="utf-8"))
            conn.execute("INSERT INTO schema_migrations VALUES (?)", (path.name,))
        applied.append(path.name)
    return applied


if __name__ == "__main__":
    for name in migrate(db.connect()):
        print("applied", name)
