"""A vault inside a large app: bursts, reads beside writers, queues, and jobs over 100,000 files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measure import DISK, LIBRARY, RAM_DISK, Targets, interleave, output_of, peak_mib, table, timed
from vaults import VaultBench, folder

# By the operation's name: what grows, and the larger size.
GROWING: dict[str, tuple[str, int]] = {
    "lookup": ("Pairs of marks in a name that is looked up", 100_000),
    "marks": ("Pairs of marks in a searchable field", 250_000),
    "accents": ("Accented words in a searchable field", 200_000),
    "json": ("Numbers in a JSON preference", 2_000_000),
    "inbox": ("Inbox items of one name", 3000),
    "preferences": ("Preferences, each read ten times", 10_000),
    "eviction": ("Cache files, with none to evict", 100_000),
    "evicting": ("Cache files, with a tenth to evict", 100_000),
    "pages": ("Files, listed in pages of 100", 100_000),
}


class BusyBench:
    def __init__(self, vaults: VaultBench) -> None:
        self.vaults: VaultBench = vaults
        self.targets: Targets = vaults.targets

    @contextmanager
    def new_vault(self, disk: Path = DISK, file_count: int = 0) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=disk) as name:
            vault = Path(name, "vault")
            timed(self.vaults.command("init", vault))
            if file_count:
                timed(self.vaults.command("import", vault, folder(Path(name, "source"), file_count, 200)))
            yield vault

    def figures(self, vault: Path, operation: str, count: int) -> list[float]:
        """With as many descriptors as iOS gives an app."""
        command: list[str | Path] = [LIBRARY, "busy", vault, self.vaults.files.identity, operation, str(count)]
        return [float(word) for word in output_of(["prlimit", "--nofile=256", *command]).split()]

    def bursts(self) -> None:
        with self.new_vault() as vault:
            burst_time, threads = self.figures(vault, "burst", 10_000)
            writers_time, most_open = self.figures(vault, "writers", 600)
            reading, leaving, stopping, queue = self.figures(vault, "queue", 600)
            one, _ = self.figures(vault, "observers", 1)
            many, observer_threads = self.figures(vault, "observers", 200)
        rows = [
            ["10,000 calls at once", f"{burst_time:.1f} s, on {threads:.0f} threads"],
            ["600 writers at once", f"{writers_time:.1f} s, with {most_open:.0f} open"],
            ["600 transactions at one database", f"{queue:.1f} s"],
            ["A file read meanwhile", f"{reading * 1000:.2f} ms"],
            ["Cancelling the last of them", f"{leaving * 1000:.2f} ms"],
            ["Cancelling encrypt(Data) of 1 GiB", f"{stopping * 1000:.2f} ms"],
            ["Processor time of 1 and 200 observers in 5 s", f"{one * 1000:.1f} and {many * 1000:.1f} ms"],
            ["Threads with 200 observers", f"{observer_threads:.0f}"],
        ]
        table("Bursts", ["Work", "Measured"], rows)
        self.targets.at_most("10,000 calls at once: threads of the process", threads, 32)
        self.targets.at_least("Writers open at once, with 256 descriptors", most_open, 200)
        self.targets.at_most("An unrelated read: percent of the queue's time", 100 * reading / queue, 1)
        self.targets.at_most("A cancellation: percent of the queue's time", 100 * max(leaving, stopping) / queue, 1)
        self.targets.at_most("200 idle observers against one: processor time", many / one, 2)

    def reading(self) -> None:
        kinds = ["A preference", "A file", "A listing of 20", "A plain file"]
        rows = []
        with self.new_vault(file_count=10_000) as vault:
            for others, count in (("100 writers", 100), ("a verify and a backup", 0)):
                runs = [self.figures(vault, "reading", count) for _ in range(3)]
                best = [min(times) * 1000 for times in zip(*runs, strict=True)]
                rows.append([others, *(f"{time:.2f} ms" for time in best)])
                for kind, time in zip(kinds[:3], best, strict=False):
                    self.targets.at_most(f"{kind} beside {others}: ms at the 99th percentile", time, 1)
        table("Reads at the 99th percentile", ["Beside", *kinds], rows)

    def backup(self) -> None:
        with self.new_vault(file_count=100_000) as vault:

            def seconds(writers: int) -> float:
                os.sync()
                return self.figures(vault, "backup", writers)[0]

            others = {"nothing": 0, "an autosave": 1, "100 writers": 100}
            samples = interleave({name: partial(seconds, count) for name, count in others.items()}, 2)
        best = {name: min(times) for name, times in samples.items()}
        table("A backup of 100,000 files, beside", list(best), [[f"{time:.1f} s" for time in best.values()]])
        for name in ("an autosave", "100 writers"):
            self.targets.at_most(f"A backup beside {name}, against idle", best[name] / best["nothing"], 2)

    def memory(self) -> None:
        with self.new_vault(RAM_DISK) as vault:
            source = folder(vault.with_name("source"), 100_000, 200, prefix="photos-of-the-summer")
            jobs: dict[str, list[str | Path]] = {
                "import": [source],
                "export": [vault.with_name("export")],
                "verify": [],
                "backup": [vault.with_name("backup")],
                "rotate": [],
                "ls": [],
            }
            peaks = {verb: peak_mib(self.vaults.command(verb, vault, *rest)) for verb, rest in jobs.items()}
            shutil.rmtree(source)
        table("Jobs over 100,000 files", list(peaks), [[f"{peak:.0f} MiB" for peak in peaks.values()]])
        for verb, peak in peaks.items():
            self.targets.at_most(f"vault {verb} of 100,000 files: resident MiB", peak, 64)

    def growth(self) -> None:
        def seconds(operation: str, count: int) -> float:
            with self.new_vault(RAM_DISK) as vault:
                return self.figures(vault, operation, count)[0]

        rows = []
        for operation, (name, size) in GROWING.items():
            samples = interleave({str(count): partial(seconds, operation, count) for count in (size // 10, size)}, 2)
            small, large = (min(times) for times in samples.values())
            rows.append([name, f"{size:,}", f"{small * 1000:.1f} ms", f"{large * 1000:.1f} ms", f"{large / small:.1f}"])
            self.targets.at_most(f"{name}: time for ten times as many", large / small, 15)
        table("Ten times the work", ["Input", "Larger size", "A tenth", "All", "Growth"], rows)
