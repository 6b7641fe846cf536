"""`atrest db`, and the independent reader of the native format."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

from harness import ATREST, ROOT, DatabaseCase, Terminal, fill, peer, read, write

READER = (sys.executable, str(ROOT / "Recovery/read_database.py"))
COUNT = "SELECT count(*) FROM t"


def plain(name, script):
    with closing(sqlite3.connect(name)) as database:
        *steps, last = script.split(";")
        database.executescript(";".join(steps))
        return database.execute(last).fetchall()


class DatabaseTest(DatabaseCase):
    def setUp(self):
        super().setUp()
        self.sql("a.db", fill(100), *self.KEY, "--create")

    def test_rows_as_sqlite3_prints_them_and_as_json(self):
        script = "SELECT 1, 1.0, NULL, 'a|\"語', x'00ff', 1e999; CREATE TABLE e(x); SELECT * FROM e; VALUES (1), (2)"
        self.assertEqual(
            self.sql("a.db", script), [[[1, 1.0, None, 'a|"語', {"hex": "00ff"}, float("inf")]], [], [[1], [2]]]
        )
        output = self.ok("db", "sql", "a.db", *self.KEY, "SELECT 1, 1.0, NULL, '語', x'41'; VALUES (1), (2)")
        self.assertEqual(output.decode(), "1|1.0||語|A\n1\n2\n")
        terminal = Terminal(ATREST, "db", "sql", "a.db", *self.KEY, "SELECT char(27) || '[2J', x'1b'")
        self.assertEqual((terminal.finish(), terminal.screen), (0, b"\\u{1b}[2J|x'1b'\r\n"))

    def test_scripts_as_people_save_them(self):
        script = """-- a comment; with a semicolon
            CREATE TEMP TRIGGER g AFTER DELETE ON t BEGIN
                SELECT 1;
            END;

            SELECT 'a;
            b' LIKE 'a;%b' /* ; */
            ;SELECT count(*) FROM t -- no semicolon"""
        for variant in (script, "\ufeff" + script.replace("\n", "\r\n") + "\r\n\r\n"):
            self.assertEqual(self.sql("a.db", variant), [[[1]], [[100]]])
        self.fails(2, "UTF-8", "db", "sql", "a.db", *self.KEY, stdin=script.encode("utf-16"))

    def test_the_first_error_stops_the_rest(self):
        self.fails(2, "no such table", "db", "sql", "a.db", *self.KEY, "BEGIN; DELETE FROM t; SELECT * FROM x; COMMIT")
        self.fails(2, "UNIQUE", "db", "sql", "a.db", *self.KEY, "INSERT INTO t(id) VALUES (1); DELETE FROM t")
        result = self.run_atrest("db", "sql", "a.db", *self.KEY, "BEGIN; DELETE FROM t")
        self.assertIn(b"rolled back", result.stderr)
        self.assertEqual(self.sql("a.db", COUNT), [[[100]]])

    def test_four_failures_have_four_statuses(self):
        plain("plain.db", fill(1))
        damaged = bytearray(read("a.db"))
        damaged[3 * 4096 + 9] ^= 1
        write("bad.db", damaged)
        write("other.key", "ab" * 32)
        for verb, *rest in (
            ("sql", "SELECT sum(length(body)) FROM t"),
            ("check",),
            ("decrypt", "-o", "out.db"),
            ("rekey", "--new-key-file", "other.key"),
        ):
            self.fails(2, "plain SQLite", "db", verb, "plain.db", *self.KEY, *rest)
            self.fails(3, "key is wrong", "db", verb, "a.db", "--key-file", "other.key", *rest)
            self.fails(4, "page 4", "db", verb, "bad.db", *self.KEY, *rest)
            self.fails(5, "no such file", "db", verb, "missing.db", *self.KEY, *rest)

    def test_wrong_usage(self):
        for words, cause in (
            ("sql a.db", "no key"),
            ("decrypt a.db --key-file db.key", "-o PLAIN"),
            ("decrypt a.db --key-file db.key -o -", "must be a file"),
            ("decrypt a.db --key-file db.key -o /dev/null", "regular file"),
            ("decrypt a.db --key-file db.key -o db.key", "never overwritten"),
            ("encrypt a.db --key-file db.key", "already encrypted"),
            ("encrypt key.txt --key-file db.key", "not a SQLite database"),
            ("rekey a.db --key-file db.key", "--new-key-file"),
            ("check a.db --key-file key.txt", "hex digits"),
            ("check a.db --key-file db.key --format native --pragma kdf_iter=1", "not the native"),
            ("check a.db --key-file db.key --pragma page_size=1", "cipher_page_size"),
            ("sql new.db --create --key-file long.key", "SQLCipher's format"),
            ("chek a.db", "did you mean check?"),
        ):
            write("long.key", "ab" * 48)
            with self.subTest(words):
                self.fails(2, cause, "db", *words.split())

    def test_pragmas_shape_a_new_database_and_an_unused_one_is_keyed(self):
        create = (*self.KEY, "--create")
        self.sql("new.db", f"PRAGMA page_size = 8192; PRAGMA auto_vacuum = 1; {fill(99)}", *create)
        self.assertEqual(self.sql("new.db", "PRAGMA page_size; PRAGMA auto_vacuum"), [[[8192]], [[1]]])
        self.sql("unused.db", "", *create)
        self.fails(3, "wrong", "db", "check", "unused.db", "--key-file", write("other.key", "ab" * 32))

    def test_encrypting_and_decrypting(self):
        name = "メモ 50%?#.db"
        plain(name, f"PRAGMA journal_mode = WAL; {fill(100)}")
        self.ok("db", "encrypt", name, *self.KEY, "-o", "copy.db")
        with closing(sqlite3.connect(name)) as idle:
            idle.execute(COUNT).fetchall()
            result = self.run_atrest("db", "encrypt", name, *self.KEY)
            self.assertEqual((result.returncode, b"in use" in result.stderr), (5, True))
        self.ok("db", "encrypt", name, *self.KEY)
        for encrypted in (name, "copy.db"):
            self.assertNotIn(b"00000000", read(encrypted))
            self.assertEqual(os.stat(encrypted).st_mode & 0o777, 0o600)
            self.ok("db", "decrypt", encrypted, *self.KEY, "-o", "back.db")
            self.assertEqual(plain("back.db", COUNT), [(100,)])
        self.assertEqual([entry for entry in os.listdir() if "-" in entry], [])

    def test_a_wal_is_shared_between_processes(self):
        first = self.hold("a.db", f"PRAGMA journal_mode = WAL; {fill(1)}")
        self.assertEqual(self.sql("a.db", f"{fill(1)} {COUNT}"), [[[102]]])
        self.assertEqual(first.communicate(COUNT.encode())[0], b"102\n")

    def test_checking_while_another_process_grows_and_shrinks_the_file(self):
        writer = self.hold("a.db", "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 9")
        for _ in range(25):
            writer.stdin.write(f"{fill(2000)} DELETE FROM t; VACUUM;\n".encode())
            self.ok("db", "check", "a.db", *self.KEY)
        self.assertEqual(self.sql("a.db", "PRAGMA incremental_vacuum; SELECT 1"), [[[1]]])

    def test_the_independent_reader(self):
        words = ("--passphrase-file", write("pass", "cafe\u0301\r\n"))
        self.sql("b.db", f"PRAGMA page_size = 65536; {fill(500)}", *words, "--create")
        for name, key, rows in (("a.db", self.KEY, 100), ("b.db", words, 500)):
            peer(*READER, name, f"{name}.plain", *key)
            self.assertEqual(plain(f"{name}.plain", COUNT), [(rows,)])
            self.assertEqual(plain(f"{name}.plain", "PRAGMA integrity_check"), [("ok",)])
        write("bad.db", read("a.db")[:-99] + bytes(1) * 30 + read("a.db")[-69:])
        self.assertRaises(subprocess.CalledProcessError, peer, *READER, "bad.db", "bad.plain", *self.KEY)
