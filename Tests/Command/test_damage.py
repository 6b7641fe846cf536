"""Damage through the command: what it says, what it brings back, and kills in the middle of mending."""

import ctypes
import itertools
import json
import mmap
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

import sqlcipher3
from harness import AGE, ROOT, SEGMENT, DatabaseCase, DeviceCase, build_shim, fill, noise, peer, read, snapshot, write
from test_mixed_work import KILL, Plan

UNLOCK = ("-i", "key.txt")
RELEASED = ROOT / "Tests/Fixtures/0.1.0"


def zero(path, block):
    with open(path, "r+b") as file:
        file.seek(block * 4096)
        file.write(bytes(4096))


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class DamageCase(DatabaseCase):
    def vault(self, verb, *rest, **options):
        return self.ok("vault", verb, "v", *rest, *UNLOCK, **options)

    def report(self, status, *arguments):
        result = self.run_atrest(*arguments, "--json")
        self.assertEqual(result.returncode, status, result.stderr)
        return json.loads(result.stdout)

    def make_vault(self, file_count):
        self.ok("vault", "init", "v", *UNLOCK)
        os.mkdir("source")
        for number in range(file_count):
            write(f"source/{number}", noise(number + 1))
        self.vault("import", "source")
        self.ok("prefs", "set", "v", "token", "abc", *UNLOCK)
        self.sql("notes", fill(100), "--vault", "v", *UNLOCK, "--create")


