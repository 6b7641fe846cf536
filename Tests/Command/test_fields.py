"""`atrest fields`, beside plain SQLite and an independent reader."""

import hmac
import json
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from harness import AGE, ATREST, ROOT, peer, read
from test_vault import KEY, VaultCase

sys.path.append(str(ROOT / "Recovery"))
import read_fields

UNLOCK = ("--vault", "v", *KEY)


def plain(script, *rows):
    with closing(sqlite3.connect("app.db", timeout=60)) as database, database:
        if rows:
            return database.executemany(script, rows)
        return database.executescript(script) if ";" in script else database.execute(script).fetchall()


class FieldCase(VaultCase):
    def fields(self, verb, *rest, **options):
        return self.ok("fields", verb, "app.db", *rest, *UNLOCK, **options)

    def rows(self, verb, *rest):
        return json.loads(self.fields(verb, *rest, "--json"))

    def put(self, table, *rows):
        self.fields("put", table, stdin="\n".join(map(json.dumps, rows)).encode())

    def refuses(self, status, cause, verb, *rest, **options):
        self.fails(status, cause, "fields", verb, "app.db", *rest, *UNLOCK, **options)


class FieldTest(FieldCase):
    def setUp(self):
        super().setUp()
        plain("CREATE TABLE user(id INTEGER PRIMARY KEY, name TEXT, age INT)")
        names = ["José O'Neil", "タロウ", None, "", "100%", "jose"]
        plain("INSERT INTO user(name, age) VALUES (?, ?)", *((name, 90 - 17 * n) for n, name in enumerate(names)))

    def ids(self, *rest):
        return [row["id"] for row in self.rows(*rest)]

    def test_searching_sorting_and_going_back(self):
        before = plain("SELECT * FROM user"), plain("SELECT sql FROM sqlite_master")
        self.fields("encrypt", "user", "name", "--search", "exact,prefix", "--ignore", "accents,kana", "--sort")
        self.fields("encrypt", "user", "age", "--search=exact", "--sort")
        for value, match, ids in (
            ("JOSE", "exact", [6]), ("jos", "prefix", [1, 6]), ("j", "prefix", [1, 6]), ("たろう", "exact", [2]),
            ("o'n", "word", [1]), ("%", "contains", [5]), ("", "exact", [4]), ("_", "contains", []),
        ):  # fmt: skip
            self.assertEqual(self.ids("find", "user", "name", value, "--match", match), ids, value)
        self.assertEqual(self.rows("find", "user", "age", "73.0"), [{"id": 2, "name": "タロウ", "age": 73}])
        self.assertEqual(self.ids("list", "user", "--order-by", "name"), [3, 4, 5, 6, 1, 2])
        self.assertEqual(
            self.fields("list", "user", "--order-by=age", "--desc", "--offset=4", "--limit=1"), b"5|100%|22\n"
        )
        for column in ("age", "name", "name"):
            self.fields("decrypt", "user", column)
        self.assertEqual((plain("SELECT * FROM user"), plain("SELECT sql FROM sqlite_master")), before)

    def test_putting(self):
        self.fields("encrypt", "user", "name", "--verbatim", "--search", "exact")
        self.fields(
            "put",
            "user",
            stdin='\ufeff{"id": 1, "age": 5}\r\n\r\n {"NAME": {"hex": "00FF"}}\r{"name": "a\u2028"}'.encode(),
        )
        rows = self.rows("list", "user")
        self.assertEqual(
            [rows[0]["name"], rows[0]["age"], rows[6]["name"], rows[7]["name"]],
            ["José O'Neil", 5, {"hex": "00ff"}, "a\u2028"],
        )
        self.assertEqual(self.rows("find", "user", "name", "JOSE"), [])
        for line in (
            b"{",
            b'{"name": 89014103211118510720}',
            b"[1]",
            b'{"nope": 1}',
            b'{"id": "x"}',
            b'{"name": {"hex": "0"}}',
            b'{"name": "\xff"}',
        ):
            self.refuses(2, "line 3 ", "put", "user", stdin=b'{"name": "good"}\n\n' + line)

    def test_bad_input(self):
        self.refuses(1, "no table", "encrypt", "nope", "name")
        self.refuses(1, "no column", "encrypt", "user", "nope")
        self.refuses(2, "PRIMARY KEY", "encrypt", "user", "id")
        self.refuses(2, "exact and prefix", "encrypt", "user", "name", "--search", "contains")
        self.refuses(2, "not a locale", "encrypt", "user", "name", "--sort", "--locale", "swedish")
        self.refuses(2, "not encrypted", "find", "user", "name", "x", "--match", "prefix")
        self.fails(5, "no such file", "fields", "list", "nope.db", "user", *UNLOCK)
        self.fails(4, "not a database", "fields", "list", "keyset.json", "user", *UNLOCK)
        self.fields("encrypt", "user", "name")
        self.ok("vault", "init", "other", *KEY)
        self.fails(3, "key", "fields", "list", "app.db", "user", "--vault", "other", *KEY)
        plain("UPDATE user SET name = 'Eve' WHERE id = 2")
        self.refuses(4, "row 2", "find", "user", "name", "x")
        self.refuses(4, "row 2", "decrypt", "user", "name")

    def test_no_plaintext_is_left(self):
        with closing(sqlite3.connect("app.db", isolation_level=None)) as idle:
            idle.executescript("PRAGMA secure_delete = OFF; PRAGMA journal_mode = WAL; CREATE INDEX i ON user(name)")
            idle.execute("BEGIN")
            idle.executemany("INSERT INTO user(name) VALUES (?)", [(f"canary {n}" * 9,) for n in range(3000)])
            idle.execute("COMMIT")
            idle.executescript("ANALYZE; DELETE FROM user WHERE id % 3")
            self.assertIn(b"canary", peer("sh", "-c", "cat app.db*"))
            self.fields("encrypt", "user", "name", "--search", "exact", "--sort")
            self.assertNotIn(b"canary", peer("sh", "-c", "cat app.db*"))

    def test_the_independent_reader_agrees(self):
        plain("CREATE TABLE t(a, b, v, PRIMARY KEY(a, b))")
        rows = [("x\0y", -5, "Straße"), (b"\0", 1.5, 7), ("", 0, 0.25), ("z", 0, b"\xf9"), ("n", 0, None)]
        plain("INSERT INTO t VALUES (?, ?, ?)", *rows)
        self.fields("encrypt", "t", "v", "--search", "exact,prefix")
        self.vault("rotate")
        self.fields("rotate")
        keyring = peer(AGE, "-d", "-i", "key.txt", "v/keyring.age")
        lines = peer(sys.executable, ROOT / "Recovery/read_fields.py", "app.db", stdin=keyring).splitlines()
        self.assertCountEqual([json.loads(line)[3] for line in lines], ["Straße", 7, 0.25, {"hex": "f9"}, None])
        keys = read_fields.field_keys(read_fields.vault_sources(keyring.splitlines()[0])[2], "t.v")
        digests = hmac.digest(keys[32:64], b"strasse", "sha256"), hmac.digest(keys[64:], b"str", "sha256")
        tokens = tuple(int.from_bytes(digest[:4], "big", signed=True) for digest in digests)
        self.assertEqual(plain("SELECT * FROM t WHERE b = -5")[0][3:], tokens)


