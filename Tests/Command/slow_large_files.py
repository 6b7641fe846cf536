"""Whole files past 2^32 bytes, through the real peers."""

import hashlib
import subprocess
import sys

from harness import AGE, ATREST, ROOT, Case, noise

BLOCK = noise(1_000_003)
BLOCKS = 4400
TINK = (sys.executable, str(ROOT / "Benchmarks/tink_file.py"))


class LargeFileTest(Case):
    def exchange(self, key, their_encrypt, their_decrypt):
        expected = hashlib.sha256()
        for _ in range(BLOCKS):
            expected.update(BLOCK)
        for encrypt, decrypt in (
            ((ATREST, "encrypt", *key, "-o", "sealed"), their_decrypt),
            (their_encrypt, (ATREST, "decrypt", *key, "sealed")),
        ):
            with subprocess.Popen(encrypt, stdin=subprocess.PIPE) as writer:
                for _ in range(BLOCKS):
                    writer.stdin.write(BLOCK)
            actual = hashlib.sha256()
            with subprocess.Popen(decrypt, stdout=subprocess.PIPE) as reader:
                while piece := reader.stdout.read(1 << 20):
                    actual.update(piece)
            self.assertEqual((writer.returncode, reader.returncode, actual.digest()), (0, 0, expected.digest()))
            for offset in (2**31 - 9, 2**32 - 9):
                got = self.ok("decrypt", *key, "--offset", str(offset), "--length", "99999", "sealed")
                self.assertEqual(got, (BLOCK * 2)[offset % len(BLOCK) :][:99999])

    def test_age(self):
        key = ("-i", "key.txt")
        self.exchange(key, (AGE, "-e", *key, "-o", "sealed"), (AGE, "-d", *key, "sealed"))

    def test_tink(self):
        self.exchange(
            ("--keyset", "keyset.json"),
            (*TINK, "encrypt", "keyset.json", "/dev/stdin", "sealed"),
            (*TINK, "decrypt", "keyset.json", "sealed", "/dev/stdout"),
        )
