"""What a power cut could leave of a folder while the real command works in it.

A file's bytes are durable once it has been synced, and a name once its folder has. Of everything else, each sector and
each name is old or new by itself. Only a rename is taken to be all or nothing, as it is on a journalling file system.

A barrier only orders writes, so a cut after the end can still leave what any moment since the last full flush could.
Each flush that is a barrier on Apple's systems is taken for one here.
"""

import os
import socket
import subprocess
from pathlib import Path

SECTOR = 512


class Disk:
    """A state maps each inode to its bytes, or for a folder to its names and their inodes."""

    def __init__(self, root):
        self.root, self.held = Path(root), {}
        self.durable = self.look()
        self.top = self.root.stat().st_ino

    def look(self):
        for path in (self.root, *self.root.rglob("*")):
            # Kept open, so that a deleted one can still be read, and its number is not used again.
            if path.stat().st_ino not in self.held:
                self.held[path.stat().st_ino] = os.open(path, os.O_RDONLY)
        return {inode: self.content(Path(f"/proc/self/fd/{file}")) for inode, file in self.held.items()}

    @staticmethod
    def content(path):
        return {child.name: child.stat().st_ino for child in path.iterdir()} if path.is_dir() else path.read_bytes()

    def run(self, shim, command, ignored_sync=None, stdin=None):
        """Returns each moment as what was durable and what had been written.

        Those from `self.first_final` on are after the last full flush, and the last is after the end."""
        ours, theirs = socket.socketpair()
        environment = {**os.environ, "LD_PRELOAD": str(shim), "POWER_CHANNEL": str(theirs.fileno())}
        process = subprocess.Popen(
            command, cwd=self.root, env=environment, pass_fds=[theirs.fileno()], stdin=stdin, stdout=subprocess.DEVNULL
        )
        theirs.close()
        moments, self.syncs, self.first_final, previous = [], 0, 0, None
        with ours, ours.makefile() as lines:
            for line in lines:
                (call, descriptor), now = line.split(), self.look()
                moments.append((dict(self.durable), now))
                if "sync" in call:
                    path = Path(f"/proc/{process.pid}/fd/{descriptor}")
                    inode = path.stat().st_ino
                    if not is_barrier(call, path, previous):
                        self.first_final = len(moments)
                    if self.syncs != ignored_sync:
                        self.durable.update(
                            {key: value for key, value in now.items() if key == inode or call == "syncfs"}
                        )
                    self.syncs += 1
                previous = call
                ours.send(b".")
        if process.wait() != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
        moments.append((self.durable, self.look()))
        for file in self.held.values():
            os.close(file)
        return moments

    def outcome(self, moment, generator, data_chance, name_chance):
        """Paths with their bytes, or None for a folder. The chances are those of an unsynced sector, and name, having
        reached the disk."""
        durable, now = moment
        moved = {inode: generator.random() < name_chance for inode in sorted(now)}

        def below(inode, path):
            new = now[inode]
            old = durable.get(inode, type(new)())
            if isinstance(new, dict):
                yield path, None
                for name in sorted(old.keys() | new.keys()):
                    child = (new if moved[new.get(name) or old[name]] else old).get(name)
                    if child:
                        yield from below(child, path / name)
                return
            size, sectors = len(new if generator.random() < data_chance else old), []
            for start in range(0, size, SECTOR):
                source = new if start < len(new) and generator.random() < data_chance else old
                sectors.append(source[start : start + SECTOR].ljust(SECTOR, b"\0"))
            yield path, b"".join(sectors)[:size]

        return tuple(below(self.top, Path()))


def is_barrier(call, path, previous_call):
    """SQLite has one call for both kinds. Its full ones are of a WAL, and of a folder whose journal it has deleted."""
    ends_commit = path.resolve().name.endswith("-wal") or (path.is_dir() and previous_call == "unlink")
    return call == "fdatasync" and not ends_commit


def lay_out(outcome, folder):
    for path, content in outcome:
        (folder / path).mkdir() if content is None else (folder / path).write_bytes(content)
