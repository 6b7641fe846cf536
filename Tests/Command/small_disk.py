"""A real file system that is small enough to fill."""

import os
import subprocess
from pathlib import Path

from harness import Case


class SmallDiskCase(Case):
    def mount(self, size):
        """Returns its folder, which is private to a process that lives for as long as the test."""
        os.mkdir("disk")
        script = f"mount -t tmpfs -o size={size} tmpfs disk && echo mounted && read _"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        try:
            holder = subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script], **pipes)
        except FileNotFoundError:
            self.skipTest("there is no unshare to mount a small disk with")
        self.addCleanup(holder.__exit__, None, None, None)
        if holder.stdout.readline() != b"mounted\n":
            self.skipTest("this user cannot mount a small disk")
        # SQLite resolves links by itself, so a program has to run inside the holder's namespace.
        self.inside = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials", "--wd"]
        return Path(f"/proc/{holder.pid}/cwd/disk")
