"""Scrolling through thumbnails, an extension's memory, and suspension."""

import os
import subprocess
import tempfile
import threading
from functools import partial
from pathlib import Path

from files import write_random
from measure import DISK, GIB, LIBRARY, RAM_DISK, bare_cipher, interleave, output_of, ratio, table, timed
from vaults import VaultBench, folder


class PhoneBench:
    def __init__(self, vaults: VaultBench) -> None:
        self.vaults: VaultBench = vaults

    def figures(self, operation: str, vault: Path, other: Path) -> list[float]:
        line = output_of([LIBRARY, "phone", operation, vault, self.vaults.files.identity, other])
        return [float(word) for word in line.split()]

    def reading(self) -> None:
        # On a disk, the figure would be of which files the system happens to have cached.
        with tempfile.TemporaryDirectory(dir=RAM_DISK) as name:
            vault, plain = Path(name, "vault"), folder(Path(name, "plain"), 100_000, 30_000)
            timed(self.vaults.command("init", vault), self.vaults.command("import", vault, plain))
            self.figures("prepare", vault, plain)
            own, resident = self.figures("light", vault, plain)
            table(
                "A light open and its first uses",
                ["Own memory", "Resident"],
                [[f"{own:.2f} MiB", f"{resident:.2f} MiB"]],
            )
            self.vaults.targets.at_most("A light open and its first uses: own MiB added", own, 5)

            def median(kind: str) -> float:
                return self.figures(f"{kind} 1 1", vault, plain)[0]

            contenders = {kind: partial(median, kind) for kind in ("vault", "plain")}
            samples = interleave({**contenders, "bare cipher": partial(bare_cipher, 30_000)}, 7)
            table(
                "One of 100,000 files of 30 KB", list(samples), [[f"{min(s) * 1e6:.1f} µs" for s in samples.values()]]
            )
            self.vaults.targets.at_most("Reading a 30 KB file against plain", ratio(samples, "vault", "plain"), 3)
            least = min(samples["plain"]) + min(samples["bare cipher"])
            added = 100 * (min(samples["vault"]) / least - 1)
            self.vaults.targets.at_most("Reading a 30 KB file: percent on top of plain and cipher", added, 25)

    def scrolling(self) -> None:
        # Here the disk matters, since its syncs are what a commit takes long over.
        with tempfile.TemporaryDirectory(dir=DISK) as name:
            vault, plain = Path(name, "vault"), folder(Path(name, "plain"), 100_000, 30_000)
            timed(self.vaults.command("init", vault), self.vaults.command("import", vault, plain))
            source, rows = folder(Path(name, "source"), 1000, prefix="new"), []
            for kind, files in (("plain", plain), ("vault", vault)):
                timed(["find", files, "-type", "f", "-exec", "cat", "{}", "+"], ["sync"])
                rows.append((f"{kind}, idle", self.figures(f"{kind} 8 5", vault, plain)))
                rows.append((f"{kind}, during imports", self.during_imports(kind, vault, plain, source)))
            header = ["Eight threads", "Median", "99th percentile", "Longest"]
            table("Scrolling", header, [[what, *(f"{time * 1e6:.0f} µs" for time in times)] for what, times in rows])

    def during_imports(self, kind: str, vault: Path, plain: Path, source: Path) -> list[float]:
        is_over = threading.Event()

        def keep_importing() -> None:
            while not is_over.is_set():
                subprocess.run(self.vaults.command("import", vault, source), check=True)

        importer = threading.Thread(target=keep_importing)
        importer.start()
        try:
            return self.figures(f"{kind} 8 5", vault, plain)
        finally:
            is_over.set()
            importer.join()

    def suspension(self) -> None:
        with tempfile.TemporaryDirectory(dir=DISK) as name:
            vault, large = Path(name, "vault"), Path(name, "large")
            write_random(large, GIB)
            timed(self.vaults.command("init", vault))
            self.figures("prepare", vault, large)
            os.sync()
            rows = []
            for work in ("import", "statement"):
                runs = [self.figures(f"suspend {work}", vault, large) for _ in range(15)]
                rows.append([work, *(f"{max(times) * 1000:.2f} ms" for times in zip(*runs, strict=True))])
            table("Suspension, the longest of 15", ["During", "suspend() returns", "The work returns"], rows)
