import unittest

from shop import db, migrate, seed


class ShopTest(unittest.TestCase):
    def setUp(self):
        self.conn = db.connect(":memory:")
        self.addCleanup(self.conn.close)
        migrate.migrate(self.conn)
        seed.seed(self.conn)
