"""Post-quantum keys on a new OpenSSL, against real age, and on a system that has no ML-KEM."""

import json
import os
import ssl
import unittest
from unittest import mock

from harness import AGE, AGE_KEYGEN, ROOT, Case, noise, peer, read, write

LIBCRYPTO = ROOT / ".tools/openssl/lib/libcrypto.so.3"
IS_SYSTEM_NEW = ssl.OPENSSL_VERSION_INFO >= (3, 5)


def new_openssl():
    return mock.patch.dict(os.environ, {} if IS_SYSTEM_NEW else {"LD_PRELOAD": str(LIBCRYPTO)})


@unittest.skipUnless(IS_SYSTEM_NEW or LIBCRYPTO.exists(), "needs OpenSSL 3.5, or micromamba to install it")
class PostQuantumTest(Case):
    def test_real_age_both_ways(self):
        with new_openssl():
            self.ok("keygen", "--type", "pq", "-o", "ours")
            write("theirs", peer(AGE_KEYGEN, "-pq"))
            for key in ("ours", "theirs"):
                recipient = peer(AGE_KEYGEN, "-y", key)
                self.assertEqual(self.ok("keygen", "-y", key), recipient)
                for size, armor in ((0, ()), (200_000, ()), (100, ("-a",))):
                    plain = noise(size)
                    sealed = self.ok("encrypt", "-r", recipient.strip(), *armor, stdin=plain)
                    self.assertEqual(peer(AGE, "-d", "-i", key, stdin=sealed), plain)
                    sealed = peer(AGE, "-e", "-i", key, *armor, stdin=plain)
                    self.assertEqual(self.ok("decrypt", "-i", key, stdin=sealed), plain)
            self.ok("vault", "init", "v", "-i", "ours", "--recovery-key-out", "recovery")
            self.assertIn(b"AGE-SECRET-KEY-PQ-1", read("recovery"))
            self.assertEqual(self.ok("vault", "protectors", "v").count(b"post-quantum"), 2)
            self.fails(2, "mixed", "encrypt", "-i", "ours", "-i", "key.txt", "-o", "out", "key.txt")
            self.assertFalse(os.path.exists("out"))

    @unittest.skipIf(IS_SYSTEM_NEW, "needs a system without ML-KEM")
    def test_a_vault_moves_to_a_system_without_it(self):
        with new_openssl():
            self.ok("keygen", "--type", "pq", "-o", "pq")
            self.ok("vault", "init", "v", "-i", "key.txt", "-i", "pq")
            self.ok("vault", "put", "v", "a", "-i", "pq", stdin=b"hello")
        keyring = json.loads(peer(AGE, "-d", "-i", "pq", "v/keyring.age").splitlines()[0])
        self.assertIn("post-quantum", keyring["features"])

        self.ok("vault", "put", "v", "b", "-i", "key.txt", stdin=b"more")
        self.ok("vault", "backup", "v", "backup", "-i", "key.txt")
        before = read("v/keyring.age")
        self.fails(4, "OpenSSL 3.5", "vault", "get", "v", "a", "-i", "pq")
        self.fails(4, "OpenSSL 3.5", "vault", "rotate", "v", "-i", "key.txt")
        self.assertEqual(read("v/keyring.age"), before)
        with new_openssl():
            self.assertEqual(self.ok("vault", "get", "backup", "b", "-i", "pq"), b"more")

        protector = json.loads(self.ok("vault", "protectors", "v", "--json"))[1]["id"]
        self.ok("vault", "remove-protector", "v", protector, "-i", "key.txt")
        keyring = json.loads(peer(AGE, "-d", "-i", "key.txt", "v/keyring.age").splitlines()[0])
        self.assertEqual(keyring["features"], ["second-copies"])