class DamageTest(DamageCase):
    def test_a_bad_page_of_the_catalog_costs_nothing(self):
        self.make_vault(500)
        zero("v/store.db", 30)
        exported = self.run_atrest("vault", "export", "v", "out", *UNLOCK)
        self.assertEqual((exported.returncode, tree("out")), (0, tree("source")))

        before = tree("v")
        for unlock in ((), UNLOCK):
            (problem,) = self.report(4, "vault", "doctor", "v", *unlock)["problems"]
            self.assertEqual((problem["item"], problem["reason"]), ("store.db", "altered"))
            self.assertIn("atrest vault repair", problem["remedy"])
        self.assertEqual(self.report(0, "vault", "salvage", "v", "new", *UNLOCK)["problems"], [])
        self.assertEqual(tree("v"), before)
        self.assertEqual(self.report(4, "vault", "verify", "v", *UNLOCK)["problems"][0]["item"], "store.db")

        # Stock tools read it too, through the spare of each.
        keyring = peer(sys.executable, ROOT / "Recovery/read_spare.py", "v/keyring.spare", "keyring")
        secrets = peer(AGE, "-d", *UNLOCK, stdin=keyring)
        lines = peer(sys.executable, ROOT / "Recovery/read_vault.py", "v", "plain", stdin=secrets).decode().splitlines()
        self.assertEqual({json.loads(line[33:]): read(f"plain/files/{line[:32]}") for line in lines}, tree("source"))

        self.assertIn(b"mended: store.db", self.vault("repair"))
        self.assertEqual(self.vault("verify"), b"ok\n")
        for name in ("v", "new"):
            info = json.loads(self.ok("vault", "info", name, "--json", *UNLOCK))
            self.assertEqual(info["files"], {"count": 500, "size": 500 * 501 // 2})
            self.assertEqual((info["version"], info["features"]), (1, ["second-copies"]))

    def test_a_damaged_database_is_reported_and_can_be_replaced(self):
        self.make_vault(2)
        zero("v/databases/notes.db", 4)
        backup = self.run_atrest("vault", "backup", "v", "copy", *UNLOCK)
        self.assertEqual(backup.returncode, 4)
        self.assertIn(b'left out database "notes"', backup.stderr)
        self.assertEqual(self.ok("vault", "verify", "copy", *UNLOCK), b"ok\n")
        self.assertEqual(self.run_atrest("vault", "repair", "v", *UNLOCK).returncode, 4)

        aside = self.vault("set-aside-database", "notes").decode().strip()
        salvage = self.run_atrest("db", "salvage", aside, "--vault", "v", "-o", "notes", *UNLOCK)
        self.assertEqual(salvage.returncode, 4)
        self.assertRegex(salvage.stdout, rb'lost: the table "t" has lost rows \(rowids \d+ to \d+\), and has 8\d left')
        self.vault("rm-database", aside)
        size = os.path.getsize("v/databases/notes.db")
        self.assertEqual(json.loads(self.vault("databases", "--json")), [{"name": "notes", "size": size}])
        self.fails(1, "no database", "vault", "rm-database", "v", aside, *UNLOCK)
        self.vault("backup", "second")

    def test_another_process_cannot_harm_a_new_database_of_the_same_name(self):
        self.make_vault(0)
        options = ("--vault", "v", *UNLOCK)
        for mode, pending in itertools.product(("DELETE", "WAL"), ("SELECT 1", "BEGIN; DELETE FROM t")):
            old = self.hold("notes", f"PRAGMA journal_mode = {mode}; {fill(9)} {pending}", *options)
            self.vault("rm-database", "notes")
            script = f"PRAGMA journal_mode = {mode}; {fill(5)} PRAGMA cache_size = 1; BEGIN; {fill(300)} SELECT 1"
            new = self.hold("notes", script, *options, "--create")
            old.communicate(b"COMMIT; DELETE FROM t;" if "BEGIN" in pending else b"DELETE FROM t;")
            self.assertEqual(old.returncode, 1, (mode, pending))
            # It needs its journal or its WAL now.
            new.kill()
            new.wait()
            self.assertEqual(self.sql("notes", "SELECT count(*) FROM t", *options), [[[5]]])
            self.assertEqual(self.vault("verify"), b"ok\n")

    def test_a_file_that_lacks_its_last_byte(self):
        content = noise(5_000_000)
        whole = len(content) // SEGMENT * SEGMENT
        write("cut.age", peer(AGE, "-e", *UNLOCK, stdin=content)[:-1])
        for source in ({"stdin": read("cut.age")}, {"stdin": self.enterContext(Path("cut.age").open("rb"))}):
            result = self.run_atrest("decrypt", "--salvage", *UNLOCK, "-o", "out", **source)
            self.assertEqual(result.returncode, 4)
            self.assertIn(f"lost: bytes {whole} to {len(content) - 2}".encode(), result.stderr)
            self.assertEqual(read("out"), content[:whole] + bytes(len(content) - 1 - whole))

        self.ok("vault", "init", "v", *UNLOCK)
        self.vault("put", "f", stdin=content)
        self.assertEqual(self.vault("get", "f", "--salvage"), content)
        zero(next(Path("v/files").iterdir()), 0)
        result = self.run_atrest("vault", "get", "v", "f", "--salvage", *UNLOCK)
        self.assertEqual(result.returncode, 4)
        self.assertEqual(result.stdout, bytes(65480) + content[65480:])

    def test_real_sqlcipher_reads_the_salvage_of_its_own_database(self):
        key = f"PRAGMA key = \"x'{self.hex_key}'\";"
        with closing(sqlcipher3.connect("theirs")) as database:
            database.executescript(f"{key} {fill(300)} CREATE INDEX i ON t(body)")
        zero("theirs", 1)
        self.assertIn(b"ok\n", self.ok("db", "salvage", "theirs", *self.KEY, "-o", "new"))
        with closing(sqlcipher3.connect("new")) as database:
            database.execute(key)
            self.assertEqual(database.execute("SELECT count(*) FROM t INDEXED BY i").fetchall(), [(300,)])
            self.assertEqual(database.execute("PRAGMA integrity_check").fetchall(), [("ok",)])


class DeviceDamageTest(DeviceCase):
    def test_each_protector_opens_without_either_small_file(self):
        write("pass.txt", "correct horse")
        ways = {
            "tpm": ("--device", "tpm"),
            "store": ("--device", "secret-service"),
            "typed": ("--passphrase-file", "pass.txt"),
        }
        for name, way in ways.items():
            self.ok("vault", "init", name, *way)
            unlock = way if name == "typed" else ()
            for part in ("vault.json", "keyring.age"):
                os.remove(f"{name}/{part}")
                listed = self.run_atrest("vault", "ls", name, *unlock)
                self.assertEqual(listed.returncode, 0, listed.stderr)
                self.assertIn(f"{part}: it is missing".encode(), listed.stderr)
                self.ok("vault", "repair", name, *unlock)
            self.assertIn(b"opens the vault", self.ok("vault", "doctor", name, *unlock))

        with mock.patch.dict(os.environ, self.start_services()):
            before = snapshot()
            elsewhere = self.run_atrest("vault", "doctor", "store")
            self.assertEqual((elsewhere.returncode, snapshot()), (3, before))
            self.assertIn(b"its key is not in the secret-service", elsewhere.stdout)


class KillTest(DamageCase):
    """The command is killed at each of its calls on files in turn, in the folder "work-here"."""

    STRIDE = 5

    def setUp(self):
        with mock.patch("tempfile.tempdir", "/dev/shm"):
            super().setUp()
        self.shim = build_shim("fault_shim")
        self.plan_file = self.enterContext(tempfile.TemporaryFile())
        self.plan_file.truncate(ctypes.sizeof(Plan))
        self.plan = Plan.from_buffer(mmap.mmap(self.plan_file.fileno(), 0))
        os.mkdir("start")
        self.vault_path = os.path.abspath("work-here/v")

    def kills(self, *arguments, stride=None):
        """Yields after each kill. The folder starts each time as a copy of "start"."""
        descriptor = self.plan_file.fileno()
        environment = {**os.environ, "LD_PRELOAD": str(self.shim), "FAULT_PLAN": str(descriptor)}
        for chosen in itertools.count(0, stride or self.STRIDE):
            shutil.rmtree("work-here", ignore_errors=True)
            shutil.copytree("start", "work-here")
            self.plan.calls, self.plan.chosen, self.plan.kind = 0, chosen, KILL
            result = self.run_atrest(*arguments, env=environment, pass_fds=[descriptor])
            if result.returncode != -9:
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertGreater(chosen, 20)
                return
            yield chosen

    def contents(self, *unlock):
        shutil.rmtree("out", ignore_errors=True)
        self.ok("vault", "export", self.vault_path, "out", *unlock)
        return tree("out"), self.ok("prefs", "ls", self.vault_path, *unlock)

    def test_an_upgrade_of_the_released_vault(self):
        unlock = ("-i", str(RELEASED / "identity.txt"))
        shutil.copytree(RELEASED / "vault", "start/v")
        shutil.copytree("start", "work-here")
        expected = self.contents(*unlock)
        for chosen in self.kills("prefs", "ls", self.vault_path, *unlock, stride=1):
            self.assertEqual(self.report(0, "vault", "doctor", self.vault_path, *unlock)["problems"], [], chosen)
            self.ok("prefs", "ls", self.vault_path, *unlock)
            # Each second copy is there now.
            os.remove(f"{self.vault_path}/keyring.age")
            zero(f"{self.vault_path}/store.db", 2)
            self.assertEqual(self.contents(*unlock), expected, chosen)

    def test_a_repair(self):
        self.make_vault(40)
        zero("v/store.db", 0)
        os.remove("v/vault.json")
        os.rename("v", "start/v")
        for chosen in self.kills("vault", "repair", self.vault_path, *UNLOCK):
            self.assertEqual(self.contents(*UNLOCK), (tree("source"), b"token\n"), chosen)
            self.ok("vault", "repair", self.vault_path, *UNLOCK)

    def test_a_removed_protector_never_comes_back(self):
        self.ok("keygen", "-o", "old.txt")
        self.ok("vault", "init", "start/v", "-i", "old.txt", *UNLOCK)
        old = json.loads(self.ok("vault", "protectors", "start/v", "--json"))[0]["id"]
        for chosen in self.kills("vault", "remove-protector", self.vault_path, old, *UNLOCK):
            self.assertEqual(self.ok("vault", "verify", self.vault_path, *UNLOCK)[-3:], b"ok\n", chosen)
            is_listed = old in self.ok("vault", "protectors", self.vault_path).decode()
            os.remove(f"{self.vault_path}/{('keyring.age', 'keyring.spare')[chosen % 2]}")
            status = self.run_atrest("vault", "ls", self.vault_path, "-i", "old.txt").returncode
            self.assertEqual(status, 0 if is_listed else 3, chosen)

    def test_the_next_run_removes_a_draft(self):
        self.make_vault(3)
        with closing(sqlite3.connect("plain.db")) as database:
            database.executescript(fill(30))
        jobs = (
            ("vault", "init", self.vault_path, *UNLOCK),
            ("vault", "backup", "v", self.vault_path, *UNLOCK),
            ("db", "encrypt", "plain.db", *self.KEY, "-o", self.vault_path),
        )
        for job in jobs:
            draft_count = 0
            for chosen in self.kills(*job, stride=self.STRIDE * 2):
                if not os.path.exists(self.vault_path):
                    draft_count += bool(os.listdir("work-here"))
                    self.ok(*job)
                self.assertEqual(os.listdir("work-here"), ["v"], (job, chosen))
            self.assertGreater(draft_count, 0)
