"""`atrest vault`, `atrest prefs` and `atrest db --vault`, and recovery without any of them."""

import datetime
import json
import os
import plistlib
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import real_tink
from harness import AGE, ATREST, ROOT, Case, Terminal, fill, noise, peer, read, write
from test_database import COUNT, plain

KEY = ("-i", "key.txt")


class VaultCase(Case):
    def setUp(self):
        super().setUp()
        self.ok("vault", "init", "v", *KEY, "--recovery-key-out", "recovery.txt")

    def vault(self, verb, *rest, **options):
        return self.ok("vault", verb, "v", *rest, *KEY, **options)

    def prefs(self, verb, *rest, **options):
        return self.ok("prefs", verb, "v", *rest, *KEY, **options)

    def sql(self, script, *options):
        return self.ok("db", "sql", "notes", "--vault", "v", *KEY, *options, script)


class VaultTest(VaultCase):
    def test_files(self):
        self.vault("put", "a/b", stdin=noise(200_000))
        self.vault("put", "doc", write("in", "%PDF-1.7"))
        self.assertEqual(self.vault("get", "a/b", "--offset", "65000", "--length=999"), noise(200_000)[65_000:65_999])
        self.vault("mv", "doc", "a/c")
        listed = json.loads(self.vault("ls", "a/", "--json"))
        self.assertEqual(
            [(f["name"], f["size"], f["type"]) for f in listed], [("a/b", 200_000, "unknown"), ("a/c", 8, "pdf")]
        )
        self.assertRegex(listed[0]["modified"], r"\A\d{4}-\d\d-\d\dT")
        self.fails(1, "no file", "vault", "get", "v", "doc", *KEY, "-o", "out")
        self.fails(1, "no file", "vault", "rm", "v", "a/b", "doc", *KEY)
        self.fails(2, "already has", "vault", "mv", "v", "a/b", "a/c", *KEY)
        self.vault("rm", "a/b", "a/c")
        self.assertEqual((self.vault("ls", "--json"), os.listdir("v/files")), (b"[]\n", []))

    def test_folders_in_and_out(self):
        files = {f"d{number % 7}/メモ {number}": noise(number) for number in range(100)}
        for name, content in files.items():
            Path("in", name).parent.mkdir(parents=True, exist_ok=True)
            write(f"in/{name}", content)
        os.symlink("../key.txt", "in/link")
        self.assertIn(b"link", self.run_atrest("vault", "import", "v", "in/", *KEY).stderr)
        self.vault("put", "../escape")
        result = self.run_atrest("vault", "export", "v", "out", *KEY)
        self.assertEqual((result.returncode, os.path.exists("escape")), (2, False))
        self.assertEqual({str(p.relative_to("out")): read(p) for p in Path("out").rglob("*") if p.is_file()}, files)
        write("in/caf\u00e9", "1"), write("in/cafe\u0301", "2")
        self.fails(2, "both be named", "vault", "import", "v", "in", *KEY)

    def test_keys(self):
        other = write("other.txt", self.ok("keygen"))
        self.fails(3, "not one of", "vault", "ls", "v", "-i", other)
        self.fails(3, "no key", "vault", "ls", "v")
        os.mkdir("empty")
        self.fails(2, "working directory", "vault", "init", ".", "-i", "../key.txt", cwd="empty")
        self.fails(5, "no vault", "vault", "put", "w", "x", *KEY)
        self.fails(2, "already exists", "vault", "init", "v", *KEY, "--recovery-key-out", "new.txt")
        self.fails(2, "already exists", "vault", "init", "w", *KEY, "--recovery-key-out", "key.txt")
        self.vault("add-protector", "--new-passphrase-file", write("pass", "sesame\r\n"))
        self.assertEqual(Terminal(ATREST, "vault", "ls", "v").answer("Passphrase", "sesame\n").finish(), 0)
        first, *rest = json.loads(self.ok("vault", "protectors", "v", "--json"))
        self.assertEqual([entry["kind"] for entry in rest], ["identity", "passphrase"])
        self.ok("vault", "remove-protector", "v", first["id"], "--passphrase-file", "pass")
        self.fails(3, "not one of", "vault", "ls", "v", *KEY)
        self.ok("vault", "verify", "v", "-i", "recovery.txt")
        self.fails(2, "--yes", "vault", "destroy", "v")
        self.ok("vault", "destroy", "v/", "--yes")
        self.assertEqual([name for name in os.listdir() if name.startswith(("v", "."))], [])

    def test_verify(self):
        self.vault("put", "talk", stdin=b"x")
        (stored,) = Path("v/files").iterdir()
        write("v/files/stranger", "?")
        self.assertEqual(self.vault("verify"), b"leftover: files/stranger\nok\n")
        for part in ("v/keyring.age", "v/store.db", str(stored)):
            self.fails(2, "part of a vault", "vault", "get", "v", "talk", *KEY, "-o", part)
        stored.unlink()
        self.fails(4, '"talk"', "vault", "verify", "v", *KEY)

    def test_preferences(self):
        self.prefs("set", "s", stdin="語 \r\n".encode())
        self.prefs("set", "j", "--json", '{\n  "a": [null, 12345678901234567890123, "x y"]\n}')
        self.assertEqual(self.prefs("get", "s"), "語 \n".encode())
        self.assertEqual(json.loads(self.prefs("get", "s", "--json")), "語 ")
        self.assertEqual(json.loads(self.prefs("get", "j")), {"a": [None, 12345678901234567890123, "x y"]})
        self.fails(2, "not valid JSON", "prefs", "set", "v", "j", "{", "--json", *KEY)
        self.fails(4, "nested more deeply", "prefs", "set", "v", "j", "--json", *KEY, stdin=b"[" * 100_000)
        self.fails(2, "trailing comma", "prefs", "set", "v", "j", "[1, ]", "--json", *KEY)
        self.prefs("set", "j", "--json", stdin=b'\xef\xbb\xbf{\r\n\t"a \\" ,]": "\\\\" \r}\r\n')
        self.assertEqual(json.loads(self.prefs("get", "j")), {'a " ,]': "\\"})
        self.prefs("rm", "j")
        self.assertEqual(json.loads(self.prefs("ls", "--json")), ["s"])
        self.fails(1, "no preference", "prefs", "get", "v", "j", *KEY)

    def test_importing_property_lists(self):
        when = datetime.datetime(2020, 1, 2)
        rest = {"on": True, "n": 1, "f": 1.0, "when": when, "data": b"\0", "deep": [{"a": False}]}
        for number, form in enumerate((plistlib.FMT_BINARY, plistlib.FMT_XML)):
            write("list", plistlib.dumps({f"token{number}": "abc", **rest}, fmt=form))
            for _ in range(2):
                self.prefs("import", "list", "--key", f"token{number}", "--remove")
                self.assertEqual(
                    repr(sorted(plistlib.loads(read("list"), fmt=form).items())), repr(sorted(rest.items()))
                )
            self.assertEqual(self.prefs("get", f"token{number}"), b"abc\n")
            self.prefs("import", "list")
        self.assertEqual(
            self.prefs("get", "on") + self.prefs("get", "n") + self.prefs("get", "deep"), b'true\n1\n[{"a":false}]\n'
        )
        self.assertEqual(self.run_atrest("prefs", "import", "v", "list", "--key", "typo", *KEY).returncode, 1)
        for deep in (b"<plist>" + b"<array>" * 200_000, b"(" * 200_000, b"{a=" * 200_000):
            self.fails(4, "nested more deeply", "prefs", "import", "v", write("deep", deep), *KEY)

    def test_databases(self):
        self.fails(1, "no database", "db", "sql", "notes", "--vault", "v", *KEY, COUNT)
        self.sql(fill(9), "--create")
        plain("plain.db", fill(5))
        self.ok("db", "encrypt", "plain.db", "--vault", "v", *KEY, "-o", "old")
        self.ok("db", "check", "old", "--vault", "v", *KEY)
        self.ok("db", "decrypt", "old", "--vault", "v", *KEY, "-o", "back.db")
        self.assertEqual((self.sql(COUNT), plain("back.db", COUNT)), (b"9\n", [(5,)]))
        self.fails(2, "vault rotate", "db", "rekey", "old", "--vault", "v", *KEY)

    def test_recovery_with_stock_tools(self):
        self.vault("put", "mine", stdin=noise(200_000))
        write(
            "sent",
            real_tink.encrypt(write("k.json", real_tink.new_keyset("AES128_GCM_HKDF_4KB")[0]), noise(9000), b"c"),
        )
        self.vault("adopt", "theirs", "sent", "--keyset", "k.json", "--context", "c")
        self.sql(fill(9), "--create")
        self.vault("rotate")
        self.prefs("set", "token", "abc")

        keyring = peer(AGE, "-d", "-i", "recovery.txt", "v/keyring.age")
        lines = peer(sys.executable, ROOT / "Recovery/read_vault.py", "v", "out", stdin=keyring).decode().splitlines()
        files = {json.loads(line[33:]): read(f"out/files/{line[:32]}") for line in lines}
        self.assertEqual(files, {"mine": noise(200_000), "theirs": noise(9000)})
        self.assertEqual(plain("out/databases/notes.db", COUNT), [(9,)])
        self.assertEqual(plistlib.loads(plain("out/store.db", "SELECT value FROM preference")[0][0]), ["abc"])


