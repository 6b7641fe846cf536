"""What it costs to be ready for damage, and to come back from it."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from measure import ATREST, DISK, GIB, LIBRARY, RAM_DISK, ROOT, Command, count_flushes, peak_mib, timed, warm_memory
from vaults import VaultBench, folder


class DamageBench:
    def __init__(self, vaults: VaultBench) -> None:
        self.vaults: VaultBench = vaults

    def salvage(self) -> None:
        with tempfile.TemporaryDirectory(dir=RAM_DISK) as name:
            sound, damaged, target = (Path(name, part) for part in ("sound", "damaged", "target"))
            source = folder(Path(name, "source"), 100_000, 200, prefix="photos-of-the-summer")
            timed(self.vaults.command("init", sound), self.vaults.command("import", sound, source))
            shutil.rmtree(source)
            timed(["cp", "-r", sound, damaged])
            with Path(damaged, "store.db").open("r+b") as store:
                store.write(bytes(4096))
            salvage = self.vaults.command("salvage", damaged, target)

            def run(*commands: Command) -> float:
                warm_memory(GIB // 2)
                seconds = timed(*commands)
                shutil.rmtree(target)
                return seconds

            peer = partial(run, self.vaults.command("verify", sound), ["cp", "-r", sound, target])
            contenders = {"vault salvage": partial(run, salvage), "verify and cp -r": peer}
            self.vaults.compare("100,000 files, with the catalog's first page lost", 2, dict(contenders), 2)
            self.vaults.targets.at_most("vault salvage of 100,000 files: resident MiB", peak_mib(salvage), 64)
            repair = self.vaults.command("repair", damaged)
            self.vaults.targets.at_most("vault repair of 100,000 files: resident MiB", peak_mib(repair), 64)

    def flushes(self) -> None:
        """Against the released vault, which a light open leaves without its second copies."""
        released = ROOT / "Tests/Fixtures/0.1.0"
        with tempfile.TemporaryDirectory(dir=DISK) as name:
            first, both = Path(name, "first"), Path(name, "both")
            for vault in (first, both):
                shutil.copytree(released / "vault", vault)
            timed([ATREST, "vault", "ls", both, "-i", released / "identity.txt"])
            for write in ("file", "preference"):
                counts = [
                    count_flushes([LIBRARY, "light-write", vault, released / "identity.txt", write])
                    for vault in (first, both)
                ]
                if Path(first, "keyring.spare").exists() or not counts[0]:
                    raise RuntimeError("the two vaults cannot be compared")
                what = f"Flushes that the second copy adds to the {counts[0]} of writing a {write}"
                self.vaults.targets.at_most(what, counts[1] - counts[0], 0)
