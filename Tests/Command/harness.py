"""Runs the built command as a script or a person would."""

import json
import os
import pty
import random
import select
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
# The command as it is shipped, since static linking has faults of its own. scripts/coverage names another build.
PRODUCTS = os.environ.get("ATREST_PRODUCTS")
ATREST = f"{PRODUCTS or ROOT / '.build/release'}/atrest"
APP = f"{PRODUCTS or ROOT / '.build/debug'}/AtRestTestApp"
AGE = str(ROOT / ".tools/age/bin/age")
AGE_KEYGEN = AGE + "-keygen"
SEGMENT = 65536

# No test may reach the user's own keyring or TPM.
os.environ.update(DBUS_SESSION_BUS_ADDRESS="unix:path=/nonexistent", TPM2OPENSSL_TCTI="swtpm:path=/nonexistent")
# A shell starts a background job with SIGINT ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def noise(size):
    return random.Random(size).randbytes(size)


def read(name):
    return Path(name).read_bytes()


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def peer(*command, stdin=b""):
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


def build_shim(name):
    """Compiles a library to preload."""
    library = ROOT / f".build/{name}.so"
    # Under another name first, since tests in another process may be loading it.
    draft = library.with_suffix(f".{os.getpid()}")
    subprocess.run(["clang", "-shared", "-fPIC", "-o", draft, Path(__file__).with_name(f"{name}.c")], check=True)
    draft.replace(library)
    return library


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never came true")
        time.sleep(0.005)


class Case(unittest.TestCase):
    """Each test starts in a new folder that holds an identity and a keyset."""

    KEYS = (("-i", "key.txt"), ("--keyset", "keyset.json"))

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        self.ok("keygen", "-o", "key.txt")
        self.ok("keygen", "--type", "tink", "-o", "keyset.json")

    def run_atrest(self, *arguments, stdin=b"", **options):
        source = {"input": stdin} if isinstance(stdin, bytes) else {"stdin": stdin}
        options = {"stdout": subprocess.PIPE, **source, **options}
        # A session of its own has no terminal to prompt at.
        return subprocess.run(
            [ATREST, *arguments], stderr=subprocess.PIPE, start_new_session=True, timeout=600, **options
        )

    def ok(self, *arguments, **options):
        result = self.run_atrest(*arguments, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def fails(self, status, cause, *arguments, **options):
        """Also checks the form of the message, and that the folder is as it was."""
        before = snapshot()
        result = self.run_atrest(*arguments, **options)
        message = result.stderr.decode()
        self.assertEqual(result.returncode, status, message)
        self.assertRegex(message, r"\Aatrest: error: .+\n(atrest: hint: .+\n)*\Z")
        self.assertIn(cause, message)
        self.assertEqual(snapshot(), before)
        return message

    def start(self, *arguments, **options):
        process = subprocess.Popen([ATREST, *arguments], stdin=subprocess.PIPE, bufsize=0, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process


class DeviceCase(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, self.start_services()))

    def start_services(self):
        """Returns the environment that reaches a new TPM and keyring."""
        command = [ROOT / "scripts/with-services", "sh", "-c", "env | grep -E '^(DBUS|TPM2|XDG)' | paste -s; cat"]
        services = self.enterContext(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        listing = services.stdout.readline().decode()
        self.assertIn("TPM2OPENSSL_TCTI", listing)
        return dict(line.split("=", 1) for line in listing.strip().split("\t"))


class DatabaseCase(Case):
    KEY = ("--key-file", "db.key")

    def setUp(self):
        super().setUp()
        self.ok("keygen", "--type", "raw", "-o", "db.key")
        self.hex_key = read("db.key").decode().strip()

    def sql(self, name, script, *options):
        """The rows of each statement that has any columns."""
        output = self.ok("db", "sql", name, "--json", *(options or self.KEY), stdin=script.encode())
        return [json.loads(line) for line in output.splitlines()]

    def hold(self, name, script, *options):
        """Returns the running command once it has done `script`."""
        process = self.start("db", "sql", name, *(options or self.KEY), stdout=subprocess.PIPE)
        process.stdin.write(f"{script}; SELECT 'ready';\n".encode())
        self.assertIn(b"ready\n", process.stdout)
        return process


def fill(count):
    return f"""CREATE TABLE IF NOT EXISTS t(id INTEGER PRIMARY KEY, body);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
        INSERT INTO t(body) SELECT printf('%0300d', i) FROM n;"""


def snapshot():
    return {str(path): path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


class Terminal:
    """A program on a pseudo-terminal."""

    def __init__(self, *command):
        self.screen = b""
        self.pid, self.descriptor = pty.fork()
        if self.pid == 0:
            os.execvp(command[0], command)

    def _more(self):
        if not select.select([self.descriptor], [], [], 60)[0]:
            raise TimeoutError(self.screen)
        try:
            piece = os.read(self.descriptor, 65536)
        except OSError:
            piece = b""
        self.screen += piece
        return piece

    def wait_for(self, text):
        while text.encode() not in self.screen:
            if not self._more():
                raise EOFError(self.screen)
        return self

    def answer(self, prompt, reply):
        os.write(self.wait_for(prompt).descriptor, reply.encode())
        return self

    def finish(self):
        while self._more():
            pass
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.descriptor)
        return status
