"""After a power cut at any moment there is the old state or the new one, and the new one once the command has ended."""

import json
import os
import plistlib
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest import mock

from harness import APP, ATREST, ROOT, DatabaseCase, build_shim, fill, noise, read, write
from power import Disk, lay_out
from sample_app import IV, KEY, PNG, aes
from test_stores import leaks, tell

UNLOCK = ("-i", "../key.txt")
DB_KEY, NEW_KEY = ("--key-file", "../db.key"), ("--key-file", "../new.key")
CHANCES = [(0, 0), (0, 1), (1, 0), (1, 1), *[(0.5, 0.5), (0.9, 1), (0.1, 0.5)] * 3]
ROWS = "SELECT count(*), sum(length(body)), total(unicode(body)) FROM t; PRAGMA integrity_check"


class PowerTest(DatabaseCase):
    """Commands run in the folder "disk", and `observe` in each outcome."""

    def setUp(self):
        # The syncs are only watched, so they need not be waited for.
        with mock.patch("tempfile.tempdir", "/dev/shm"):
            super().setUp()
        self.shim = build_shim("power_shim")
        self.ok("keygen", "--type", "raw", "-o", "new.key")
        os.mkdir("disk")
        self.app = "mixed"
        # What it does is not yet durable when the command starts.
        self.before_command = lambda: None

    def do(self, *arguments, **options):
        return self.ok(*arguments, cwd="disk", **options)

    def ask(self, *arguments):
        result = self.run_atrest(*arguments, cwd="outcome")
        return result.stdout if result.returncode == 0 else result.returncode

    def watch(self, arguments, ignored_sync):
        """Text is for the app, in the mode that `self.app` names."""
        if not isinstance(arguments, str):
            return self.disk.run(self.shim, [ATREST, *arguments], ignored_sync)
        with open(write("lines", arguments + "\n")) as lines:
            return self.disk.run(self.shim, [APP, self.app, ".", "../key.txt"], ignored_sync, lines)

    def faults(self, arguments, observe, ignored_sync=None):
        def observed(make):
            shutil.rmtree("outcome", ignore_errors=True)
            make()
            return observe()

        old = observed(lambda: shutil.copytree("disk", "outcome"))
        self.disk, generator = Disk("disk"), random.Random(1)
        self.before_command()
        moments = self.watch(arguments, ignored_sync)
        new = observed(lambda: shutil.copytree("disk", "outcome"))
        faults, states = [], {}
        for number, moment in enumerate(moments):
            for chances in CHANCES:
                outcome = self.disk.outcome(moment, generator, *chances)
                if hash(outcome) not in states:
                    states[hash(outcome)] = observed(partial(lay_out, outcome, Path("outcome")))
                state = states[hash(outcome)]
                if state != new and (state != old or number >= self.disk.first_final):
                    faults.append((f"moment {number + 1} of {len(moments)}", chances, repr(state)[:200]))
        return faults, old, new

    def check(self, arguments, observe, changes=True):
        with self.subTest(arguments):
            faults, old, new = self.faults(arguments, observe)
            self.assertEqual(faults[:3], [])
            self.assertGreater(self.disk.syncs, 0)
            self.assertEqual(old != new, changes)
            self.assertNotIn("'damaged'", repr(new))
            self.assertNotIsInstance(new[0] if isinstance(new, tuple) else new, int)

    def vault(self):
        self.do("vault", "init", "v", *UNLOCK)
        self.do("vault", "put", "v", "a", *UNLOCK, stdin=noise(70_000))
        self.do("db", "sql", "d", "--create", "--vault=v", *UNLOCK, fill(50))

    def vault_state(self):
        if self.ask("vault", "verify", "v", *UNLOCK) in range(6):
            return "no vault" if not Path("outcome/v").exists() else "damaged"
        self.ask("vault", "export", "v", "files", *UNLOCK)
        files = {path.name: path.read_bytes() for path in Path("outcome/files").rglob("*") if path.is_file()}
        return (
            files,
            self.ask("prefs", "get", "v", "p", *UNLOCK),
            self.ask("db", "sql", "d", "--vault=v", *UNLOCK, ROWS),
        )

    def test_a_file(self):
        write("disk/in", noise(70_000))
        for _ in ("new", "replaced"):
            self.check(("encrypt", *UNLOCK, "-o", "out", "in"), lambda: self.ask("decrypt", *UNLOCK, "out"))
            write("disk/in", noise(9000))

    def test_the_catalog(self):
        self.check(("vault", "init", "v", *UNLOCK), self.vault_state)
        os.mkdir("many")
        for number in range(12):
            write(f"many/{number}", noise(number * 999))
        for command in ("put v a ../many/3", "put v a ../many/5", "import v ../many", "mv v a b", "rm v b 1"):
            self.check(("vault", *command.split(), *UNLOCK), self.vault_state)
        self.check(("prefs", "set", "v", "p", "value", *UNLOCK), self.vault_state)
        self.check(("db", "sql", "d", "--create", "--vault=v", *UNLOCK, f"BEGIN; {fill(9)} COMMIT"), self.filled)

    def test_a_file_that_grows(self):
        self.vault()
        for name, size in (("a", 100), ("a", 40_000), ("a", 100), ("new", 100), ("new", 100)):
            self.check(("vault", "append", "v", name, "../" + write("in", noise(size)), *UNLOCK), self.vault_state)

    def test_several_changes_and_a_late_preference(self):
        def state():
            answer = subprocess.run([APP, "mixed", "outcome", "key.txt"], input=b"look\n", capture_output=True)
            return [json.loads(answer.stdout)["state"]]

        subprocess.run([APP, "mixed", "disk", "key.txt"], input=b"write a 1x90\n", capture_output=True, check=True)
        for line in ("both a 2x3000", "soon a 3x90"):
            self.check(line, state)

    def test_a_store_in_a_registered_folder(self):
        def state():
            return (
                tell("outcome", "register", "look"),
                leaks("outcome/Stores"),
                self.ask("vault", "verify", "vault", *UNLOCK),
            )

        self.app = "stores"
        self.do("vault", "init", "vault", *UNLOCK)
        os.mkdir("disk/Stores")
        tell("disk", "seed seed")
        for line in ("save 40", "save 1", "migrate", "replace seed", "destroy", "save 40"):
            self.check("register\n" + line, state)
        for line in ("rotate", "decrypt", "register"):
            self.check(line, state, changes=False)
        self.assertEqual(state(), (["ok", "0 40"], [], b"ok\n"))

        self.do("vault", "backup", "vault", "../backup", *UNLOCK)
        shutil.rmtree("disk")
        shutil.copytree("backup", "disk/vault")
        self.check("register", state, changes=False)

    def test_a_journal_that_a_kill_has_just_created(self):
        self.vault()
        os.remove("disk/v/store.db-journal")
        self.before_command = lambda: write("disk/v/store.db-journal", b"")
        self.check(("prefs", "set", "v", "p", "value", *UNLOCK), self.vault_state)

    def test_the_cache_may_be_lost_and_nothing_else(self):
        self.vault()
        contents = [noise(9000), noise(70_001)]

        def state():
            whole = self.vault_state()
            if isinstance(whole, str):
                return whole
            cached = whole[0].pop("c", None)
            rewritten = self.ask("vault", "put", "v", "c", "--cache", "../in", *UNLOCK)
            return (
                whole,
                cached in (None, *contents),
                rewritten,
                self.ask("vault", "get", "v", "c", *UNLOCK) == read("in"),
            )

        for content in contents:
            faults, old, new = self.faults(
                ("vault", "put", "v", "c", "--cache", "../" + write("in", content), *UNLOCK), state
            )
            self.assertEqual((faults[:3], old, new[1:]), ([], new, (True, b"", True)))
        self.check(("vault", "rm", "v", "c", *UNLOCK), self.vault_state)

    def filled(self):
        rows = self.ask("db", "sql", "d", "--create", "--vault=v", *UNLOCK, f"{fill(1)} {ROWS}")
        return rows, self.vault_state()[0]

    def test_the_keyring(self):
        self.vault()
        self.ok("keygen", "-o", "second.txt")
        self.check(("vault", "rotate", "v", *UNLOCK), self.vault_state, changes=False)

        def state():
            return self.vault_state(), self.ask("vault", "get", "v", "a", "-i", "../second.txt") == noise(70_000)

        self.check(("vault", "add-protector", "v", "--new-identity=../second.txt", *UNLOCK), state)
        second = self.do("vault", "protectors", "v").decode().splitlines()[1].split()[0]
        self.check(("vault", "remove-protector", "v", second, *UNLOCK), state)

    def test_an_upgrade(self):
        released = ROOT / "Tests/Fixtures/0.1.0"
        shutil.copytree(released / "vault", "disk/v")
        shutil.copy(released / "identity.txt", "key.txt")
        self.check(("vault", "ls", "v", *UNLOCK), self.vault_state, changes=False)

    def test_mending(self):
        self.vault()
        with open("disk/v/store.db", "r+b") as store:
            store.write(bytes(4096))
        os.remove("disk/v/keyring.age")

        def salvaged():
            return self.ask("vault", "get", "new", "a", *UNLOCK) == noise(70_000), Path("outcome/new").exists()

        def repaired():
            return self.ask("vault", "repair", "v", *UNLOCK) in range(6) or self.vault_state()

        def databases():
            names = [entry["name"] for entry in json.loads(self.ask("vault", "databases", "v", "--json", *UNLOCK))]
            rows = [self.ask("db", "sql", name, "--vault=v", *UNLOCK, ROWS) for name in names]
            return names, rows, self.vault_state()[0]

        self.check(("vault", "salvage", "v", "new", *UNLOCK), lambda: [salvaged()])
        self.check(("vault", "repair", "v", *UNLOCK), repaired, changes=False)
        self.check(("vault", "set-aside-database", "v", "d", *UNLOCK), databases)
        self.check(("db", "salvage", ".aside-1-d", "--vault=v", "-o", "d", *UNLOCK), databases)
        self.check(("vault", "rm-database", "v", ".aside-1-d", *UNLOCK), databases)

    def test_the_inbox(self):
        self.vault()

        def drained():
            self.ask("vault", "drain", "v", *UNLOCK)
            return self.vault_state()

        recipient = self.do("vault", "recipient", "v", *UNLOCK).strip()
        self.check(("vault", "drop", "v", "b", "../" + write("in", noise(9000)), "-r", recipient), drained)
        self.check(("vault", "drain", "v", *UNLOCK), drained, changes=False)

    def test_both_codecs(self):
        change = f"PRAGMA cache_size = 5; BEGIN; UPDATE t SET body = 'x' || body; {fill(99)} COMMIT"
        for name in ("native DELETE", "native WAL", "sqlcipher DELETE", "sqlcipher WAL"):
            form, mode = name.split()
            self.do(
                "db", "sql", name, *DB_KEY, "--create", "--format", form, f"PRAGMA journal_mode = {mode}; {fill(200)}"
            )
            for sql, changes in ((change, True), ("DELETE FROM t WHERE id % 2", True), ("VACUUM", False)):
                self.check(
                    ("db", "sql", name, *DB_KEY, sql), partial(self.ask, "db", "sql", name, *DB_KEY, ROWS), changes
                )

    def plain(self, name):
        with closing(sqlite3.connect(name)) as database:
            database.executescript(fill(200))

    def test_conversion(self):
        self.plain("disk/db")

        def state():
            rows = [self.ask("db", "sql", "db", *key, ROWS) for key in (DB_KEY, NEW_KEY)]
            return rows, rows[0] == 2 and read("outcome/db")

        self.check(("db", "encrypt", "db", *DB_KEY), state)
        self.check(("db", "rekey", "db", *DB_KEY, "--new-key-file=../new.key", "--new-format=sqlcipher"), state)

    def test_migration(self):
        self.vault()
        self.plain("disk/db")
        write("aes.key", KEY.hex())
        os.mkdir("disk/media")
        write("disk/media/old", aes(PNG + noise(70_001)))
        write("disk/list", plistlib.dumps({"p": "value", "q": 1}))
        legacy = (
            "--format=cbc",
            "--key-file=../aes.key",
            f"--iv={IV.hex()}",
            "--name=b",
            "--check=signature",
            "--remove",
        )
        commands = [
            ("legacy", "migrate", *legacy, "--vault=v", "media/old", *UNLOCK),
            ("prefs", "import", "v", "list", "--key=p", "--remove", *UNLOCK),
            ("fields", "encrypt", "db", "t", "body", "--search=exact", "--sort", "--vault=v", *UNLOCK),
        ]
        for command in commands:

            def finished():
                outcome = self.ask(*command)  # noqa: B023
                rows = self.ask("fields", "list", "db", "t", "--json", "--vault=v", *UNLOCK)
                return outcome, self.vault_state(), rows, read("outcome/list"), Path("outcome/media/old").exists()

            self.check(command, finished, changes=False)

    def test_a_sync_that_is_left_out_is_caught(self):
        self.vault()
        write("in", noise(9000))
        shutil.copytree("disk", "pristine")
        cases = [
            (("encrypt", *UNLOCK, "-o", "out", "../in"), lambda: self.ask("decrypt", *UNLOCK, "out"), 2),
            # The file, its folder, the journal and the catalog, at least.
            (("vault", "put", "v", "b", "../in", *UNLOCK), self.vault_state, 4),
            (("vault", "append", "v", "a", "../in", *UNLOCK), self.vault_state, 4),
            (("prefs", "set", "v", "p", "value", *UNLOCK), self.vault_state, 3),
        ]
        for arguments, observe, needed in cases:
            caught, number = 0, 0
            while number == 0 or number < self.disk.syncs:
                shutil.rmtree("disk")
                shutil.copytree("pristine", "disk")
                caught += bool(self.faults(arguments, observe, ignored_sync=number)[0])
                number += 1
            self.assertGreaterEqual(caught, needed)
