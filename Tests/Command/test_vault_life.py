"""The cache and the inbox from the command line, and a vault that several processes use, lose or are killed in."""

import json
import os
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import APP, ATREST, fill, noise, read, write
from test_vault import KEY, VaultCase


class LifeCase(VaultCase):
    def names(self):
        return [file["name"] for file in json.loads(self.vault("ls", "--json"))]

    def recipient(self):
        return ("-r", self.vault("recipient").decode().strip())

    def app(self, mode="vault"):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([APP, mode, "v", "key.txt"], bufsize=0, **pipes)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def ask(self, app, line):
        app.stdin.write(f"{line}\n".encode())
        return app.stdout.readline().decode().strip()


class LifeTest(LifeCase):
    def test_eviction_follows_the_reads_of_other_processes(self):
        self.vault("put", "kept", stdin=noise(5000))
        for name in "abc":
            self.vault("put", name, "--cache", stdin=noise(100))
        self.vault("get", "a")
        store = read("v/store.db")
        self.vault("get", "a")
        self.assertEqual(read("v/store.db"), store)
        self.vault("evict", "--max-bytes", "200")
        self.assertEqual(self.names(), ["a", "c", "kept"])
        self.assertIn(b"  a  (cache)", self.vault("ls"))
        self.fails(2, "--max-bytes", "vault", "evict", "v", *KEY)
        self.fails(2, "digits", "vault", "evict", "v", "--max-bytes", "1G", *KEY)

        shutil.rmtree("v/cache")
        self.assertEqual(self.vault("verify"), b"ok\n")
        self.assertEqual(self.run_atrest("vault", "get", "v", "a", *KEY).returncode, 1)
        self.assertEqual(self.names(), ["kept"])

    def test_dropping_and_draining(self):
        recipient = self.recipient()
        self.vault("put", "a.txt", stdin=b"mine")
        self.ok("vault", "drop", "v", "bad", *recipient, stdin=noise(1000))
        write(next(Path("v/inbox").glob("*.data")), noise(1056))
        self.ok("vault", "drop", "v", "a.txt", write("in", "theirs"), *recipient)
        self.vault("rotate")
        result = self.run_atrest("vault", "drain", "v", *KEY)
        self.assertEqual((result.returncode, result.stdout), (4, b"a (2).txt\n"))
        self.assertIn(b'atrest: error: inbox item "bad"', result.stderr)
        self.assertEqual((self.vault("get", "a.txt"), self.vault("get", "a (2).txt")), (b"mine", b"theirs"))
        self.assertEqual([file.get("unauthenticated") for file in json.loads(self.vault("ls", "--json"))], [True, None])
        self.assertEqual(self.vault("drain"), b"")
        self.fails(2, "-r", "vault", "drop", "v", "x")
        self.fails(2, "recipient", "vault", "drop", "v", "x", "-r", "age1nonsense")
        self.fails(5, "no vault", "vault", "drop", "nowhere", "x", *recipient)

    def test_verify_names_a_leftover_beside_a_damaged_manifest(self):
        write("v/stray.txt", "")
        write("v/vault.json", "{")
        result = self.run_atrest("vault", "verify", "v", *KEY)
        self.assertIn(b"leftover: stray.txt", result.stdout)

    def test_a_vault_is_made_in_a_working_directory_whose_name_is_not_text(self):
        os.mkdir(b"d\xff")
        before = set(os.listdir(b"."))
        self.ok("vault", "init", "inner", "-i", "../key.txt", cwd=b"d\xff")
        self.assertEqual(os.listdir(b"d\xff"), [b"inner"])
        self.assertEqual(set(os.listdir(b".")), before)

    def test_verify_names_a_claim_that_is_in_the_clear(self):
        self.assertEqual(self.ask(self.app(), "claim " + write("download", "text")), "ok")
        self.assertRegex(self.vault("verify"), rb"\Ain the clear: inbox/.+claimed download.+\nok\n\Z")
        self.assertEqual(self.vault("drain") + self.vault("verify"), b"download\nok\n")

    def test_other_processes_stop_after_a_destruction_and_create_nothing(self):
        uses = ["read f", "list", "range", "get", "query", "set", "write", "drain", "database", "rotate"]
        for mode, is_replaced in (("DELETE", False), ("WAL", False), ("WAL", True)):
            self.vault("put", "f", stdin=b"x")
            self.sql(f"PRAGMA journal_mode = {mode}; {fill(3)}", "--create")
            app = self.app()
            self.assertEqual({self.ask(app, use) for use in uses + uses[:5]}, {"ok"})
            self.ok("vault", "destroy", "v", "--yes")
            if is_replaced:
                self.ok("vault", "init", "v", *KEY)
            before = sorted(Path().rglob("*"))
            for use in uses + ["drop"] * (not is_replaced):
                self.assertEqual(self.ask(app, use), "notFound", (mode, use))
            self.assertEqual(sorted(Path().rglob("*")), before)
            if not is_replaced:
                self.ok("vault", "init", "v", *KEY)

    def test_a_lent_copy_is_swept_once_its_process_is_dead(self):
        self.vault("put", "f", stdin=b"text")
        app = self.app()
        path = self.ask(app, "lend")
        self.assertIn(b"in the clear", self.vault("verify"))
        self.assertEqual(read(path), b"text")
        app.kill()
        app.wait()
        self.assertEqual((self.vault("verify"), os.path.exists(path)), (b"ok\n", False))

    def test_a_light_open_starts_no_thread(self):
        threads = {}
        for mode in ("light", "vault"):
            app = self.app(mode)
            self.ask(app, "get")
            before = len(os.listdir(f"/proc/{app.pid}/task"))
            self.assertEqual({self.ask(app, use) for use in ("write", "read large", "many", "drop", "drain")}, {"ok"})
            threads[mode] = len(os.listdir(f"/proc/{app.pid}/task")) - before
        self.assertEqual(threads["light"], 0)
        self.assertGreaterEqual(threads["vault"], min(len(os.sched_getaffinity(0)) - 1, 1))


