"""What a vault adds to the cost of files, and how it grows."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from files import FileBench, sparse, write_random
from measure import (
    ATREST,
    DISK,
    GIB,
    LIBRARY,
    RAM_DISK,
    ROOT,
    Command,
    Targets,
    interleave,
    output_of,
    peak_mib,
    ratio,
    table,
    timed,
    warm_memory,
)


class VaultBench:
    def __init__(self, files: FileBench, targets: Targets) -> None:
        self.files: FileBench = files
        self.targets: Targets = targets

    def command(self, verb: str, vault: Path, *rest: str | Path) -> Command:
        return [ATREST, "vault", verb, vault, *rest, "-i", self.files.identity]

    def in_process(self, operation: str, vault: Path) -> float:
        return float(output_of([LIBRARY, "vault", operation, vault, self.files.identity]))

    def compare(self, what: str, limit: float, contenders: dict[str, Callable[[], float]], rounds: int) -> None:
        """The first contender is ours, and the second is what it is held against."""
        samples = interleave(contenders, rounds)
        table(what, list(samples), [[f"{min(values) * 1000:.4g} ms" for values in samples.values()]])
        ours, peer = samples
        self.targets.at_most(f"{what}: {ours} against {peer}", ratio(samples, ours, peer), limit)

    def size(self) -> None:
        with tempfile.TemporaryDirectory(dir=RAM_DISK) as name:
            vaults = {label: Path(name, label) for label in ("100,000 files", "10 files")}
            for vault, count in zip(vaults.values(), (100_000, 10), strict=True):
                timed(self.command("init", vault), self.command("import", vault, folder(Path(name, f"{count}"), count)))
            for operation in ("open", "read"):
                contenders = {label: partial(self.in_process, operation, vault) for label, vault in vaults.items()}
                self.compare(f"A vault's {operation}", 2, dict(contenders), 5)

            vaults = {label: Path(name, label) for label in ("with 2 GiB", "with 1 KiB")}
            for vault, size in zip(vaults.values(), (2 * GIB, 1024), strict=True):
                timed(self.command("init", vault), self.command("put", vault, "f", sparse(Path(name, "f"), size)))
            rotations = {label: partial(timed, self.command("rotate", vault)) for label, vault in vaults.items()}
            self.compare("Rotation", 1.2, dict(rotations), 21)

    def stream(self) -> None:
        with tempfile.TemporaryDirectory(dir=RAM_DISK) as name:
            plain, sealed, out, vault = (Path(name, part) for part in ("plain", "sealed", "out", "vault"))
            write_random(plain, GIB)
            timed(self.command("init", vault), self.files.command("atrest Tink", "encrypt", plain, sealed))
            peak = peak_mib(self.command("put", vault, "kept", plain))
            peak = max(peak, peak_mib(self.command("get", vault, "kept", "-o", "/dev/null")))
            self.targets.at_most("vault put and get, 1 GiB: resident MiB", peak, 32)

            def run(command: Command, undo: Command = ("rm", out)) -> float:
                warm_memory(GIB)
                seconds = timed(command)
                timed(undo)
                return seconds

            put = partial(run, self.command("put", vault, "f", plain), self.command("rm", vault, "f"))
            encrypt = partial(run, self.files.command("atrest Tink", "encrypt", plain, out))
            self.compare("Storing 1 GiB", 1.1, {"vault put": put, "encrypt": encrypt}, 9)
            get = partial(run, self.command("get", vault, "kept", "-o", out))
            decrypt = partial(run, self.files.command("atrest Tink", "decrypt", sealed, out))
            self.compare("Reading 1 GiB", 1.1, {"vault get": get, "decrypt": decrypt}, 9)

    def importing(self) -> None:
        # Nothing is deleted between runs, because ext4 is slow to reuse the inodes of files that have just gone.
        with tempfile.TemporaryDirectory(dir=DISK) as name:
            source = folder(Path(name, "source"), 10_000)

            def run(is_ours: bool) -> float:
                target = Path(tempfile.mkdtemp(dir=name), "target")
                if is_ours:
                    timed(self.command("init", target))
                warm_memory(GIB // 4)
                os.sync()
                ours = self.command("import", target, source)
                return timed(ours) if is_ours else timed(["cp", "-r", source, target], ["sync"])

            contenders = {"vault import": partial(run, True), "cp -r and sync": partial(run, False)}
            self.compare("10,000 files of 4 KiB on a disk", 1.5, dict(contenders), 7)

    def devices(self) -> None:
        with tempfile.TemporaryDirectory(dir=DISK) as name:
            lines = output_of([ROOT / "scripts/with-services", LIBRARY, "devices", name]).splitlines()
        times = [(way, float(seconds)) for way, seconds in (line.split(":") for line in lines)]
        rows = [[way, f"{seconds * 1000:.1f} ms", f"{seconds / times[0][1]:.0f}"] for way, seconds in times]
        table("Opening a vault, with swtpm and gnome-keyring", ["Protector", "Time", "Against a key file"], rows)

    def scrypt(self) -> None:
        def run(core: str) -> float:
            return float(output_of([LIBRARY, "scrypt", core]))

        self.compare("scrypt at work factor 18", 1, {core: partial(run, core) for core in ("ours", "libcrypto")}, 5)

    def preference(self) -> None:
        with tempfile.TemporaryDirectory(dir=DISK) as name:
            vault = Path(name, "vault")
            timed(self.command("init", vault))
            contenders = {way: partial(self.in_process, way, vault) for way in ("preference", "plain query")}
            self.compare("Reading an unchanged value", 0.5, dict(contenders), 5)


def folder(path: Path, count: int, size: int = 4096, prefix: str = "file") -> Path:
    path.mkdir()
    for number in range(count):
        Path(path, f"{prefix}-{number}.bin").write_bytes(os.urandom(size))
    return path
