"""The audit of a generated container beside grep."""

import json
import os
import plistlib
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

from measure import ATREST, DISK, GIB, MIB, Command, Targets, interleave, peak_mib, ratio, table

CANARIES: list[str] = [
    "correct horse 42",
    "Tr0ub4dor&3-canary",
    "4f9a-typed-token-77",
    "canary.user.8812",
    "ZZ-secret-answer",
]
WORDS: str = "sync feed image cache request user session view token key network note upload retry pinned"
Record = dict[str, str | int | float | bool | list[str]]


class AuditBench:
    def __init__(self, targets: Targets) -> None:
        self.targets: Targets = targets
        self.random: random.Random = random.Random(10)

    def run(self) -> None:
        with tempfile.TemporaryDirectory(dir=DISK) as name:
            one, ten, canaries = Path(name, "one"), Path(name, "ten"), Path(name, "canaries")
            canaries.write_text("\n".join(CANARIES) + "\n")
            self.generate(one)
            ten.mkdir()
            for copy in range(10):
                subprocess.run(["cp", "-al", one, ten / str(copy)], check=True)
            audit: Command = [ATREST, "audit", "--json", "--canary-file", canaries]
            report = json.loads(subprocess.run([*audit, one], stdout=subprocess.PIPE).stdout)
            if [finding["rule"] for finding in report["findings"]] != ["canary"] * len(CANARIES) or report["skipped"]:
                sys.exit("the audit did not find exactly the canaries")
            commands: dict[str, Command] = {
                "atrest audit": [*audit, one],
                "grep -rcF": ["grep", "-rcF", "-f", canaries, one],
            }
            samples = interleave({tool: partial(seconds, command) for tool, command in commands.items()}, 7)
            peaks = [peak_mib([*audit, folder], status=1) for folder in (one, ten)]
        table("Auditing 1 GiB", ["Tool", "Time"], [[tool, f"{min(samples[tool]) * 1000:.0f} ms"] for tool in commands])
        self.targets.at_most("Audit: time against grep", ratio(samples, "atrest audit", "grep -rcF"), 2)
        self.targets.at_most("Audit: MiB for 1 GiB", peaks[0], 128)
        self.targets.at_most("Audit: MiB for 10 GiB", peaks[1], 128)

    def generate(self, root: Path) -> None:
        for folder in ("media", "logs", "data"):
            (root / folder).mkdir(parents=True)
        for number in range(GIB * 80 // 100 // (4 * MIB)):
            (root / f"media/{number}.jpg").write_bytes(b"\xff\xd8\xff\xe0" + os.urandom(4 * MIB))
        lines = [self.log_line() for _ in range(50_000)]
        for number in range(46):
            text = "".join(self.random.choices(lines, k=GIB * 18 // 100 * len(lines) // 46 // sum(map(len, lines))))
            (root / f"logs/{number}.log").write_text(text + "".join(CANARIES[number : number + 1]))
        (data, number) = (root / "data", 0)
        while sum(path.stat().st_size for path in data.iterdir()) < GIB * 2 // 100:
            records = [self.record() for _ in range(self.random.randrange(100, 2000))]
            (data / f"{number}.json").write_text(json.dumps(records))
            (data / f"{number}.plist").write_bytes(
                plistlib.dumps(records, fmt=(plistlib.FMT_BINARY, plistlib.FMT_XML)[number % 2])
            )
            with closing(sqlite3.connect(data / f"{number}.sqlite")) as database, database:
                database.execute(f"CREATE TABLE item({', '.join(records[0])})")
                rows = [
                    [str(value) if isinstance(value, list) else value for value in record.values()]
                    for record in records
                ]
                database.executemany(f"INSERT INTO item VALUES ({', '.join('?' * len(records[0]))})", rows)
            number += 1

    def phrase(self, count: int) -> str:
        return " ".join(self.random.choices(WORDS.split(), k=count))

    def identifier(self) -> uuid.UUID:
        return uuid.UUID(int=self.random.getrandbits(128), version=4)

    def log_line(self) -> str:
        number = self.random.randrange
        return (
            f"2026-01-{number(10, 29)}T{number(10, 24)}:{number(10, 60)}:{number(10, 60)}.{number(1000):03}Z "
            f"INFO [net] {self.phrase(4)} url=https://api.example.com/v1/items/{number(10**6)} "
            f"id={self.identifier()} status=200 took={number(900)}ms\n"
        )

    def record(self) -> Record:
        return {
            "id": str(self.identifier()),
            "title": self.phrase(4),
            "body": self.phrase(16),
            "count": self.random.randrange(10**6),
            "modified": 1.7e9 + self.random.random() * 1e7,
            "isPinned": self.random.random() < 0.5,
            "tags": self.phrase(2).split(),
        }


def seconds(command: Command) -> float:
    """With its output read, since grep stops at the first match when that goes to /dev/null."""
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.PIPE)
    return time.perf_counter() - start
