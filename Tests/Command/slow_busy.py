"""A thousand tasks of mixed work under a phone's limits, while the vault is upset in every way. See BusyWork.swift."""

import json
import os
import shutil
import subprocess

from harness import APP
from small_disk import SmallDiskCase

WORK = ("file", "stream", "batch", "cache", "preference", "row", "field")
UPSETS = ("lock", "suspend", "rotate", "backup", "fill", "diskFull", "suspended", "keyUnavailable", "cancelled")


class BusyTest(SmallDiskCase):
    def test_it_neither_hangs_nor_leaves_the_model(self):
        disk = self.mount("96m")
        limits = ["prlimit", "--nofile=256", f"--stack={512 << 10}"]
        for seed in os.environ.get("ATREST_SEEDS", "1 2 3").split():
            with self.subTest(seed=seed):
                os.mkdir(f"backups {seed}")
                command = [*self.inside, *limits, APP, "busy", "disk/work", f"backups {seed}", seed]
                (disk / "work").mkdir()
                try:
                    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
                finally:
                    shutil.rmtree(disk / "work")
                self.assertEqual(result.returncode, 0, result.stderr[:2000])
                counts = json.loads(result.stdout)
                self.assertEqual([name for name in WORK if counts.get(name, 0) < 100], [], counts)
                self.assertEqual([name for name in UPSETS if name not in counts], [], counts)
                # The process's other threads are Swift's, one for each core, and a few of the test's.
                self.assertLessEqual(counts["threads"], 32 + os.cpu_count())
