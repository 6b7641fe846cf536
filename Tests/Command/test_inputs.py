"""Databases and keys as other programs leave them, and a process that is short of something."""

import contextlib
import os
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

import sqlcipher3
from harness import APP, ATREST, DatabaseCase, fill, write

KEY = bytes(range(0xE0, 0x100))


def sqlcipher(name, pragma):
    with contextlib.closing(sqlcipher3.connect(name)) as database:
        database.executescript(f"PRAGMA {pragma}; CREATE TABLE t(a); INSERT INTO t VALUES (7)")


def backwards(left, right):
    return (left[::-1] > right[::-1]) - (left[::-1] < right[::-1])


class InputTest(DatabaseCase):
    def test_a_sqlcipher_passphrase_of_random_bytes(self):
        sqlcipher("a.db", f"hexkey = '{KEY.hex()}'")
        write("hex", KEY.hex())
        self.assertEqual(self.sql("a.db", "SELECT a FROM t", "--passphrase-hex-file", "hex"), [[[7]]])
        self.fails(3, "they are a passphrase", "db", "check", "a.db", "--key-file", "hex")

        self.ok(
            "db", "rekey", "a.db", "--passphrase-hex-file", "hex", "--new-passphrase-hex-file", write("new", "00ff")
        )
        with contextlib.closing(sqlcipher3.connect("a.db")) as database:
            database.execute("PRAGMA hexkey = '00ff'")
            self.assertEqual(database.execute("SELECT a FROM t").fetchall(), [(7,)])

    def test_digits_that_were_given_the_other_way_get_a_hint(self):
        sqlcipher("text.db", f"key = '{KEY.hex()}'")
        sqlcipher("raw.db", f"key = \"x'{KEY.hex()}'\"")
        write("hex", KEY.hex())
        self.fails(3, "they are a passphrase", "db", "check", "text.db", "--key-file", "hex")
        for option in ("--passphrase-file", "--passphrase-hex-file"):
            self.fails(3, "give it as a raw key", "db", "check", "raw.db", option, "hex")
        self.ok("db", "check", "raw.db", "--key-file", write("quoted", f"x'{KEY.hex()}'\r\n"))

    def test_an_index_keeps_the_order_of_a_collation_that_the_command_lacks(self):
        with contextlib.closing(sqlite3.connect("a.db")) as database:
            database.create_collation("LOCALIZED", backwards)
            database.executescript(fill(500) + "CREATE INDEX i ON t(body COLLATE LOCALIZED)")
        self.ok("db", "encrypt", "a.db", *self.KEY)
        result = self.run_atrest("db", "check", "a.db", *self.KEY)
        self.assertEqual((result.returncode, result.stdout), (0, b"ok\n"))
        self.assertIn(b'not checked: the indexes and constraints of the table "t"', result.stderr)
        self.ok("db", "decrypt", "a.db", *self.KEY, "-o", "back.db")
        with contextlib.closing(sqlite3.connect("back.db")) as database:
            database.create_collation("LOCALIZED", backwards)
            self.assertEqual(database.execute("PRAGMA integrity_check").fetchall(), [("ok",)])

    def test_wal_databases_in_a_read_only_folder(self):
        script = "PRAGMA journal_mode = WAL; CREATE TABLE t(a); INSERT INTO t VALUES (5)"
        in_vault = ("--vault", "v", "-i", "key.txt")
        self.ok("vault", "init", "v", "-i", "key.txt")
        self.ok("db", "sql", "d", *in_vault, "--create", script)
        for name in ("native", "sqlcipher"):
            self.ok("db", "sql", name, *self.KEY, "--format", name, "--create", script)
        killed = self.hold("killed", script, "--create", *self.KEY)
        killed.kill()
        killed.wait()
        os.remove("killed-shm")
        killed = self.hold("e", script, "--create", *in_vault)
        killed.kill()
        killed.wait()
        os.remove("v/databases/e.db-shm")
        shutil.copy(ATREST, "atrest")
        subprocess.run(["chmod", "-R", "a+rX,a-w", "."], check=True)
        self.addCleanup(subprocess.run, ["chmod", "-R", "u+w", Path.cwd()], check=True)

        def run(*arguments):
            # Root may write anywhere.
            return subprocess.run(["./atrest", *arguments], capture_output=True, user=os.getuid() or 65534)

        for database in (("native", *self.KEY), ("sqlcipher", *self.KEY), ("d", *in_vault)):
            for flags in ((), ("--read-only",)):
                self.assertEqual(run("db", "sql", *database, *flags, "SELECT a FROM t").stdout, b"5\n")
                self.assertIn(b"readonly", run("db", "sql", *database, *flags, "DELETE FROM t").stderr)
            self.assertEqual(run("db", "check", *database).stdout, b"ok\n")
        verified = run("vault", "verify", "v", "-i", "key.txt")
        self.assertEqual(verified.stdout, b"ok\n")
        self.assertIn(b'not checked: database "e"', verified.stderr)
        self.assertIn(b"has changes in its -wal file", run("db", "sql", "killed", *self.KEY, "SELECT 1").stderr)

    def test_read_only_refuses_writes_and_creation(self):
        self.sql("a.db", fill(1), "--create", *self.KEY)
        self.fails(5, "readonly", "db", "sql", "a.db", *self.KEY, "--read-only", "DELETE FROM t")
        self.fails(2, "--read-only", "db", "sql", "b.db", *self.KEY, "--read-only", "--create", "SELECT 1")

    def test_a_lack_of_descriptors_is_not_damage(self):
        self.ok("vault", "init", "v", "-i", "key.txt")
        self.ok("vault", "put", "v", "f", "key.txt", "-i", "key.txt")
        self.ok("db", "sql", "d", "--vault", "v", "-i", "key.txt", "--create", "PRAGMA journal_mode = WAL;" + fill(9))
        statuses = set()
        for count in range(4, 20):
            result = self.run_atrest(
                *("vault", "verify", "v", "-i", "key.txt"),
                preexec_fn=lambda count=count: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count)),
            )
            statuses.add(result.returncode)
        self.assertEqual(statuses, {0, 5})

    def test_a_program_can_end_while_jobs_run(self):
        self.assertEqual({subprocess.run([APP, "exit-while-working"]).returncode for _ in range(40)}, {0})
