"""Many more kills, and a database that reaches SQLite's lock page at 1 GiB."""

import test_kills
from harness import DatabaseCase, peer
from test_database import READER, plain


class ManyKillsTest(test_kills.KillTest):
    ROUNDS = 500


class LargeDatabaseTest(DatabaseCase):
    def test_past_the_lock_page(self):
        script = """CREATE TABLE t(x); WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1100)
            INSERT INTO t SELECT zeroblob(1000000) FROM n"""
        self.sql("a.db", script, *self.KEY, "--create")
        self.ok("db", "check", "a.db", *self.KEY)
        peer(*READER, "a.db", "plain.db", *self.KEY)
        self.assertEqual(plain("plain.db", "PRAGMA integrity_check"), [("ok",)])
        self.ok("db", "rekey", "a.db", *self.KEY, "--new-key-file", "db.key", "--new-format", "sqlcipher")
        self.ok("db", "check", "a.db", *self.KEY)
