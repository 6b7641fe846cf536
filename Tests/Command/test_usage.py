"""Options, help, messages and statuses."""

import gzip
import json
import plistlib
import re
import sqlite3
import zipfile
from contextlib import closing

from harness import ATREST, Case, noise, peer, read, write


class UsageTest(Case):
    def test_options_in_any_place_and_spelling(self):
        write("-in", "hello")
        for words in (
            "-i key.txt -o out -- -in",
            "./-in --identity=key.txt --output out",
            "-aikey.txt -o=out ./-in",
        ):
            self.ok("encrypt", *words.split())
            self.assertEqual(self.ok("decrypt", "-", "-i", "key.txt", "-o", "-", stdin=read("out")), b"hello")
        self.assertEqual(self.ok("decrypt", "-i", "-", "out", stdin=read("key.txt")), b"hello")

    def test_every_level_has_help_with_an_example(self):
        pending, manual = [[]], self.ok("manual").decode().replace("\\-", "-")
        for path in pending:
            text = self.ok(*path, "--help").decode()
            self.assertRegex(text, r"Examples?:\n  .*atrest ")
            self.assertEqual(self.ok("help", *path).decode(), text)
            for option in re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE):
                self.assertTrue(option in manual or option == "--help", option)
            commands = text.partition("Commands:\n")[2].partition("\n\n")[0]
            pending += [[*path, name] for name in re.findall(r"^  (\S+)", commands, re.MULTILINE)]
        self.assertIn(["inspect"], pending)
        self.assertRegex(self.ok("--version"), rb"\Aatrest \d.*\nOpenSSL \d.*\nSQLite 3")

    def test_bash_completion(self):
        write("script", self.ok("completions", "bash"))
        for typed, offered in (("enc", "encrypt"), ("decrypt x --of", "--offset"), ("keygen --type t", "tink")):
            call = f'COMP_WORDS=(atrest {typed}); COMP_CWORD={len(typed.split())}; _atrest atrest "${{COMP_WORDS[-1]}}"'
            self.assertEqual(
                peer("bash", "-c", f'. ./script; {call}; echo "${{COMPREPLY[@]}}"').decode().strip(), offered
            )

    def test_wrong_usage(self):
        for words, cause in (
            ("", "a command is missing"),
            ("encrpyt", "did you mean encrypt?"),
            ("dec", "did you mean decrypt?"),
            ("decrypt --ofset 1", "did you mean --offset?"),
            ("encrypt -output x", "did you mean --output?"),
            ("encrypt", "no key"),
            ("encrypt -i", "needs a value"),
            ("encrypt -i key.txt -o -a", "needs a value"),
            ("encrypt -i key.txt -o a -o b", "twice"),
            ("encrypt -i key.txt key.txt out", "with -o"),
            ("encrypt -i key.txt -p", "cannot be used with"),
            ("encrypt -i key.txt --context x", "needs --keyset"),
            ("encrypt --keyset keyset.json -a", "cannot be used with"),
            ("encrypt --keyset keyset.json --context-hex abc", "hex digits"),
            ("encrypt -r key.txt", "use -R"),
            ("encrypt -p", "no terminal"),
            ("encrypt -i keyset.json", "Tink keyset"),
            ("encrypt --keyset key.txt", "age identity"),
            ("decrypt -i -", "only once"),
            ("decrypt -i key.txt --offset -1", "whole number"),
            ("decrypt -i key.txt --length 1k", "whole number"),
            ("keygen --type rsa", "age, pq, tink, raw"),
            ("keygen new.txt", "with -o"),
            ("inspect", "FILE is missing"),
        ):
            with self.subTest(words):
                self.fails(2, cause, *words.split())
        self.fails(2, "not UTF-8", "encrypt", "-i", "key.txt", "-o", b"caf\xe9")

    def test_secrets_are_not_echoed(self):
        secret = read("key.txt").decode().split()[-1]
        for status, words in (
            (2, ["encrypt", "-r", secret]),
            (2, ["encrypt", "-R", "key.txt"]),
            (2, ["encrypt", f"--passphrase={secret[16:]}"]),
            (2, [secret]),
            (5, ["encrypt", "--passphrase", secret[16:]]),
            (5, ["encrypt", "--keyset", read("keyset.json").decode().replace("RAW", secret[16:])]),
            (5, ["decrypt", "-i", secret]),
        ):
            self.assertNotIn(secret[20:30], self.fails(status, "", *words).upper())

    def test_wrong_and_missing_keys(self):
        sealed = write("sealed", self.ok("encrypt", "-i", "key.txt"))
        self.fails(3, "no identity matches", "decrypt", "-i", write("other", self.ok("keygen")), sealed)
        self.fails(3, "no identity was given", "decrypt", sealed)
        self.fails(4, "it is an age file", "decrypt", "--keyset", "keyset.json", sealed)
        self.fails(2, "wrong way round", "decrypt", "-i", sealed, "key.txt")
        locked = write("locked", self.ok("encrypt", "--passphrase-file", write("pass", "right")))
        self.fails(3, "passphrase is wrong", "decrypt", "--passphrase-file", write("wrong", "right "), locked)
        self.fails(3, "no terminal", "decrypt", locked)
        self.fails(2, "line 2", "decrypt", "--passphrase-file", write("two", "right\nmore"), locked)
        self.fails(4, "over the limit", "decrypt", "-i", "/dev/zero", sealed)
        self.fails(4, "over the limit", "decrypt", stdin=read(locked).replace(b" 18\n", b" 21\n", 1))


class InspectTest(Case):
    def test_files_that_other_programs_wrote(self):
        with zipfile.ZipFile("zip", "w") as archive:
            archive.write("key.txt")
        with closing(sqlite3.connect("sqlite")) as database:
            database.execute("CREATE TABLE t(x)")
        files = [
            "zip",
            "sqlite",
            write("gzip", gzip.compress(b"x")),
            write("plist", plistlib.dumps({"a": 1}, fmt=plistlib.FMT_BINARY)),
            write("openssl", peer("openssl", "enc", "-aes-256-cbc", "-pbkdf2", "-k", "x")),
            write("age", self.ok("encrypt", "-i", "key.txt", "-a")),
            write("text", "hello"),
            write("unknown", self.ok("encrypt", "--keyset", "keyset.json", stdin=noise(999))),
        ]
        reports = json.loads(self.ok("inspect", "--json", *files))
        self.assertEqual([(report["path"], report["format"]) for report in reports], [(name, name) for name in files])
        self.assertEqual(self.ok("inspect", "unknown"), b"unknown: unknown, looks random, 1055 bytes\n")

    def test_a_wrong_extension_and_a_hostile_name(self):
        name = write("\x1b[2J\u009b\n.png", "hello")
        self.assertEqual(
            self.ok("inspect", name),
            rb"\u{1b}[2J\u{9b}\u{a}.png: text, 5 bytes, but its extension suggests png" + b"\n",
        )
        output = self.ok("inspect", "--json", name)
        self.assertTrue(output.strip().decode("ascii").isprintable())
        self.assertEqual([(r["path"], r["extensionDisagrees"]) for r in json.loads(output)], [(name, True)])

    def test_a_missing_file_does_not_hide_the_others(self):
        result = self.run_atrest("inspect", "--json", "missing", ATREST)
        self.assertEqual((result.returncode, len(json.loads(result.stdout))), (5, 1))