class KillTest(LifeCase):
    ROUNDS = 15

    def test_kills_lose_nothing_that_was_acknowledged_and_double_nothing(self):
        content, recipient = noise(3_000_000), self.recipient()
        self.vault("put", "kept", write("content", content))

        def work(kind):
            generator, done = random.Random(kind), []
            for number in range(self.ROUNDS):
                name = f"{kind}{number}"
                if kind == "claim":
                    app = self.app()
                    self.ask(app, "get")
                    app.stdin.write(f"claim {write(name, content)}\n".encode())
                    time.sleep(0.0002 * 100 ** generator.random())
                    app.kill()
                    app.communicate()
                    done += [name] * (not os.path.exists(name))
                    continue
                if kind == "evict":
                    self.vault("put", name, "--cache", "content")
                rest = {"drop": (name, "content", *recipient), "evict": ("--max-bytes", "4000000", *KEY)}.get(kind, KEY)
                command = [ATREST, "vault", kind.strip("2"), "v", *rest]
                with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                    time.sleep(0.005 * 64 ** generator.random())
                    process.kill()
                self.assertIn(process.returncode, (0, -9))
                done += [name] * (process.returncode == 0 and kind == "drop")
            return done

        kinds = ("drop", "claim", "drain", "drain2", "evict")
        with ThreadPoolExecutor(len(kinds)) as pool:
            done = {name for names in pool.map(work, kinds) for name in names}
        self.vault("drain")
        self.vault("evict", "--max-bytes", "0")
        names = self.names()
        self.assertLess(done | {"kept"}, {*names, ""})
        self.assertEqual([name for name in names if "(" in name or "evict" in name], [])
        self.assertTrue(done and all(self.vault("get", name) == content for name in names))
        self.assertNotRegex(self.vault("verify"), rb"in the clear|leftover: (files|cache)")
