"""An old app's container, written with openssl and Python's cryptography. `Tests/App` migrates it."""

import base64
import hashlib
import hmac
import json
import os
import plistlib
import sqlite3
from contextlib import closing
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from harness import APP, noise, peer

PASSWORD = b"canary old password"
KEY, IV = bytes(range(32)), bytes(range(16))
PNG = b"\x89PNG\r\n\x1a\n"
PREFERENCES = {
    "account": "canary account",
    "authToken": "canary-7Hq2x9Lm4",
    "refresh": "canary-r8Zt",
    "pin": "canary 4711",
}
USERS = [{"id": n, "name": f"canary 名前 {n}", "password": f"canary-pw-{n}"} for n in range(1, 501)]


def aes(plaintext, key=KEY, iv=IV):
    spare = 16 - len(plaintext) % 16
    return (
        Cipher(algorithms.AES(key), modes.CBC(iv) if iv else modes.ECB())
        .encryptor()
        .update(plaintext + bytes([spare]) * spare)
    )


def rncryptor(plaintext):
    header = b"\3\1" + noise(32)
    key, mac_key = (hashlib.pbkdf2_hmac("sha1", PASSWORD, header[at : at + 8], 10000, 32) for at in (2, 10))
    body = header + aes(plaintext, key, header[18:])
    return body + hmac.digest(mac_key, body, "sha256")


def dictionary(plaintext, iv=None):
    key = hashlib.pbkdf2_hmac("sha512", PASSWORD, noise(8), 14271, 32)
    return {"EncryptionSalt": noise(8), "EncryptionIV": IV, "EncryptionData": aes(plaintext, key, iv)}


class SampleApp:
    def __init__(self, folder):
        self.root = Path(folder).resolve()
        self.database = self.root / "Library/app.sqlite"
        # Where Foundation keeps user defaults on Linux.
        self.environment = {**os.environ, "XDG_CONFIG_HOME": str(self.root / "Library/Preferences")}
        self.defaults = self.root / "Library/Preferences/sample.plist"
        self.command = [APP, "sample", self.root, Path("key.txt").resolve()]
        self.unlock = ("-i", "key.txt")
        self.files = {}
        self.defaults.parent.mkdir(parents=True)
        self._write_files()
        self._write_database()
        values = {
            "account": dictionary(PREFERENCES["account"].encode()),
            "authToken": PREFERENCES["authToken"],
            "theme": "dark",
        }
        self.defaults.write_bytes(plistlib.dumps(values))
        items = {
            "password": PASSWORD,
            "refresh": PREFERENCES["refresh"].encode(),
            "pin": base64.b64encode(aes(PREFERENCES["pin"].encode())),
        }
        for account, secret in items.items():
            peer("secret-tool", "store", "--label=sample", "service", "sample", "account", account, stdin=secret)

    def _add(self, name, plaintext, stored):
        path = self.root / "Documents" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(stored)
        self.files[name] = plaintext

    def _write_files(self):
        for number, size in enumerate([3_000_000, *range(0, 40_000, 1000)]):
            photo = PNG + b"canary" + noise(size)
            self._add(f"media/{number}.enc", photo, aes(photo))
        self._add("diary.rnc", b"canary diary", rncryptor(b"canary diary"))
        command = ("openssl", "enc", "-aes-256-cbc", "-md", "md5", "-a", "-pass", f"pass:{PASSWORD.decode()}")
        self._add("web.b64", b"canary web", peer(*command, stdin=b"canary web"))
        session = json.dumps({"api_key": "canary-Zx81kQ0p"}).encode()
        self._add("session.json", session, session)

    def _write_database(self):
        with closing(sqlite3.connect(self.database)) as database, database:
            database.executescript(
                """CREATE TABLE user(id INTEGER PRIMARY KEY, name TEXT, name_hash, name_order, password TEXT);
                CREATE INDEX by_hash ON user(name_hash); CREATE TABLE attachment(path, salt, iv)"""
            )
            for user in USERS:
                name = user["name"].encode()
                row = (
                    user["id"],
                    base64.b64encode(aes(name)).decode(),
                    hashlib.sha256(name).hexdigest(),
                    user["id"],
                    user["password"],
                )
                database.execute("INSERT INTO user VALUES (?, ?, ?, ?, ?)", row)
            for number in range(3):
                salt, iv, paper = noise(20 + number), noise(30 + number)[:16], b"%PDF-canary" + noise(number)
                self._add(
                    f"{number}.bin", paper, aes(paper, hashlib.pbkdf2_hmac("sha256", PASSWORD, salt, 10000, 32), iv)
                )
                database.execute("INSERT INTO attachment VALUES (?, ?, ?)", (f"{number}.bin", salt, iv))
