"""Real SQLCipher reads what we write, and the reverse, crashes included."""

import json
import os
import shutil
import unittest
from contextlib import closing
from pathlib import Path

import sqlcipher3
from harness import DatabaseCase, fill, read, write

DATA = os.environ.get("ATREST_TEST_DATA") and Path(os.environ["ATREST_TEST_DATA"]).resolve()
SALT = "x'000102030405060708090a0b0c0d0e0f'"
SETTINGS = (
    {},
    {"cipher_compatibility": 3},
    {"cipher_compatibility": 2},
    {"cipher_compatibility": 1},
    {"cipher_page_size": 65536, "kdf_iter": 7},
    {"cipher_page_size": 1024, "cipher_use_hmac": "OFF", "kdf_iter": 7},
    {"cipher_kdf_algorithm": "PBKDF2_HMAC_SHA256", "cipher_hmac_algorithm": "HMAC_SHA256", "kdf_iter": 7},
    {"cipher_plaintext_header_size": 32, "cipher_salt": f'"{SALT}"', "kdf_iter": 7},
)
COUNT = "SELECT count(*), sum(length(body)) FROM t"
SPILLING = f"PRAGMA cache_size = 5; BEGIN; {fill(100)} UPDATE t SET body = upper(body); COMMIT"
UNFINISHED = f"BEGIN; UPDATE t SET body = body || 'lost'; {fill(900)}"


def sqlcipher(name, key, settings=None):
    database = sqlcipher3.connect(name, isolation_level=None)
    database.execute(f'PRAGMA key = "{key}"')
    for pragma, value in (settings or {}).items():
        database.execute(f"PRAGMA {pragma} = {value}")
    return closing(database)


class SQLCipherTest(DatabaseCase):
    def assert_sound(self, database, rows, has_hmac=True):
        self.assertEqual(database.execute(COUNT).fetchall(), [(rows, rows * 300)])
        self.assertEqual(database.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
        if has_hmac:
            self.assertEqual(database.execute("PRAGMA cipher_integrity_check").fetchall(), [])

    def test_every_setting_both_ways(self):
        for number, settings in enumerate(SETTINGS):
            with self.subTest(settings):
                key = ["--passphrase-file", write("pass", "pässwörd\r\n"), "--format", "sqlcipher"]
                key += [f"--pragma={name}={value}" for name, value in settings.items()]
                has_hmac = "cipher_use_hmac" not in settings and settings.get("cipher_compatibility") != 1
                self.sql(f"ours{number}", fill(100), *key, "--create")
                with sqlcipher(f"theirs{number}", "pässwörd", settings) as database:
                    database.executescript(fill(100))
                self.sql(f"theirs{number}", "DELETE FROM t WHERE id % 2; VACUUM;" + fill(50), *key)
                for name in (f"ours{number}", f"theirs{number}"):
                    with sqlcipher(name, "pässwörd", settings) as database:
                        self.assert_sound(database, 100, has_hmac)

    def test_raw_keys(self):
        for digits in (64, 96, 160):
            key = os.urandom(digits // 2).hex()
            self.sql(f"{digits}", fill(9), "--key-file", write("k", key.upper()), "--format=sqlcipher", "--create")
            with sqlcipher(f"{digits}", f"x'{key}'") as database:
                self.assert_sound(database, 9)
            self.assertEqual(self.sql(f"{digits}", COUNT, "--passphrase-file", write("p", f"x'{key}'")), [[[9, 2700]]])

    def test_each_recovers_the_others_crash(self):
        key = f"x'{self.hex_key}'"
        for mode, side in (("DELETE", "journal"), ("WAL", "wal")):
            script = f"PRAGMA journal_mode = {mode}; {fill(200)} {SPILLING}; {UNFINISHED}"
            process = self.hold(f"ours{mode}", script, *self.KEY, "--format=sqlcipher", "--create")
            process.kill()
            process.wait()
            self.assertGreater(len(read(f"ours{mode}-{side}")), 50_000)
            with sqlcipher(f"ours{mode}", key) as database:
                database.execute("PRAGMA wal_checkpoint").fetchall()
                self.assert_sound(database, 300)

            with sqlcipher(f"live{mode}", key) as database:
                database.executescript(script)
                for suffix in ("", f"-{side}"):
                    shutil.copy(f"live{mode}{suffix}", f"theirs{mode}{suffix}")
            self.assertEqual(self.sql(f"theirs{mode}", f"{fill(1)} {COUNT}"), [[[301, 90300]]])
            self.ok("db", "check", f"theirs{mode}", *self.KEY)

    def test_rekeying_keeps_the_format_unless_asked(self):
        with sqlcipher("a", "old", {"cipher_compatibility": 3}) as database:
            database.executescript(f"PRAGMA journal_mode = WAL; {fill(99)}")
        self.ok("db", "rekey", "a", "--passphrase-file", write("old", "old"), "--new-key-file", "db.key")
        with sqlcipher("a", f"x'{self.hex_key}'", {"cipher_compatibility": 3}) as database:
            self.assert_sound(database, 99)
        self.ok("db", "rekey", "a", *self.KEY, "--new-key-file", "db.key", "--new-format", "native")
        self.assertIn(b"atrest-database", self.ok("inspect", "--json", "a"))
        self.ok("db", "rekey", "a", *self.KEY, "--new-passphrase-file", "old", "--new-format", "sqlcipher")
        with sqlcipher("a", "old") as database:
            self.assert_sound(database, 99)
            self.assertEqual(database.execute("PRAGMA journal_mode").fetchall(), [("wal",)])

    @unittest.skipUnless(DATA, "ATREST_TEST_DATA is not set")
    def test_fixtures(self):
        folder = DATA / "fixtures/sqlcipher"
        fixtures = json.loads((folder / "manifest.json").read_text())["fixtures"]
        self.assertTrue(fixtures)
        for fixture in fixtures:
            with self.subTest(name := fixture["file"]):
                for path in folder.glob(f"{name}*"):
                    write(path.name, path.read_bytes())
                secret = fixture["secret"]
                digits = "".join(secret.get(part, "") for part in ("key_hex", "hmac_key_hex", "salt_hex"))
                key = ("--passphrase-file", secret["passphrase"]) if "passphrase" in secret else ("--key-file", digits)
                pragmas = [pragma.removeprefix("PRAGMA ") for pragma in fixture["params"]["open_pragmas"][1:]]
                # Version 3 has to be recognised without being named.
                pragmas = [] if pragmas == ["cipher_compatibility = 3"] else [f"--pragma={text}" for text in pragmas]
                options = (key[0], write("secret", key[1]), *pragmas)

                self.fails(
                    3, "wrong", "db", "sql", name, key[0], write("other", "1" + key[1][:-1]), *pragmas, "SELECT 1"
                )
                queries = fixture["queries"]
                answers = self.sql(name, ";\n".join(query["sql"] for query in queries), *options)
                self.assertEqual(answers, [query["rows"] for query in queries])
                self.ok("db", "check", name, *options)
