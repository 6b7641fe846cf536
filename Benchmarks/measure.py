"""What the benchmarks share: interleaved timing, peak memory, tables and targets."""

import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

ROOT: Path = Path(__file__).resolve().parent.parent
ATREST: str = str(ROOT / ".build/release/atrest")
LIBRARY: str = str(ROOT / ".build/release/AtRestBenchmarks")
RAM_DISK: Path = Path(os.environ.get("BENCH_RAM_DISK", "/dev/shm"))
DISK: Path = Path(os.environ.get("BENCH_DISK", ROOT / ".build"))
MIB: int = 1 << 20
GIB: int = 1 << 30

Command = Sequence[str | Path]
Samples = dict[str, list[float]]


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(*commands: Command) -> float:
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_mib(command: Command, status: int = 0) -> float:
    # GNU time is small, whereas a child of this interpreter would start out with its memory.
    result = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True)
    if result.returncode != status:
        raise subprocess.CalledProcessError(result.returncode, command)
    return int(result.stderr.split()[-1]) / 1024


def count_flushes(command: Command) -> int:
    watching = ["strace", "--follow-forks", "--seccomp-bpf", "--quiet=all", "--trace=fsync,fdatasync,syncfs,sync"]
    calls = subprocess.run([*watching, *command], check=True, capture_output=True, text=True).stderr
    return len(re.findall(r"sync(fs)?\(", calls))


def bare_cipher(size: int) -> float:
    """The seconds that AES-GCM takes to open so many bytes."""
    return float(output_of([LIBRARY, "cipher", str(size)]))


def warm_memory(size: int) -> None:
    """A virtual machine hands free memory back to its host, and whoever touches it next pays several times the
    cost of a copy. So touch as much as the output needs just before each run."""
    with tempfile.TemporaryFile(dir=RAM_DISK) as filler:
        for _ in range(0, size + size // 4, MIB):
            filler.write(bytes(MIB))


def interleave(contenders: Mapping[str, Callable[[], float]], rounds: int) -> Samples:
    """Runs each contender once a round, in rotating order, after one round that warms up."""
    names = list(contenders)
    samples: Samples = {name: [] for name in names}
    for number in range(rounds + 1):
        start = number % len(names)
        for name in names[start:] + names[:start]:
            samples[name].append(contenders[name]())
    return {name: values[1:] for name, values in samples.items()}


def ratio(samples: Samples, name: str, peer: str) -> float:
    """Compares best times. A shared machine only ever adds time, and adds most to whichever tool it hits."""
    return min(samples[name]) / min(samples[peer])


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |", flush=True)


def describe_machine() -> None:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.machine())
    print(f"{model}, {os.cpu_count()} cores;", "; ".join(output_of([ATREST, "--version"]).splitlines()))


class Targets:
    def __init__(self) -> None:
        self.rows: list[tuple[str, str, str, str]] = []

    def at_most(self, what: str, value: float, limit: float) -> None:
        self.rows.append((what, f"at most {limit:g}", f"{value:.2f}", "met" if value <= limit else "MISSED"))

    def at_least(self, what: str, value: float, limit: float) -> None:
        self.rows.append((what, f"at least {limit:g}", f"{value:.2f}", "met" if value >= limit else "MISSED"))

    def conclude(self) -> int:
        table("Targets", ["Figure", "Target", "Measured", "Result"], self.rows)
        return int(any(row[-1] != "met" for row in self.rows))
