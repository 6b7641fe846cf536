"""Small writes on a disk: how many flushes each takes, and how long."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from files import sparse
from measure import (
    DISK,
    GIB,
    LIBRARY,
    RAM_DISK,
    Command,
    Targets,
    count_flushes,
    interleave,
    output_of,
    ratio,
    table,
    timed,
)
from vaults import VaultBench

# By the operation's name: what it is, and the most flushes that it may take.
BUDGETS: dict[str, tuple[str, float]] = {
    "new file": ("A new 30 KB file", 5),
    "replaced file": ("Replacing one", 5),
    "append small": ("An append", 5),
    "cache": ("A cache write", 0.2),
    "preference": ("A preference", 3),
    "eight threads": ("A preference, from eight threads at once", 1.5),
    "commit": ("A database commit", 3),
    "commit in WAL": ("A database commit in WAL mode", 1),
    "creation": ("Creating a vault and a database", 15),
}


class WriteBench:
    def __init__(self, vaults: VaultBench) -> None:
        self.vaults: VaultBench = vaults
        self.targets: Targets = vaults.targets

    @contextmanager
    def new_vault(self, disk: Path) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=disk) as name:
            timed(self.vaults.command("init", Path(name, "vault")))
            yield Path(name, "vault")

    def command(self, vault: Path, operation: str, count: int) -> Command:
        return [LIBRARY, "write", vault, self.vaults.files.identity, operation, str(count)]

    def seconds(self, vault: Path, operation: str, count: int) -> float:
        return float(output_of(self.command(vault, operation, count)))

    def flushes(self) -> None:
        rows = []
        for operation, (name, budget) in BUDGETS.items():
            totals = []
            for count in (0, 200):
                with self.new_vault(DISK) as vault:
                    totals.append(count_flushes(self.command(vault, operation, count)))
            each = (totals[1] - totals[0]) / 200
            rows.append([name, f"{each:.2f}"])
            self.targets.at_most(f"{name}: flushes", each, budget)
        table("Flushes, on average over 200 calls", ["One call", "Flushes"], rows)

    def times(self) -> None:
        operations = [
            "plain",
            "new file",
            "cache",
            "append small",
            "append large",
            "preference",
            "commit",
            "commit in WAL",
        ]
        with self.new_vault(DISK) as vault:
            timed(self.vaults.command("put", vault, "large", sparse(vault.with_name("large"), GIB)), ["sync"])
            samples = interleave({name: partial(self.seconds, vault, name, 30) for name in operations}, 7)
            soon = min(self.seconds(vault, "soon", 200_000) for _ in range(3))
        rows = [
            [name, f"{min(samples[name]) * 1000:.2f} ms", f"{ratio(samples, name, 'plain'):.2f}"] for name in operations
        ]
        table("One small write on a disk", ["Call", "Time", "Against plain"], rows)
        self.targets.at_most("A 30 KB file against a plain one", ratio(samples, "new file", "plain"), 2.5)
        self.targets.at_most("A cache write against a plain file", ratio(samples, "cache", "plain"), 0.5)
        for operation, size in (("append small", "1 KB"), ("append large", "1 GiB")):
            self.targets.at_most(f"An append at {size}, in file writes", ratio(samples, operation, "new file"), 1.5)
        self.targets.at_most("A preference that returns at once: µs", soon * 1e6, 10)

    def grown(self) -> None:
        # On a disk, making the file would take many minutes. The reads are from memory either way.
        with self.new_vault(RAM_DISK) as vault:
            self.seconds(vault, "grow", 99_999)
            timed(self.vaults.command("put", vault, "whole", sparse(vault.with_name("whole"), 10_000_000)))
            contenders = {name: partial(self.seconds, vault, name, 30) for name in ("read grown", "read whole")}
            self.vaults.compare("100,000 appends of 100 bytes", 1.5, dict(contenders), 5)
