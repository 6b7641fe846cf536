"""`atrest legacy` against real openssl, and a whole app's migration under kills."""

import base64
import json
import os
import plistlib
import random
import signal
import subprocess
import time
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from harness import Case, DeviceCase, noise, peer, read, write
from sample_app import IV, KEY, PASSWORD, PNG, PREFERENCES, USERS, SampleApp, aes, dictionary, rncryptor

PASS = ("--passphrase-file", "pass")
CBC = ("--format", "cbc", "--key-file", "aes.key", "--iv", IV.hex())
OPENSSL = ("legacy", "decrypt", "--format", "openssl", *PASS)


def openssl(*options, stdin):
    return peer("openssl", "enc", *options, stdin=stdin)


class LegacyTest(Case):
    def setUp(self):
        super().setUp()
        write("pass", PASSWORD + b"\n")
        write("aes.key", KEY.hex())

    def test_what_openssl_writes(self):
        generator = random.Random(9)
        salts = {"": "", "-nosalt": "--nosalt", "-S 0102030405060708": "--salt 0102030405060708", "-S 01": "--salt 01"}
        for number in range(40):
            plain = noise(generator.choice((number, 16 * number, generator.randrange(3_000_000))))
            bits, digest = (
                generator.choice(("128", "192", "256")),
                generator.choice(("md5", "sha1", "sha256", "sha512")),
            )
            kdf, salt = generator.choice(("", "-pbkdf2", "-iter 77")), generator.choice(list(salts))
            theirs = (
                f"-aes-{bits}-cbc -md {digest} {kdf} {salt} {generator.choice(('', '-a', '-a -A'))} -pass file:pass"
            )
            ours = (*OPENSSL, *f"--bits {bits} --md {digest} {kdf.replace('-', '--')} {salts[salt]}".split())
            write("in", openssl(*theirs.split(), stdin=plain))
            offset, length = generator.randrange(len(plain) + 2), generator.randrange(len(plain) + 2)
            with self.subTest(theirs, size=len(plain)):
                self.assertEqual(self.ok(*ours, "in"), plain)
                self.assertEqual(self.ok(*ours, stdin=read("in")), plain)
                self.assertEqual(
                    self.ok(*ours, f"--offset={offset}", f"--length={length}", "in"), plain[offset : offset + length]
                )

    def test_bare_cbc_goes_both_ways(self):
        generator = random.Random(10)
        for number in range(18):
            size, padded = (16, 24, 32)[number % 3], number % 2 == 0
            plain = noise(generator.randrange(600_000) * (number > 1) // 16 * 16 + number * padded)
            write("aes.key", KEY[:size].hex())
            theirs = (f"-aes-{size * 8}-cbc", "-K", KEY[:size].hex(), "-iv", IV.hex(), *(() if padded else ("-nopad",)))
            ours = (*CBC, *(() if padded else ("--no-padding",)))
            result = self.run_atrest("legacy", "encrypt", *ours, stdin=plain)
            self.assertRegex(result.stderr, b"warning: .*insecure")
            self.assertEqual(openssl("-d", *theirs, stdin=result.stdout), plain)
            offset = generator.randrange(len(plain) + 1)
            stored = write("in", openssl(*theirs, stdin=plain))
            self.assertEqual(self.ok("legacy", "decrypt", *ours, f"--offset={offset}", stored), plain[offset:])

    def test_the_other_formats(self):
        plain = noise(700_000)
        self.assertEqual(
            self.ok("legacy", "decrypt", "--format=rncryptor", *PASS, stdin=base64.encodebytes(rncryptor(plain))), plain
        )
        box = ("--format=sealed-box", "--key-file=aes.key", "--context=row 1")
        sealed = base64.b64decode(self.ok("legacy", "encrypt", *box, "-a", stdin=plain))
        self.assertEqual(AESGCM(KEY).decrypt(sealed[:12], sealed[12:], b"row 1"), plain)
        self.fails(3, "wrong", "legacy", "decrypt", *box[:2], stdin=sealed)
        command = ("legacy", "decrypt", "--format=defaults-dictionary", *PASS)
        write("list", plistlib.dumps({"a": dictionary(b"one"), "b": dictionary(b"two", IV)}))
        self.assertEqual([self.ok(*command, "--entry", entry, "list") for entry in "ab"], [b"one", b"two"])
        self.assertIn('"a", "b"', self.fails(2, "2 encrypted dictionaries", *command, "list"))
        self.fails(1, "no entry", *command, "--entry=c", "list")

    def test_each_failure_names_its_cause(self):
        fixed = ("-aes-256-cbc", "-pbkdf2", "-pass", "file:pass", "-S", "00" * 8)
        stored = b"Salted__" + bytes(8) + openssl(*fixed, stdin=b"text")
        self.assertRegex(self.fails(3, "wrong", *OPENSSL, "-o", "out", stdin=stored), "--md md5.*--pbkdf2")
        self.fails(4, "truncated", *OPENSSL, "--pbkdf2", "-o", "out", write("in", stored[:-1]))
        self.fails(4, "Salted__", *OPENSSL, stdin=stored[16:])
        self.fails(4, "iteration count", *OPENSSL, "--iter", "9" * 30, stdin=stored)
        self.fails(2, "at least 1", *OPENSSL, "--iter=0", stdin=stored)
        self.fails(2, "does not take --iv", *OPENSSL, "--iv=00")
        self.fails(2, "needs --iv", "legacy", "decrypt", *CBC[:4])
        self.fails(2, "an IV has 16 bytes", "legacy", "decrypt", *CBC[:5], "00")
        for options in (("openssl",), ("rncryptor",), ("defaults-dictionary", "--mode=ecb")):
            self.fails(2, "never written", "legacy", "encrypt", *PASS, "--format", *options)

    def test_migrate(self):
        self.ok("vault", "init", "v", "-i", "key.txt")
        photo = PNG + noise(5000)
        command = ("legacy", "migrate", *CBC, "--vault=v", "--name=a", "-i", "key.txt", write("in", aes(photo)))
        self.fails(2, "--remove needs --check", *command, "--remove")
        self.fails(3, "is not JSON", *command, "--check=json", "--remove")
        self.ok(*command)
        self.fails(2, "something else", *command[:-1], "--check=signature", "--remove", write("other", aes(PNG)))
        self.assertTrue(Path("in").exists())
        for _ in range(2):
            self.ok(*command, "--check=signature", "--remove")
            self.assertFalse(Path("in").exists())
        self.fails(5, "typo", *command[:-1], "typo/in")
        os.symlink("other", "link")
        self.fails(2, "regular file", *command[:-1], "--check=signature", "--remove", "link")
        keys = ("--format=rncryptor", "--key-file=aes.key", "--hmac-key-file=aes.key")
        self.fails(
            2, "--remove needs --check", "legacy", "migrate", *keys, "--vault=v", "--name=b", "--remove", "other"
        )
        self.ok(*command[:-1], "-", stdin=aes(photo))
        self.assertEqual(self.ok("vault", "get", "v", "a", "-i", "key.txt"), photo)


class AppTest(DeviceCase):
    ROUNDS = 3

    def test_a_whole_app_killed_at_random(self):
        generator, kills = random.Random(11), 0
        for number in range(self.ROUNDS):
            app = SampleApp(f"app{number}")
            clear = {path for path in app.root.rglob("*") if path.is_file() and b"canary" in path.read_bytes()}
            # A kill in each step in turn, so that the short ones are hit too.
            for step in [*range(1, 8), 7, 7]:
                with subprocess.Popen(app.command, env=app.environment, stdout=subprocess.PIPE) as process:
                    for _ in range(step):
                        self.assertEqual(process.stdout.readline(), b"step\n")
                    time.sleep(generator.uniform(0, 0.3 if step in (1, 7) else 0.03))
                    self.kill(process, app)
                kills += process.returncode < 0
                for path in set(app.root.rglob("*")) - clear:
                    # SQLite and Foundation keep copies of what was in the clear already.
                    if path.is_file() and "Library" not in path.parts:
                        self.assertNotIn(b"canary", path.read_bytes(), path)
            subprocess.run(app.command, env=app.environment, stdout=subprocess.DEVNULL, check=True)
            self.check(app)
        self.assertGreaterEqual(kills, 5 * self.ROUNDS)

    def kill(self, process, app):
        """Foundation on Linux empties the defaults file to rewrite it, and that moment is not ours to survive."""
        process.send_signal(signal.SIGSTOP)
        while process.poll() is None:
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if app.defaults.stat().st_size:
                return process.kill()
            process.send_signal(signal.SIGCONT)
            time.sleep(0.001)
            process.send_signal(signal.SIGSTOP)

    def check(self, app):
        vault = app.root / "vault"
        self.ok("vault", "export", vault, "out" + app.root.name, *app.unlock)
        out = Path("out" + app.root.name)
        self.assertEqual(
            {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*") if path.is_file()}, app.files
        )
        self.assertEqual(
            {name: self.ok("prefs", "get", vault, name, *app.unlock).decode()[:-1] for name in PREFERENCES}, PREFERENCES
        )
        rows = json.loads(self.ok("fields", "list", app.database, "user", "--json", "--vault", vault, *app.unlock))
        self.assertEqual(rows, [{**user, "name_hash": None, "name_order": None} for user in USERS])
        self.ok("vault", "verify", vault, *app.unlock)
        self.assertEqual(len(os.listdir(vault / "files")), len(app.files))
        self.assertEqual([path for path in (app.root / "Documents").rglob("*") if path.is_file()], [])
        self.assertEqual(plistlib.loads(app.defaults.read_bytes()), {"theme": "dark"})
        self.assertEqual(peer("secret-tool", "search", "--all", "service", "sample").count(b"secret = "), 1)
        self.assertNotIn(b"canary", app.database.read_bytes())
