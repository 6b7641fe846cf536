"""Databases beside plain SQLite, SQLCipher and SQLite3 Multiple Ciphers."""

import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest import mock

import apsw
import sqlcipher3
from measure import (
    ATREST,
    DISK,
    LIBRARY,
    MIB,
    RAM_DISK,
    ROOT,
    Command,
    Targets,
    bare_cipher,
    interleave,
    output_of,
    peak_mib,
    ratio,
    table,
    warm_memory,
)

ROWS: int = 1_000_000
KEY: str = "11" * 32
TABLE: str = "CREATE TABLE t(id INTEGER PRIMARY KEY, body TEXT)"
SCATTERED: str = f"1 + i * i * 48271 % 2147483647 % {ROWS}"


def counting(limit: int) -> str:
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {limit})"


def insert(rows: int) -> str:
    return f"{counting(rows)} INSERT INTO t SELECT i, printf('%0200d', i) FROM n"


# Every loop is inside SQL, so that no language binding is measured. Each entry is: set-up, timed work, its last answer.
WORK: dict[str, tuple[str, str, int]] = {
    "Insert and checkpoint": (
        f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -2000; {TABLE}",
        f"{insert(ROWS)}; PRAGMA wal_checkpoint(TRUNCATE); SELECT max(id) FROM t",
        ROWS,
    ),
    "Cold scan": ("PRAGMA cache_size = -2000", "SELECT sum(length(body)) FROM t", 200 * ROWS),
    "Point reads, 50-page cache": (
        "PRAGMA cache_size = 50",
        f"{counting(200_000)} SELECT sum((SELECT length(body) FROM t WHERE id = {SCATTERED})) FROM n",
        200 * 200_000,
    ),
}
# For each: the most time against plain, and the least speed against SQLCipher.
LIMITS: dict[str, tuple[float, float]] = dict(zip(WORK, [(1.3, 0.9), (1.4, 1.9), (1.8, 3)], strict=True))
NEW_OPENSSL_LIMITS: dict[str, float] = dict(zip(WORK, [1.1, 1.15, 1.4], strict=True))
POINT_READS: str = list(WORK)[-1]

PLAIN, NATIVE, SQLCIPHER = "System SQLite, plain", "AtRest, native", "SQLCipher 4"
OURS: dict[str, str] = {PLAIN: "plain", NATIVE: "native", "AtRest, SQLCipher's format": "sqlcipher"}
PEERS: dict[str, list[str]] = {
    SQLCIPHER: [f"PRAGMA key = \"x'{KEY}'\""],
    "SQLCipher's SQLite, plain": [],
    "Multiple Ciphers, AEGIS": ["PRAGMA cipher = 'aegis'", f"PRAGMA key = 'raw:{KEY}'"],
    "Multiple Ciphers' SQLite, plain": [],
}


def run_ours(engine: str, path: Path, setup: str, sql: str) -> list[float]:
    """The seconds, the last answer, and how many pages were read."""
    return [float(word) for word in output_of([LIBRARY, "database", OURS[engine], path, f"{setup}\n{sql}"]).split()]


def run(engine: str, path: Path, work: str) -> float:
    """Each run has a new connection, so SQLite's cache is cold. The system's is warm."""
    setup, sql, expected = WORK[work]
    setup += "; SELECT count(*) FROM sqlite_master"
    if "CREATE" in setup:
        path.unlink(missing_ok=True)
        warm_memory(450 * MIB)
    if engine in OURS:
        seconds, answer, _ = run_ours(engine, path, setup, sql)
    else:
        opener = partial(sqlcipher3.connect, isolation_level=None) if "SQLCipher" in engine else apsw.Connection
        with closing(opener(str(path))) as database:
            for statement in PEERS[engine] + setup.split("; "):
                database.execute(statement).fetchall()
            start = time.perf_counter()
            results = [database.execute(statement).fetchall() for statement in sql.split("; ")]
            seconds, answer = time.perf_counter() - start, float(str(results[-1][0][0]))
    if answer != expected:
        sys.exit(f"{engine} answered {answer} to: {work}")
    return seconds


