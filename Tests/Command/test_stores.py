"""A store in a registered folder, under the calls that Core Data is reported to make, in processes of its own."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from harness import AGE, APP, ROOT, Case

UNLOCK = ("-i", "key.txt")


def after(state, line):
    version, count = map(int, state.split())
    verb, _, argument = line.partition(" ")
    if verb == "save":
        count += int(argument)
    return {"migrate": f"{version + 1} {count}", "replace": "0 30", "destroy": "0 0"}.get(verb, f"{version} {count}")


def leaks(folder):
    return [path.name for path in Path(folder).rglob("*") if path.is_file() and b"secret note" in path.read_bytes()]


def tell(root, *lines):
    result = subprocess.run([APP, "stores", root, "key.txt"], input="\n".join(lines), capture_output=True, text=True)
    return result.stdout.splitlines()


class StoreTest(Case):
    ROUNDS = 20

    def setUp(self):
        super().setUp()
        os.makedirs("app/Stores")
        self.ok("vault", "init", "app/vault", *UNLOCK)

    def test_a_life(self):
        self.assertEqual(tell("app", "seed seed", "save 5", "look"), ["ok", "ok", "0 5"])
        self.assertEqual(leaks("app/Stores"), ["Model.sqlite"])
        state = "0 5"
        for line in ("save 300", "migrate", "rotate", "save 1", "destroy", "save 2", "replace seed", "migrate"):
            state = after(state, line)
            self.assertEqual(tell("app", "register", line, "look"), ["ok", "ok", state], line)
            self.assertEqual(leaks("app/Stores"), [])
        self.assertEqual(os.listdir("app/Stores"), ["Model.sqlite"])
        self.assertEqual(tell("app", "decrypt"), ["ok"])
        self.assertEqual(tell("app", "look"), [state])

    def test_kills(self):
        generator = random.Random(1)
        tell("app", "seed seed", "save 50")
        state = "0 50"
        choices = ["save 1", "save 400", "save 400", "migrate", "migrate", "rotate", "replace seed", "destroy"]
        for _ in range(self.ROUNDS):
            lines = ["register", *generator.choices(choices, k=200)]
            with subprocess.Popen(
                [APP, "stores", "app", "key.txt"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            ) as app:
                app.stdin.write("\n".join(lines) + "\n")
                app.stdin.flush()
                answers = [app.stdout.readline().strip() for _ in range(generator.randrange(4))]
                time.sleep(generator.random() * 0.1)
                app.kill()
                answers += app.stdout.read().split()
            self.assertEqual(set(answers) - {"ok"}, set())
            for line in lines[: len(answers)]:
                state = after(state, line)
            registered, found = tell("app", "register", "look")
            self.assertEqual(registered, "ok")
            self.assertIn(found, (state, after(state, lines[len(answers)])))
            self.assertEqual(leaks("app/Stores"), [])
            state = found
        self.ok("vault", "verify", "app/vault", *UNLOCK)

    def test_two_processes_convert_one_store(self):
        tell("app", "save 20000")
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        apps = [subprocess.Popen([APP, "stores", "app", "key.txt"], **options) for _ in range(2)]
        for app in apps:
            app.stdin.write("register\nsave 1\n")
            app.stdin.flush()
        self.assertEqual([app.communicate()[0] for app in apps], ["ok\nok\n"] * 2)
        self.assertEqual(tell("app", "register", "look"), ["ok", "0 20002"])

    def test_a_running_extension_does_not_undo_a_decryption(self):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen([APP, "stores", "app", "key.txt"], **options) as extension:
            extension.stdin.write("register\nsave 5\n")
            self.assertEqual([extension.stdout.readline() for _ in range(2)], ["ok\n"] * 2)
            self.assertEqual(tell("app", "decrypt"), ["ok"])
            self.assertEqual(extension.communicate("look\ndecrypt\nlook\n")[0], "sqlite 23\nok\n0 5\n")
        self.assertEqual(tell("app", "look"), ["0 5"])

    def test_the_default_vfs(self):
        self.assertEqual(tell("app", "default", "register", "default"), ["unix", "ok", "atrest-folders"])
        answers = tell("app", "register", "make-default unix", "save 1", "register")
        self.assertEqual(answers, ["ok", "ok", "sqlite 23", "unsupported"])
        self.assertEqual(os.listdir("app/Stores"), [])
        # One that was there first keeps the files outside.
        self.assertEqual(tell("app", "make-default unix-dotfile", "register", "save 1", "look"), ["ok"] * 3 + ["0 1"])
        self.assertEqual(leaks("app/Stores"), [])

    def test_the_command_after_the_container_has_moved(self):
        tell("app", "register", "save 300")
        os.rename("app", "moved")
        before = Path("moved/Stores/Model.sqlite").read_bytes()
        self.ok("vault", "rotate", "moved/vault", *UNLOCK)
        self.assertNotEqual(Path("moved/Stores/Model.sqlite").read_bytes(), before)
        self.ok("vault", "backup", "moved/vault", "new/vault", *UNLOCK)
        with open("moved/Stores/Model.sqlite", "r+b") as store:
            store.seek(40_000)
            store.write(b"damage")
        for verb in ("verify", "doctor"):
            report = json.loads(self.run_atrest("vault", verb, "moved/vault", "--json", *UNLOCK).stdout)
            self.assertEqual([problem["name"] for problem in report["problems"]], ["Stores/Model.sqlite"])
        shutil.rmtree("moved")
        self.assertEqual(tell("new", "register", "look"), ["ok", "0 300"])

    def test_a_released_backup_is_restored(self):
        released = ROOT / "Tests/Command/released-folder"
        shutil.copytree(released / "vault", "new/vault")
        shutil.copy(released / "identity.txt", "key.txt")
        self.assertEqual(tell("new", "register", "look"), ["ok", "0 30"])

    def test_recovery_without_atrest(self):
        tell("app", "register", "save 300")
        self.ok("vault", "backup", "app/vault", "backup", *UNLOCK)
        for number, (vault, *folders) in enumerate((["app/vault", "app/Stores"], ["backup"])):
            keyring = subprocess.check_output([AGE, "-d", *UNLOCK, f"{vault}/keyring.age"])
            reader = [sys.executable, ROOT / "Recovery/read_vault.py", vault, f"out{number}", *folders]
            subprocess.run(reader, input=keyring, check=True)
            (store,) = Path(f"out{number}").glob("folders/*/Model.sqlite")
            with closing(sqlite3.connect(store)) as database:
                self.assertEqual(database.execute("SELECT count(*) FROM ZNOTE").fetchall(), [(300,)])
