"""What is stored in a real gnome-keyring, with a password and without, is the same after its daemon restarts."""

import contextlib
import os
import random
import subprocess
from pathlib import Path
from unittest import mock

from harness import APP, DeviceCase, peer

PEM = b"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
MARK = b"\xffAtRest value 1\x00"
NO_PASSWORD = "[keyring]\ndisplay-name=Default\nctime=0\nmtime=0\nlock-on-idle=false\nlock-after=false\n"
OTHER = ("application", "another")


def samples():
    generator = random.Random(16)
    pieces = [
        b"\n",
        b"\r",
        b"\t",
        b" ",
        b"\\",
        b"\\n",
        b"\\s",
        b"[x]",
        b"#",
        b"=",
        b";",
        b"a",
        b"\x7f",
        "é\u2028".encode(),
    ]
    values = [b"", PEM, MARK, MARK + b"\n", b"\x00\n", b"\xff\n", b"plain text", generator.randbytes(32), *pieces]
    values += [b"".join(generator.choices(pieces, k=4)) for _ in range(20)]
    return {b"%d" % number: value for number, value in enumerate(values)} | {b" a\\n\nname ": b"1"}


class KeyringTest(DeviceCase):
    @contextlib.contextmanager
    def login(self, password):
        """A new daemon on a bus of its own, over the keyrings in ./home."""
        home = Path("home").resolve()
        keyrings = home / "keyrings"
        if not keyrings.exists():
            keyrings.mkdir(parents=True, mode=0o700)
            if not password:
                (keyrings / "Default.keyring").write_text(NO_PASSWORD)
                (keyrings / "default").write_text("Default")
        config = Path(os.environ["XDG_RUNTIME_DIR"]).with_name("bus.conf")
        daemon = "gnome-keyring-daemon --foreground --components=secrets" + (" --unlock" if password else "")
        script = f"""
            printf %s '{password}' | {daemon} >/dev/null &
            gdbus wait --session --timeout 30 org.freedesktop.secrets
            echo "$DBUS_SESSION_BUS_ADDRESS"; cat; kill $!; wait"""
        places = {name: str(home) for name in ("HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR")}
        home.chmod(0o700)
        with subprocess.Popen(
            ["dbus-run-session", "--config-file", config, "--", "bash", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | places,
        ) as session:
            address = session.stdout.readline().decode().strip()
            with mock.patch.dict(os.environ, DBUS_SESSION_BUS_ADDRESS=address):
                yield

    def store(self, values):
        peer(
            APP,
            "store-secrets",
            stdin="".join(f"{name.hex()} {value.hex()}\n" for name, value in values.items()).encode(),
        )

    def read(self, names):
        lines = peer(APP, "read-secrets", stdin="".join(f"{name.hex()}\n" for name in names).encode()).splitlines()
        return {
            name: None if line == b"absent" else bytes.fromhex(line.decode())
            for name, line in zip(names, lines, strict=True)
        }

    def check_restart(self, password):
        values = samples()
        earlier = {b"old key": PEM, b"old token": b"token"}
        with self.login(password):
            self.store(values)
            peer("secret-tool", "store", "--label", "theirs", *OTHER, stdin=b"their password")
            for name, value in earlier.items():
                peer("secret-tool", "store", "--label", "old", "application", "atrest", "name", name, stdin=value)
            # Another program's item is left as that program's release can read it.
            self.read([b"old token"])
            self.assertEqual(peer("secret-tool", "lookup", "application", "atrest", "name", "old key"), PEM)
            self.assertEqual(self.read(earlier), earlier)
            # The daemon may load its file again at any time, and has then already halved the backslashes.
            peer("secret-tool", "store", "--label", "old", "application", "atrest", "name", "old text", stdin=rb"a\\b")
            earlier |= self.read([b"old text"])
            self.assertIn(earlier[b"old text"], (rb"a\\b", rb"a\b"))
        with self.login(password):
            self.assertEqual(self.read(values | earlier), values | earlier)
            self.assertEqual(peer("secret-tool", "lookup", *OTHER), b"their password")
            self.assertEqual(peer("secret-tool", "lookup", "application", "atrest", "name", "old token"), b"token")
            listing = peer("secret-tool", "search", "--all", "application", "atrest", "name", "old key")
            self.assertEqual(listing.count(b"label = "), 1)

    def test_without_a_password(self):
        self.check_restart("")
        self.assertIn("their password", Path("home/keyrings/Default.keyring").read_text())

    def test_with_a_password(self):
        self.check_restart("test")
