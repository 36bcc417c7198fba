"""Database connections."""
import os
import sqlite3
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def connect(path=None):
    conn = sqlite3.connect(path or os.environ.get("SHOP_DB", ROOT / "shop.db"))
    conn.row_factory = sqlite3.Row
    conn.execute("PRAGMA foreign_keys = ON")
    return conn
