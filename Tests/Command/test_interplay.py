"""Where two of the command's features meet."""

import json
import os
import signal
import subprocess
from pathlib import Path

from harness import ATREST, DatabaseCase, fill, read, wait_until, write
from test_fields import FieldCase, plain
from test_vault import KEY, VaultCase

IN_VAULT = ("--vault", "v", *KEY)


def flip(name, offset):
    content = bytearray(read(name))
    content[offset] ^= 1
    write(name, bytes(content))


class VaultInterplayTest(VaultCase):
    hold = DatabaseCase.hold

    def test_a_passphrase_change_beside_a_damaged_database_succeeds_and_says_what_is_left(self):
        self.vault("add-protector", "--new-passphrase-file", write("old", "old one"))
        self.ok("db", "sql", "notes", *IN_VAULT, "--create", fill(100))
        flip("v/databases/notes.db", 9000)
        result = self.run_atrest(
            "vault", "change-passphrase", "v", *KEY, "--new-passphrase-file", write("new", "new one")
        )
        self.assertEqual(result.returncode, 0)
        self.assertIn(b'database "notes" is not yet under the new one', result.stderr)
        self.assertIn(
            b'not yet under the new key: database "notes"', self.run_atrest("vault", "verify", "v", *KEY).stdout
        )
        flip("v/databases/notes.db", 9000)
        self.assertEqual(self.ok("vault", "verify", "v", "--passphrase-file", "new"), b"ok\n")
        self.assertEqual(set(read("v/databases/notes.db")[4096 - 21 :: 4096]), {2})

    def test_inside_is_a_matter_of_files(self):
        self.vault("put", "f", stdin=b"secret")
        os.mkdir("other")
        os.symlink("v", "link")
        for path in ("other/../v/out", "link/out"):
            self.fails(2, "own folder", "vault", "export", "v", path, *KEY)
            self.fails(2, "own folder", "vault", "get", "v", "f", "-o", path, *KEY)
        self.ok("vault", "backup", ".", "../copy", "-i", "../key.txt", cwd="v")
        self.assertEqual(self.ok("vault", "get", "copy", "f", *KEY), b"secret")

    def test_dates_survive_an_import_and_an_export(self):
        os.mkdir("in")
        os.utime(write("in/photo", b"x"), (1e9, 1e9))
        self.vault("import", "in")
        self.assertEqual(json.loads(self.vault("ls", "--json"))[0]["modified"], "2001-09-09T01:46:40Z")
        self.vault("export", "out")
        self.assertEqual(os.stat("out/photo").st_mtime, 1e9)

    def test_a_signal_during_a_backup_leaves_nothing(self):
        self.vault("put", "f", stdin=b"secret")
        self.ok("db", "sql", "notes", *IN_VAULT, "--create", fill(5))
        self.hold("notes", "BEGIN EXCLUSIVE", *IN_VAULT)
        before = set(os.listdir())
        for number in (signal.SIGINT, signal.SIGTERM):
            backup = self.enterContext(subprocess.Popen([ATREST, "vault", "backup", "v", "copy", *KEY]))
            wait_until(lambda: any(Path().glob(".atrest-*/files/*")))
            backup.send_signal(number)
            self.assertEqual(backup.wait(60), -number)
            self.assertEqual(set(os.listdir()), before)


class LostFieldTest(FieldCase):
    def setUp(self):
        super().setUp()
        plain("CREATE TABLE user(id INTEGER PRIMARY KEY, name TEXT);")
        self.fields("encrypt", "user", "name")
        plain("CREATE TABLE n(id INTEGER PRIMARY KEY, full_name TEXT); DROP TABLE user; ALTER TABLE n RENAME TO user")
        self.refuses(4, "which is gone", "put", "user", stdin=b'{"id": 2, "full_name": "Marker Text"}')

    def test_encrypting_the_new_column_takes_the_field_there(self):
        self.fields("encrypt", "user", "full_name")
        self.put("user", {"id": 2, "full_name": "Marker Text"})
        self.assertNotIn(b"Marker Text", read("app.db"))

    def test_decrypting_the_old_column_forgets_the_field(self):
        self.fields("decrypt", "user", "name")
        self.put("user", {"id": 2, "full_name": "Marker Text"})
        self.assertEqual(plain("SELECT full_name FROM user"), [("Marker Text",)])

    def test_encrypting_an_unrelated_column_does_not_end_the_refusal(self):
        plain("CREATE TABLE card(id INTEGER PRIMARY KEY, number TEXT);")
        self.fields("encrypt", "card", "number")
        self.refuses(4, "which is gone", "put", "user", stdin=b'{"id": 2, "full_name": "Marker Text"}')
