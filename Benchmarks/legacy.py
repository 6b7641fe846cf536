"""Old CBC files beside openssl enc, and their migration."""

import filecmp
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from files import FileBench, write_random
from measure import (
    ATREST,
    DISK,
    GIB,
    LIBRARY,
    RAM_DISK,
    Command,
    interleave,
    output_of,
    peak_mib,
    ratio,
    table,
    timed,
    warm_memory,
)

PEER: str = "openssl enc (CBC)"


class LegacyBench:
    def __init__(self, files: FileBench) -> None:
        self.files: FileBench = files
        self.key: Path = files.identity.with_name("cbc.key")
        self.key.write_text("11" * 32)

    def decrypting(self) -> None:
        with tempfile.TemporaryDirectory(dir=RAM_DISK) as name:
            plain, old, out = Path(name, "plain"), Path(name, "old"), Path(name, "out")
            write_random(plain, GIB)
            timed(self.files.command(PEER, "encrypt", plain, old))
            options: Command = ["--format", "cbc", "--key-file", self.key, "--iv", "22" * 16]
            commands: dict[str, Command] = {
                "atrest": [ATREST, "legacy", "decrypt", *options, "-o", out, old],
                PEER: self.files.command(PEER, "decrypt", old, out),
            }
            peak = peak_mib(commands["atrest"])
            if not filecmp.cmp(plain, out, shallow=False):
                sys.exit("atrest did not give the plaintext back")
            plain.unlink()

            def run(tool: str) -> float:
                out.unlink()
                warm_memory(GIB)
                return timed(commands[tool])

            samples = interleave({tool: partial(run, tool) for tool in commands}, 9)
        table(
            "Decrypting 1 GiB of CBC",
            ["Tool", "Time"],
            [[tool, f"{min(samples[tool]) * 1000:.0f} ms"] for tool in commands],
        )
        self.files.targets.at_least("CBC: speed against openssl enc -d", ratio(samples, PEER, "atrest"), 2)
        self.files.targets.at_most("CBC: MiB to decrypt 1 GiB", peak, 32)

    def migrating(self) -> None:
        rows: list[list[str]] = []
        for count in (1, 10):
            with tempfile.TemporaryDirectory(dir=DISK) as name:
                plain, old, vault = Path(name, "plain"), Path(name, "old"), Path(name, "vault")
                old.mkdir()
                write_random(plain, GIB)
                with plain.open("r+b") as file:
                    file.write(b"%PDF-")
                timed(self.files.command(PEER, "encrypt", plain, old / "0"))
                for number in range(1, count):
                    (old / str(number)).hardlink_to(old / "0")
                output_of([ATREST, "vault", "init", vault, "-i", self.files.identity])
                start = time.perf_counter()
                peak = peak_mib([LIBRARY, "migrate", old, vault, self.files.identity])
                rows.append([str(count), f"{time.perf_counter() - start:.1f} s", f"{peak:.1f}"])
                if any(old.iterdir()):
                    sys.exit("some files were not migrated")
                self.files.targets.at_most(f"CBC: MiB to migrate {count} x 1 GiB", peak, 32)
        table("Migrating files of 1 GiB in one process, on the disk", ["Files", "Time", "MiB"], rows)