class CrowdTest(VaultCase):
    ROUNDS = 8

    def job(self, kind, name):
        return {
            "put": ("vault", "put", "v", name, "content"),
            "replace": ("vault", "put", "v", "shared", "content"),
            "set": ("prefs", "set", "v", name, "x"),
            "sql": ("db", "sql", "notes", "--vault", "v", f"INSERT INTO t(body) VALUES ('{name}')"),
            "rotate": ("vault", "rotate", "v"),
            "backup": ("vault", "backup", "v", f"backup-{name}"),
        }[kind] + KEY

    def crowd(self, kills):
        write("content", noise(300_000))
        self.sql(f"PRAGMA journal_mode = WAL; {fill(200)}", "--create")

        def work(kind):
            generator, done = random.Random(kind), []
            for number in range(self.ROUNDS):
                with subprocess.Popen([ATREST, *self.job(kind, f"{kind}{number}")]) as process:
                    if kills:
                        # From 5 to 320 ms, so that kills land inside quick and slow commands alike.
                        time.sleep(0.005 * 64 ** generator.random())
                        process.kill()
                self.assertIn(process.returncode, (0, -9))
                done += [f"{kind}{number}"] * (process.returncode == 0)
            return done

        kinds = ("put", "replace", "set", "sql", "rotate", "backup")
        with ThreadPoolExecutor(len(kinds)) as pool:
            done = dict(zip(kinds, pool.map(work, kinds), strict=True))
        self.assertLessEqual(set(done["put"]), {file["name"] for file in json.loads(self.vault("ls", "--json"))})
        self.assertLessEqual(set(done["set"]), set(json.loads(self.prefs("ls", "--json"))))
        self.assertLessEqual(set(done["sql"]), set(self.sql("SELECT body FROM t").decode().split()))
        for folder in ("v", *Path().glob("backup-*")):
            self.ok("vault", "verify", folder, *KEY)
        return done

    def test_processes_wait_for_each_other(self):
        self.assertEqual({len(names) for names in self.crowd(kills=False).values()}, {self.ROUNDS})

    def test_kills_lose_nothing_that_was_acknowledged(self):
        self.assertLess(sum(map(len, self.crowd(kills=True).values())), 6 * self.ROUNDS)
