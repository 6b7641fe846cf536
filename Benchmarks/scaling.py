"""Below each limit, ten times the input should cost about ten times the time."""

import base64
import json
import os
import plistlib
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from measure import ATREST, RAM_DISK, Targets, interleave, table

# The command's words, its standard input, and its status.
Run = tuple[str, bytes, int]
MB: int = 1_000_000
VAULT: str = "-i key.txt"
FIELDS: str = f"--vault v {VAULT}"


def save(name: str, content: bytes) -> str:
    Path(name).write_bytes(content)
    return name


def atrest(words: str, stdin: bytes = b"", status: int = 0) -> bytes:
    result = subprocess.run([ATREST, *words.split()], input=stdin, capture_output=True)
    if result.returncode != status:
        raise RuntimeError(f"{words[:80]}: {result.returncode} {result.stderr[:300]!r}")
    return result.stdout


def header(stanzas: bytes) -> Run:
    return f"decrypt {VAULT}", b"age-encryption.org/v1\n" + stanzas + b"--- " + b"A" * 43 + b"\n" + bytes(32), 3


def recipients(count: int) -> Run:
    stanza = b"".join(atrest("encrypt -i other.txt").splitlines(keepends=True)[1:3])
    return header(stanza * count)


def identities(count: int) -> Run:
    line = Path("key.txt").read_bytes().splitlines(keepends=True)[-1]
    return f"keygen -y {save(f'identities{count}', line * count)}", b"", 0


def keyset(count: int) -> Run:
    keys = json.loads(atrest("keygen --type tink"))
    keys["key"] += [{**keys["key"][0], "keyId": number} for number in range(1, count)]
    return f"encrypt --keyset {save(f'keyset{count}', json.dumps(keys).encode())}", b"", 0


def members(count: int) -> dict[str, str]:
    return {f"name{number}": f"value {number}" for number in range(count)}


def property_list(form: plistlib.PlistFormat, count: int) -> str:
    return save(f"list{form.name}{count}", plistlib.dumps(members(count), fmt=form))


def sealed_box(size: int) -> Run:
    options = "--format sealed-box --key-file raw.key"
    return f"legacy decrypt {options}", base64.encodebytes(atrest(f"legacy encrypt {options}", bytes(size))), 0


def iterations(count: int) -> Run:
    options = f"--format pbkdf2-cbc --passphrase-file raw.key --salt 00 --iv {'00' * 16} --iter {count}"
    return f"legacy decrypt {options}", atrest(f"legacy encrypt {options}"), 0


def statement(rows: int) -> Run:
    values = "".join(f"('{number:0200};'),\n" for number in range(rows))
    return (
        "db sql new.db --create --key-file raw.key",
        f"CREATE TABLE t(x); INSERT INTO t VALUES {values}(0);".encode(),
        0,
    )


# Each makes a run of a given size. The size here is the larger one, and near the limit where there is one.
CASES: dict[str, tuple[int, Callable[[int], Run]]] = {
    "Lines of one age stanza": (15_000, lambda count: header(b"-> x\n" + (b"A" * 64 + b"\n") * count + b"\n")),
    "age recipients": (1000, recipients),
    "Identities in a file": (13_000, identities),
    "Keys in a keyset": (3000, keyset),
    "Bytes of a preference": (16 * MB, lambda size: (f"prefs set v name {VAULT}", b"a" * size, 0)),
    "Members of a JSON preference": (
        200_000,
        lambda count: (f"prefs set v name --json {VAULT}", json.dumps(members(count)).encode(), 0),
    ),
    "Members of an imported binary list": (
        20_000,
        lambda count: (f"prefs import v {property_list(plistlib.FMT_BINARY, count)} {VAULT}", b"", 0),
    ),
    "Members of an audited XML list": (
        200_000,
        lambda count: (f"audit {property_list(plistlib.FMT_XML, count)}", b"", 0),
    ),
    "Bytes of a field": (
        60 * MB,
        lambda size: (
            f"fields put fields.db t {FIELDS}",
            json.dumps({"id": 1, "x": "é" * (size // 2)}, ensure_ascii=False).encode(),
            0,
        ),
    ),
    "Bytes of a sealed box, in base64": (60 * MB, sealed_box),
    "Legacy iterations": (2_000_000, iterations),
    "Rows of one SQL statement, from a pipe": (100_000, statement),
}


def seconds(run: Run) -> float:
    for name in ("v", "fields.db"):
        subprocess.run(f"rm -rf new.db {name} && cp -r start/{name} .", shell=True, check=True)
    start = time.perf_counter()
    atrest(*run)
    return time.perf_counter() - start


def measure_scaling(targets: Targets) -> None:
    rows, home = [], os.getcwd()
    with tempfile.TemporaryDirectory(dir=RAM_DISK) as folder:
        os.chdir(folder)
        for words in (
            "keygen -o key.txt",
            "keygen -o other.txt",
            "keygen --type raw -o raw.key",
            f"vault init v {VAULT}",
        ):
            atrest(words)
        with closing(sqlite3.connect("fields.db")) as database:
            database.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, x)")
        atrest(f"fields encrypt fields.db t x --search exact,prefix {FIELDS}")
        shutil.copytree(".", "start", ignore=shutil.ignore_patterns("start"))
        for name, (size, make) in CASES.items():
            samples = interleave({str(n): partial(seconds, make(n)) for n in (1, size // 10, size)}, 3)
            least, small, large = (min(times) for times in samples.values())
            # Without what a run costs anyway. A difference of under 2 ms is noise.
            growth = (large - least) / max(small - least, 0.002)
            rows.append([name, f"{size:,}", f"{small * 1000:.0f} ms", f"{large * 1000:.0f} ms", f"{growth:.1f}"])
            targets.at_most(f"{name}: time for ten times as many", growth, 15)
        os.chdir(home)
    table("Ten times the input", ["Input", "Larger size", "A tenth", "All", "Growth"], rows)
