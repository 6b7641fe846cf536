"""Real age and real Tink read what we write, and the reverse."""

import json

import real_tink
from harness import AGE, AGE_KEYGEN, SEGMENT, Case, Terminal, noise, peer, read, write

SIZES = (0, 1, 40, SEGMENT - 1, SEGMENT, SEGMENT + 1, 4 * SEGMENT, 4 * SEGMENT + 1, 5_000_001)


class AgeTest(Case):
    def test_both_ways(self):
        for size in SIZES:
            for armor in ((), ("-a",)):
                with self.subTest(size=size, armor=armor):
                    plain = noise(size)
                    ours = self.ok("encrypt", "-i", "key.txt", *armor, write("plain", plain))
                    theirs = peer(AGE, "-e", "-i", "key.txt", *armor, "plain")
                    self.assertEqual(len(ours), len(theirs))
                    self.assertEqual(peer(AGE, "-d", "-i", "key.txt", stdin=ours), plain)
                    self.assertEqual(self.ok("decrypt", "-i", "key.txt", stdin=theirs), plain)

    def test_keys_and_many_recipients(self):
        names = [write(name, peer(AGE_KEYGEN)) for name in "abc"] + ["key.txt"]
        recipients = [peer(AGE_KEYGEN, "-y", name) for name in names]
        self.assertEqual([self.ok("keygen", "-y", name) for name in names], recipients)
        write("list", b"# the team\r\n" + recipients[1] + recipients[2])
        sealed = self.ok("encrypt", "-r", recipients[0].strip(), "-R", "list", "-i", "key.txt", stdin=b"hello")
        for name in names:
            self.assertEqual(peer(AGE, "-d", "-i", name, stdin=sealed), b"hello")

    def test_passphrases_and_a_protected_identity(self):
        words = "naïve 合言葉 "
        write("pass", words + "\r\n")
        self.ok("encrypt", "--passphrase-file", "pass", "-o", "ours", stdin=b"hello")
        self.assertEqual(Terminal(AGE, "-d", "-o", "back", "ours").answer("passphrase", words + "\n").finish(), 0)
        self.assertEqual(read("back"), b"hello")

        age = Terminal(AGE, "-p", "-a", "-o", "key.age", "key.txt")
        self.assertEqual(age.answer("Enter", words + "\n").answer("Confirm", words + "\n").finish(), 0)
        sealed = peer(AGE, "-e", "-i", "key.txt", stdin=b"hello")
        self.assertEqual(self.ok("decrypt", "-i", "key.age", "--passphrase-file", "pass", stdin=sealed), b"hello")


class TinkTest(Case):
    def exchange(self, ours, theirs, sizes):
        for size in sizes:
            with self.subTest(size=size):
                plain, key = noise(size), ("--keyset", ours, "--context", "vidéo")
                sealed = self.ok("encrypt", *key, stdin=plain)
                expected = real_tink.encrypt(theirs, plain, "vidéo".encode())
                self.assertEqual(len(sealed), len(expected))
                self.assertEqual(real_tink.decrypt(theirs, sealed, "vidéo".encode()), plain)
                self.assertEqual(self.ok("decrypt", *key, stdin=expected), plain)

    def test_our_keyset(self):
        self.exchange("keyset.json", "keyset.json", (*SIZES, 65479, 65480, 65481, 131000))

    def test_their_templates(self):
        for template, first in (
            ("AES128_GCM_HKDF_4KB", 4056),
            ("AES256_GCM_HKDF_4KB", 4040),
            ("AES128_GCM_HKDF_1MB", 1048536),
            ("AES256_GCM_HKDF_1MB", 1048520),
        ):
            text, binary = real_tink.new_keyset(template)
            self.exchange(write("k.bin", binary), write("k.json", text), (0, first - 1, first, first + 1, 3_300_000))

    def test_several_keys(self):
        old = json.loads(real_tink.new_keyset("AES128_GCM_HKDF_4KB")[0])
        sealed = real_tink.encrypt(write("old.json", json.dumps(old)), noise(9000), b"\0\xff")
        keyset = json.loads(read("keyset.json"))
        keyset["key"] += old["key"]
        key = ("--keyset", write("both.json", json.dumps(keyset)), "--context-hex", "00Ff")
        self.assertEqual(self.ok("decrypt", *key, stdin=sealed), noise(9000))
        self.assertEqual(real_tink.decrypt("keyset.json", self.ok("encrypt", *key, stdin=b"new"), b"\0\xff"), b"new")
        keyset["key"][1]["status"] = "DISABLED"
        write("both.json", json.dumps(keyset))
        self.fails(3, "the key or the associated data is wrong", "decrypt", *key, stdin=sealed)