class KillTest(FieldCase):
    ROUNDS = 12

    def test_kills_give_the_results_of_a_plaintext_twin(self):
        generator = random.Random(6)
        twin = {number: f"canary{generator.randrange(9999):04}" for number in range(45_000)}
        plain("CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT)")
        plain("INSERT INTO t VALUES (?, ?)", *twin.items())
        encrypt = ("encrypt", "t", "name", "--search", "exact,prefix", "--sort")
        for number in range(self.ROUNDS):
            verb, *rest = (encrypt, encrypt, ("rotate",), encrypt, ("rotate",), ("decrypt", "t", "name"))[number % 6]
            if verb == "rotate":
                self.vault("rotate")
            with subprocess.Popen(
                [ATREST, "fields", verb, "app.db", *rest, *UNLOCK], stderr=subprocess.PIPE
            ) as process:
                time.sleep(0.03 * 30 ** generator.random())
                process.kill()
                self.assertIn(process.wait(), (0, -9), process.stderr.read())
            changes = {generator.randrange(46_000): f"canary{generator.randrange(9999):04}" for _ in range(20)}
            self.put("t", *({"id": key, "name": name} for key, name in changes.items()))
            twin |= changes
            order = sorted(twin, key=lambda key: (twin[key], key))
            self.assertEqual([row["id"] for row in self.rows("list", "t", "--order-by", "name")], order)
            if plain("SELECT 1 FROM sqlite_master WHERE name GLOB 'atrest_????????'"):
                found = [row["id"] for row in self.rows("find", "t", "name", twin[5])]
                self.assertEqual(found, sorted(key for key in twin if twin[key] == twin[5]))
        self.fields(*encrypt)
        self.assertFalse([path for path in Path().glob("app.db*") if b"canary" in read(path)])
