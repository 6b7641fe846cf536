"""Mistakes in the commands for vaults, keys and legacy data are named, and change nothing."""

import os
import plistlib

from harness import Case, read, write

CBC = "--format cbc --key-file raw.key --iv " + "00" * 16


class RefusalTest(Case):
    def setUp(self):
        super().setUp()
        self.ok("vault", "init", "v", "-i", "key.txt")
        self.ok("keygen", "--type", "raw", "-o", "raw.key")

    def test_wrong_usage(self):
        os.mkdir("empty")
        write("latin", b"caf\xe9")
        for words, cause in (
            ("encrypt -aZ", "-Z"),
            ("completions csh", "the shell must be one of"),
            ("key create", "both needed"),
            ("vault init w", "no key was given"),
            ("vault init empty -i key.txt --recovery-key-out empty/key", "inside the vault"),
            ("vault init w --device floppy", "floppy"),
            ("vault add-protector v -i key.txt", "no new protector"),
            ("vault export v v/out -i key.txt", "own folder"),
            ("audit v --baseline latin", "not UTF-8"),
            ("legacy decrypt latin", "--format is needed"),
            ("legacy decrypt --format openssl --passphrase-file raw.key --saltlen 0 latin", "from 1 to 64"),
            (f"legacy migrate {CBC} latin", "--vault and --name"),
            (f"legacy migrate {CBC} --vault v --name n --check utf8 --remove raw.key -i key.txt", "never removed"),
        ):
            with self.subTest(words):
                self.fails(2, cause, *words.split())
        self.fails(2, "not UTF-8", "prefs", "set", "v", "name", "-i", "key.txt", stdin=read("latin"))

    def test_a_preference_that_differs_is_left_in_both_places(self):
        self.ok("prefs", "set", "v", "token", "new", "-i", "key.txt")
        write("old.plist", plistlib.dumps({"token": "old"}))
        self.fails(2, "another value", "prefs", "import", "v", "old.plist", "--remove", "-i", "key.txt")

    def test_a_damaged_manifest_is_named(self):
        write("v/vault.json", "{")
        write("v/keyring.spare", "{")
        self.fails(4, "vault.json", "vault", "protectors", "v")
