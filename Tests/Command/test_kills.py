"""Processes killed at random moments lose nothing that was acknowledged."""

import os
import random
import select
import shutil
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress

from harness import DatabaseCase, fill, read

SCHEMA = "CREATE TABLE log(name PRIMARY KEY, body); CREATE TABLE total(n); INSERT INTO total VALUES (0)"


def feed(process, prefix, generator):
    """Each commit is acknowledged by printing its name. Small caches make the larger ones spill."""
    with suppress(BrokenPipeError, ValueError):
        process.stdin.write(b"PRAGMA cache_size = 5; PRAGMA wal_autocheckpoint = 40;\n")
        for number in range(100_000):
            size = generator.choice((10, 3000, 60_000))
            process.stdin.write(
                f"""BEGIN IMMEDIATE; INSERT INTO log VALUES ('{prefix}-{number}', randomblob({size}));
                UPDATE log SET body = NULL WHERE rowid = last_insert_rowid() - 5;
                UPDATE total SET n = n + 1; COMMIT; SELECT '{prefix}-{number}';\n""".encode()
            )


class KillTest(DatabaseCase):
    ROUNDS = 12

    def test_two_writers(self):
        generator = random.Random(1)
        kinds = [(mode, form) for mode in ("DELETE", "WAL") for form in ("native", "sqlcipher")]
        acknowledged = {kind: set() for kind in kinds}
        for mode, form in kinds:
            self.sql(mode + form, f"PRAGMA journal_mode = {mode}; {SCHEMA}", *self.KEY, "--create", f"--format={form}")
        for number in range(self.ROUNDS):
            kind = kinds[number % len(kinds)]
            name = "".join(kind)
            writers = [self.start("db", "sql", name, *self.KEY, stdout=subprocess.PIPE) for _ in range(2)]
            feeders = [
                threading.Thread(target=feed, args=(writer, f"{number}.{index}", random.Random(number + index)))
                for index, writer in enumerate(writers)
            ]
            for feeder in feeders:
                feeder.start()
            output = b""
            while b"-" not in output:
                for ready in select.select([writer.stdout for writer in writers], [], [])[0]:
                    self.assertTrue(line := ready.readline())
                    output += line
            for writer in generator.sample(writers, 2):
                time.sleep(generator.random() * 0.06)
                writer.kill()
            for writer, feeder in zip(writers, feeders, strict=True):
                self.assertEqual(writer.wait(), -9)
                feeder.join()
                output += writer.stdout.read()
                writer.__exit__(None, None, None)
            acknowledged[kind] |= {line for line in output.decode().split() if "-" in line}

            names, total = self.sql(name, "SELECT name FROM log; SELECT n FROM total")
            self.assertEqual(acknowledged[kind] - {row[0] for row in names}, set())
            self.assertEqual(total, [[len(names)]])
            self.ok("db", "check", name, *self.KEY)
        self.assertGreaterEqual(sum(map(len, acknowledged.values())), self.ROUNDS)

    def test_encrypting_in_place(self):
        with closing(sqlite3.connect("live")) as database:
            database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; {fill(10_000)}")
            os.mkdir("start")
            for suffix in ("", "-wal"):
                shutil.copy(f"live{suffix}", f"start/a.db{suffix}")
        duration, generator = 60.0, random.Random(2)
        for number in range(self.ROUNDS):
            shutil.rmtree("work", ignore_errors=True)
            shutil.copytree("start", "work")
            began = time.monotonic()
            process = self.start("db", "encrypt", "work/a.db", *self.KEY)
            with suppress(subprocess.TimeoutExpired):
                process.wait(duration * (generator.uniform(0.2, 1) if number else 1))
            process.kill()
            process.__exit__(None, None, None)
            # The first round runs to its end, and shows how long that takes.
            duration = duration if number else time.monotonic() - began
            rerun = self.run_atrest("db", "encrypt", "work/a.db", *self.KEY)
            self.assertTrue(rerun.returncode == 0 or b"already encrypted" in rerun.stderr, rerun.stderr)
            self.assertEqual(os.listdir("work"), ["a.db"])
            self.assertNotIn(b"00000000", read("work/a.db"))
            self.assertEqual(self.sql("work/a.db", "SELECT count(*) FROM t"), [[[10_000]]])