class DatabaseBench:
    def __init__(self, keys: Path, targets: Targets) -> None:
        self.key: Path = keys / "db.key"
        self.key.write_text(KEY)
        self.targets: Targets = targets

    def speed(self) -> None:
        engines = [*OURS, *PEERS]
        with tempfile.TemporaryDirectory(dir=RAM_DISK) as folder:
            paths = {engine: Path(folder, f"{index}.db") for index, engine in enumerate(engines)}
            results = {
                work: interleave({engine: partial(run, engine, paths[engine], work) for engine in engines}, 9)
                for work in WORK
            }
            self.overhead(paths)
        rows = [
            [engine, *(f"{min(s[engine]) * 1000:.0f} ms, {ratio(s, engine, PLAIN):.2f}" for s in results.values())]
            for engine in engines
        ]
        table("A million rows of 200 bytes: time, and against the system's plain SQLite", ["Engine", *WORK], rows)
        for work, (most, least) in LIMITS.items():
            self.targets.at_most(f"{work}: time against plain", ratio(results[work], NATIVE, PLAIN), most)
            self.targets.at_least(f"{work}: speed against SQLCipher", ratio(results[work], SQLCIPHER, NATIVE), least)

    def overhead(self, paths: dict[str, Path]) -> None:
        """What point reads take on top of plain SQLite's work, and of the cipher for the pages that they miss."""
        contenders = {engine: partial(run, engine, paths[engine], POINT_READS) for engine in (NATIVE, PLAIN)}
        samples = interleave({**contenders, "cipher": partial(bare_cipher, 4096)}, 5)
        misses = run_ours(NATIVE, paths[NATIVE], *WORK[POINT_READS][:2])[2]
        times = [min(samples[NATIVE]), min(samples[PLAIN]), min(samples["cipher"]) * misses]
        table("Point reads", [NATIVE, PLAIN, "The bare cipher"], [[f"{time * 1000:.0f} ms" for time in times]])
        added = 100 * (times[0] / (times[1] + times[2]) - 1)
        self.targets.at_most("Point reads: percent on top of plain and cipher", added, 10)

    def speed_on_new_openssl(self) -> None:
        preload = {"LD_PRELOAD": str(ROOT / ".tools/openssl/lib/libcrypto.so.3")}
        rows = []
        with tempfile.TemporaryDirectory(dir=RAM_DISK) as folder, mock.patch.dict(os.environ, preload):
            for work, most in NEW_OPENSSL_LIMITS.items():
                contenders = {
                    engine: partial(run, engine, Path(folder, OURS[engine]), work) for engine in (NATIVE, PLAIN)
                }
                samples = interleave(contenders, 7)
                rows.append([work, *(f"{min(times) * 1000:.0f} ms" for times in samples.values())])
                self.targets.at_most(
                    f"{work}, on a new OpenSSL: time against plain", ratio(samples, NATIVE, PLAIN), most
                )
            table("; ".join(output_of([ATREST, "--version"]).splitlines()), ["Work", NATIVE, PLAIN], rows)

    def routing(self) -> None:
        with tempfile.TemporaryDirectory(dir=RAM_DISK) as folder:
            lines = [line.split(":") for line in output_of([LIBRARY, "routing", folder]).splitlines()]
        results = {work: [float(word) for word in words] for work, *words in lines}
        rows = [[work, *(f"{seconds * 1e6:.1f} µs" for seconds in times)] for work, times in results.items()]
        table("A registered folder", ["Work", "Routed", "By URI", "Outside", "SQLite alone"], rows)
        for work, (routed, by_uri, outside, alone) in results.items():
            if work == "Opening":
                self.targets.at_most("Opening a database outside: µs added", (outside - alone) * 1e6, 20)
                continue
            self.targets.at_most(f"{work}, routed: percent on top of by URI", 100 * (routed / by_uri - 1), 3)
            self.targets.at_most(f"{work}, outside: percent on top of SQLite alone", 100 * (outside / alone - 1), 2)

    def conversion(self) -> None:
        peaks: dict[str, list[float]] = {}
        cells: dict[str, list[str]] = {}
        for rows in (ROWS // 5, 2 * ROWS):
            with tempfile.TemporaryDirectory(dir=DISK) as folder:
                path = Path(folder, "a.db")
                with closing(sqlite3.connect(path)) as database:
                    database.executescript(f"{TABLE}; {insert(rows)}")
                extras: dict[str, Command] = {
                    "encrypt": [],
                    "check": [],
                    "rekey": ["--new-key-file", self.key],
                    "decrypt": ["-o", Path(folder, "b.db")],
                }
                for verb, extra in extras.items():
                    start = time.perf_counter()
                    peak = peak_mib([ATREST, "db", verb, path, "--key-file", self.key, *extra])
                    peaks.setdefault(verb, []).append(peak)
                    cells.setdefault(verb, []).append(f"{peak:.1f} MiB, {time.perf_counter() - start:.2f} s")
        header = ["Command", "200,000 rows (43 MB)", "2,000,000 rows (430 MB)"]
        table("Conversion and checking on a disk", header, [[f"db {verb}", *row] for verb, row in cells.items()])
        for verb, (small, large) in peaks.items():
            self.targets.at_most(f"db {verb}: memory at ten times the size", large / small, 1.1)
