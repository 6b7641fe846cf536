"""Ranges across 2^31 and 2^32, in sparse files that are sealed without our code, only where they are read."""

import base64
import json
import os

from cryptography.hazmat.primitives import hashes, hmac
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from harness import SEGMENT, Case, read, write

LENGTH = 5_000_000_123
OFFSETS = (0, 2**31 - 50, 2**32 - 50, LENGTH - 60)


def ramp(start, end):
    return bytes(index % 251 for index in range(start, min(end, LENGTH)))


def hkdf(key, salt, info):
    return HKDF(hashes.SHA256(), 32, salt, info).derive(key)


def b64(data):
    return base64.b64encode(data).rstrip(b"=")


def write_sparse(header, cipher, prefix, capacity, shortfall):
    last = (LENGTH - 1 + shortfall) // capacity
    with open("far", "wb") as file:
        file.write(header)
        for index in {(offset + shortfall + step) // capacity for offset in OFFSETS for step in (0, 59, 100)}:
            start = max(0, index * capacity - shortfall)
            nonce = prefix + index.to_bytes(11 - len(prefix), "big") + bytes([index == last])
            file.seek(len(header) + start + 16 * index)
            file.write(cipher.encrypt(nonce, ramp(start, (index + 1) * capacity - shortfall), None))


class FarRangeTest(Case):
    def check(self, *key):
        for offset in OFFSETS:
            got = self.ok("decrypt", *key, "--offset", str(offset), "--length", "100", "far")
            self.assertEqual(got, ramp(offset, offset + 100))
        for length in (2**63 - 1, 2**64, 10**30):
            got = self.ok("decrypt", *key, f"--offset={LENGTH - 9}", f"--length={length}", "far")
            self.assertEqual(got, ramp(LENGTH - 9, LENGTH))
        for offset in (LENGTH, LENGTH + 1, 2**63 - 1, 2**64):
            self.assertEqual(self.ok("decrypt", *key, "--offset", str(offset), "far"), b"")
        hole = self.run_atrest("decrypt", *key, "--offset", "3000000000", "--length", "1", "far")
        self.assertEqual((hole.returncode, hole.stdout), (4, b""))

    def test_age(self):
        file_key, salt, nonce = os.urandom(16), os.urandom(16), os.urandom(16)
        wrapping = Scrypt(b"age-encryption.org/v1/scrypt" + salt, 32, 4, 8, 1).derive(b"pw")
        body = ChaCha20Poly1305(wrapping).encrypt(bytes(12), file_key, None)
        header = b"age-encryption.org/v1\n-> scrypt %s 2\n%s\n---" % (b64(salt), b64(body))
        mac = hmac.HMAC(hkdf(file_key, b"", b"header"), hashes.SHA256())
        mac.update(header)
        header += b" %s\n%s" % (b64(mac.finalize()), nonce)
        write_sparse(header, ChaCha20Poly1305(hkdf(file_key, nonce, b"payload")), b"", SEGMENT, 0)
        self.check("--passphrase-file", write("pass", "pw"))

    def test_tink(self):
        material = base64.b64decode(json.loads(read("keyset.json"))["key"][0]["keyData"]["value"])[-32:]
        salt, prefix = os.urandom(32), os.urandom(7)
        write_sparse(b"\x28" + salt + prefix, AESGCM(hkdf(material, salt, b"")), prefix, SEGMENT - 16, 40)
        self.check("--keyset", "keyset.json")
