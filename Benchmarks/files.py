"""Files beside cp, age, Tink and openssl enc."""

import filecmp
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import (
    ATREST,
    DISK,
    GIB,
    LIBRARY,
    MIB,
    RAM_DISK,
    ROOT,
    Command,
    Samples,
    Targets,
    interleave,
    output_of,
    peak_mib,
    ratio,
    table,
    timed,
    warm_memory,
)

AGE: str = str(ROOT / ".tools/age/bin/age")
OURS: tuple[str, str] = ("atrest age", "atrest Tink")
VERBS: tuple[str, str] = ("encrypt", "decrypt")


class FileBench:
    def __init__(self, keys: Path, targets: Targets) -> None:
        self.identity: Path = keys / "key.txt"
        self.keyset: Path = keys / "keyset.json"
        self.targets: Targets = targets
        subprocess.run([ATREST, "keygen", "-o", self.identity], check=True, stderr=subprocess.DEVNULL)
        subprocess.run([ATREST, "keygen", "--type", "tink", "-o", self.keyset], check=True)

    def command(self, tool: str, verb: str, source: Path | None, target: Path | None) -> Command:
        """None is standard input or output."""
        rest = [*(["-o", str(target)] if target else []), *([str(source)] if source else [])]
        paths: list[str | Path] = [source or "/dev/stdin", target or "/dev/stdout"]
        cipher = ["-aes-256-cbc", "-K", "11" * 32, "-iv", "22" * 16, *(["-d"] if verb == "decrypt" else [])]
        commands: dict[str, Command] = {
            "cp": ["cp", "--reflink=never", *paths] if source else ["cat"],
            "atrest age": [ATREST, verb, "-i", self.identity, *rest],
            "atrest Tink": [ATREST, verb, "--keyset", self.keyset, *rest],
            "age": [AGE, f"--{verb}", "-i", self.identity, *rest],
            "Tink (Python)": [sys.executable, Path(__file__).with_name("tink_file.py"), verb, self.keyset, *paths],
            "openssl enc (CBC)": ["openssl", "enc", *cipher, "-in", paths[0], "-out", paths[1]],
        }
        return commands[tool]

    def compare(self, place: Path, size: int, rounds: int, how: str) -> dict[str, Samples]:
        """Times every tool in both directions. `how` is files, synced or pipes."""
        tools = ["cp", *OURS, "age", "Tink (Python)", "openssl enc (CBC)"]
        with tempfile.TemporaryDirectory(dir=place) as name:
            plain, out = Path(name, "plain"), Path(name, "out")
            write_random(plain, size)
            sealed = {tool: Path(name, f"sealed{index}") for index, tool in enumerate(tools)}
            for tool in tools:
                timed(self.command(tool, "encrypt", plain, sealed[tool]))
                timed(self.command(tool, "decrypt", sealed[tool], out))
                if not filecmp.cmp(plain, out, shallow=False):
                    sys.exit(f"{tool} did not give the plaintext back")
                out.unlink()
            os.sync()

            def run(tool: str, verb: str) -> float:
                source = plain if verb == "encrypt" else sealed[tool]
                if how == "pipes":
                    middle = shlex.join(map(str, self.command(tool, verb, None, None)))
                    return timed(["bash", "-o", "pipefail", "-c", f'cat "$0" | {middle} | cat', source])
                warm_memory(size)
                # atrest syncs by itself.
                sync: list[Command] = [["sync", out, name]] if how == "synced" and tool not in OURS else []
                seconds = timed(self.command(tool, verb, source, out), *sync)
                out.unlink()
                os.sync()
                return seconds

            return {verb: interleave({tool: partial(run, tool, verb) for tool in tools}, rounds) for verb in VERBS}

    def ram(self) -> None:
        results = self.compare(RAM_DISK, GIB, 7, "files")
        report("1 GiB on a RAM disk", results)
        for verb, samples in results.items():
            for tool in OURS:
                self.targets.at_most(f"{tool}, {verb}: time against cp", ratio(samples, tool, "cp"), 1.2)
                self.targets.at_least(f"{tool}, {verb}: speed against age", ratio(samples, "age", tool), 1.5)

    def disk(self) -> None:
        report("1 GiB on a disk, every tool's output synced", self.compare(DISK, GIB, 5, "synced"))

    def pipes(self) -> None:
        report("1 GiB from a pipe to a pipe (cat stands for cp)", self.compare(RAM_DISK, GIB, 3, "pipes"))

    def small(self) -> None:
        for label, size in (("1 KiB", 1024), ("600 KB", 600_000), ("13 MB", 13_000_000)):
            report(f"{label} on a RAM disk, the whole process", self.compare(RAM_DISK, size, 21, "files"))

    def memory(self) -> None:
        rows = []
        for tool in OURS:
            for size in (1, 10):
                with tempfile.TemporaryDirectory(dir=DISK) as name:
                    plain, sealed = sparse(Path(name, "plain"), size * GIB), Path(name, "sealed")
                    peaks = [
                        peak_mib(self.command(tool, "encrypt", plain, sealed)),
                        peak_mib(self.command(tool, "decrypt", sealed, plain)),
                    ]
                rows.append([tool, f"{size} GiB", *(f"{peak:.1f}" for peak in peaks)])
                self.targets.at_most(f"{tool}, {size} GiB: resident MiB", max(peaks), 32)
        table("Peak resident memory of the command, MiB", ["Tool", "File", *VERBS], rows)

    def ranges(self) -> None:
        rows = []
        for tool, kind, key in ((OURS[0], "age", self.identity), (OURS[1], "tink", self.keyset)):
            with tempfile.TemporaryDirectory(dir=RAM_DISK) as name:
                files = {label: Path(name, label) for label in ("4 MiB", "4 GiB")}
                for path, size in zip(files.values(), (4 * MIB, 4 * GIB), strict=True):
                    timed(self.command(tool, "encrypt", sparse(Path(name, "plain"), size), path))
                ways: dict[str, Callable[[Path], float]] = {
                    "the command": partial(self.range_by_command, tool),
                    "a new reader": partial(range_in_process, kind, key, 0),
                    "an open reader": partial(range_in_process, kind, key, 1),
                }
                for way, measure in ways.items():
                    samples = interleave({label: partial(measure, path) for label, path in files.items()}, 7)
                    times = [f"{min(values) * 1e6:.0f} µs" for values in samples.values()]
                    rows.append([tool, way, *times])
                    growth = ratio(samples, "4 GiB", "4 MiB")
                    self.targets.at_most(f"{tool}, {way}: a range of 4 GiB against 4 MiB", growth, 1.5)
        table("A 64 KiB range", ["Tool", "Through", "4 MiB file", "4 GiB file"], rows)

    def range_by_command(self, tool: str, path: Path) -> float:
        span = ["--offset", str(path.stat().st_size * 3 // 4), "--length", "65536"]
        return timed(*[[*self.command(tool, "decrypt", path, None), *span]] * 10) / 10


def range_in_process(kind: str, key: Path, line: int, path: Path) -> float:
    return float(output_of([LIBRARY, "ranges", kind, key, path]).split()[line])


def write_random(path: Path, size: int) -> None:
    with path.open("wb") as file:
        for done in range(0, size, 16 * MIB):
            file.write(os.urandom(min(16 * MIB, size - done)))


def sparse(path: Path, size: int) -> Path:
    with path.open("wb") as file:
        file.truncate(size)
    return path


def report(title: str, results: dict[str, Samples]) -> None:
    def cells(samples: Samples, tool: str) -> list[str]:
        return [f"{min(samples[tool]) * 1000:.1f}", f"{ratio(samples, tool, 'cp'):.2f}"]

    rows = [[tool, *cells(results["encrypt"], tool), *cells(results["decrypt"], tool)] for tool in results["encrypt"]]
    table(title, ["Tool", "Encrypt, ms", "Against cp", "Decrypt, ms", "Against cp"], rows)
