"""Evicting and deleting free space on a disk that has none left."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from harness import ATREST, noise, write
from small_disk import SmallDiskCase


class FullDiskTest(SmallDiskCase):
    def setUp(self):
        super().setUp()
        self.disk = self.mount("24m")
        self.vault("init")

    def attempt(self, group, verb, *arguments):
        command = [*self.inside, ATREST, group, verb, "disk/v", *arguments, "-i", "key.txt"]
        return subprocess.run(command, capture_output=True, timeout=600)

    def vault(self, verb, *arguments, group="vault"):
        result = self.attempt(group, verb, *arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def put(self, name, size, *options):
        self.vault("put", name, write("content", noise(size)), *options)

    def names(self):
        return [file["name"] for file in json.loads(self.vault("ls", "--json"))]

    def fill(self, with_reserve=True):
        if not with_reserve:
            Path(self.disk, "v/.atrest-reserve").unlink()
        with open(self.disk / "filler", "ab", buffering=0) as filler, suppress(OSError):
            while True:
                filler.write(bytes(4096))
        self.assertEqual(self.free(), 0)

    def free(self):
        status = os.statvfs(self.disk)
        return status.f_bavail * status.f_bsize

    def test_each_deletion_frees_space_again(self):
        for name in "abc":
            self.put(name, 30_000)
        for name in "abc":
            self.fill()
            self.assertEqual(self.attempt("vault", "put", "new", "content").returncode, 5)
            self.vault("rm", name)
            self.assertGreater(self.free(), 0)
        self.assertEqual(self.names(), [])
        self.assertEqual(self.vault("verify"), b"ok\n")

    def test_a_preference_can_be_deleted(self):
        self.vault("set", "token", "abc", group="prefs")
        self.fill()
        self.vault("rm", "token", group="prefs")
        self.assertEqual(self.attempt("prefs", "get", "token").returncode, 1)

    def test_eviction_takes_the_oldest_with_or_without_the_reserve(self):
        for name in "abcd":
            self.put(name, 100, "--cache")
        for budget, with_reserve, left in ((300, True, "bcd"), (200, False, "cd"), (0, False, "")):
            self.fill(with_reserve)
            self.vault("evict", "--max-bytes", str(budget))
            self.assertEqual(self.names(), list(left))
            self.assertEqual(len(list(self.disk.glob("v/cache/[0-9a-f]*"))), len(left))
            Path(self.disk, "v/.atrest-reserve").touch()

    def test_a_deletion_whose_journal_is_larger_than_the_reserve(self):
        os.mkdir("many")
        names = [f"{number:0200}" for number in range(2000)]
        for name in names:
            write(f"many/{name}", "x")
        self.vault("import", "many")
        self.fill()
        self.vault("rm", *names[1:])
        self.assertGreater(self.free(), 7_000_000)
        self.assertEqual(self.names(), names[:1])
        self.assertEqual(self.vault("verify"), b"ok\n")

    def test_without_the_reserve_a_large_file_goes_and_a_small_one_stays_whole(self):
        self.put("small", 100)
        self.put("large", 1_000_000)
        self.fill(with_reserve=False)
        self.assertEqual(self.attempt("vault", "rm", "small").returncode, 5)
        self.assertEqual(self.vault("get", "small"), noise(100))
        self.assertEqual(self.attempt("vault", "rm", "large", "absent").returncode, 1)
        self.assertEqual(self.vault("verify"), b"ok\n")
        self.vault("rm", "large")
        self.vault("rm", "small")
        self.assertEqual(self.vault("verify"), b"ok\n")
