"""`atrest audit` on generated containers, on our own vaults, and on an app before and after its migration."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

import tink
import tink.secret_key_access
from harness import AGE_KEYGEN, ATREST, Case, DeviceCase, fill, noise, peer, read, snapshot, write
from planted import CANARY, Container, binary
from sample_app import SampleApp


def audit(case, *arguments):
    result = case.run_atrest("audit", "--json", *arguments)
    case.assertEqual(result.stderr, b"")
    report = json.loads(result.stdout)
    case.assertEqual(result.returncode, any(not finding.get("inBaseline") for finding in report["findings"]))
    return report


def found(report):
    return {(finding["path"], finding["rule"]) for finding in report["findings"]}


class AuditTest(Case):
    SEEDS = 3
    maxDiff = None

    def setUp(self):
        super().setUp()
        write("canaries", f"\ufeff\r\n {CANARY} \r\n\r\n")
        os.mkdir("c")

    def test_every_secret_and_no_decoy(self):
        for seed in range(self.SEEDS):
            container = Container(f"c{seed}", seed)
            before = snapshot()
            report = audit(self, container.root, "--canary-file=canaries")
            self.assertEqual(snapshot(), before)
            left, missed = (
                [(finding["path"], finding["rule"], finding["location"]) for finding in report["findings"]],
                [],
            )
            for path, rule, place in sorted(container.expected, key=lambda entry: -len(entry[2])):
                match = next((entry for entry in left if entry[:2] == (path, rule) and place in entry[2]), None)
                left.remove(match) if match else missed.append((path, rule, place))
            self.assertEqual((missed, left), ([], []), f"missed, and false alarms, for seed {seed}")
            self.assertEqual([entry["path"] for entry in report["skipped"]], ["z/log.gz"])
            self.assertEqual(report["files"], sum(path.is_file() for path in container.root.rglob("*")))
            for form in ((), ("--json",), ("--sarif",)):
                output = self.run_atrest("audit", container.root, "--canary-file=canaries", *form).stdout.decode()
                self.assertEqual(
                    [secret for secret in container.secrets if isinstance(secret, str) and secret in output], []
                )

    def test_real_keys(self):
        peer(AGE_KEYGEN, "-o", "c/age")
        peer("openssl", "genrsa", "-traditional", "-out", "c/rsa", "1024")
        peer("openssl", "pkcs8", "-topk8", "-in", "c/rsa", "-passout", "pass:word", "-out", "c/locked")
        peer("openssl", "rsa", "-in", "c/rsa", "-pubout", "-out", "c/public")
        write("c/keyset", read("keyset.json"))
        write("c/in a log", b"loaded " + read("keyset.json"))
        with open("c/binary", "wb") as file:
            keyset = tink.json_proto_keyset_format.parse(read("keyset.json").decode(), tink.secret_key_access.TOKEN)
            file.write(tink.proto_keyset_format.serialize(keyset, tink.secret_key_access.TOKEN))
        expected = {("age", "age-identity"), ("rsa", "private-key")} | {
            (name, "tink-keyset") for name in ("keyset", "in a log", "binary")
        }
        self.assertEqual(found(audit(self, "c")), expected)

    def test_what_cannot_be_opened_is_listed_and_still_searched(self):
        os.mkfifo("c/pipe")
        os.symlink("../key.txt", "c/link")
        os.symlink("..", "c/loop")
        with closing(sqlite3.connect("whole")) as database:
            database.executescript(fill(300) + f"UPDATE t SET body = '{CANARY}' WHERE id = 200")
        write("c/corrupt", read("whole")[:4096] + noise(4096) + read("whole")[8192:])
        write("c/no header", b"SQLite format 3\0" + noise(999) + CANARY.encode())
        bomb = [CANARY]
        for _ in range(22):
            bomb = [bomb, bomb, bomb]
        write("c/bomb", binary(bomb))
        write("c/cut", binary({"a": CANARY, "b": "c" * 99})[:-9])
        write("c/deep", f"<plist>{'<array>' * 100_000}<string>{CANARY}</string>")
        report = audit(self, "c", "--canary-file=canaries")
        broken = {
            "corrupt": "corrupt",
            "no header": "header",
            "bomb": "limit",
            "cut": "not a valid",
            "deep": "nested more deeply",
        }
        self.assertEqual(found(report), {(name, "canary") for name in broken})
        reasons = {entry["path"]: entry["reason"] for entry in report["skipped"]}
        for name, cause in {**broken, "pipe": "pipe", "link": "link", "loop": "link"}.items():
            self.assertIn(cause, reasons.pop(name))
        self.assertEqual(reasons, {})
        self.fails(5, "typo", "audit", "c", "typo")
        self.fails(2, "canary 1 has 3 bytes", "audit", "c", "--canary-file", write("short", "abc"))
        self.fails(2, "JSON report", "audit", "c", "--baseline=canaries")

    def test_names_are_secrets_too(self):
        token, canary = "gh" + "p_" + "a1B2" * 9, "typed-7Hq2x"
        write(f"c/{canary}.log", "pin=4711 pwd=hunter22x")
        write("c/short", json.dumps({"user_4711": {"pwd": "hunter22x"}}))
        write(
            os.fsdecode(b"c/\x1b[2J\xff"),
            json.dumps({token: {"pin": "4711"}, "ann@example.com": {"pwd": "hunter22x"}, "hunter22x": {"otp": 9911}}),
        )
        for form in ((), ("--json",), ("--sarif",)):
            output = self.run_atrest("audit", "c", "--canary-file", write("canaries", canary), *form).stdout.decode()
            self.assertEqual(
                [text for text in (token, canary, "hunter22x", "ann@example.com", "4711", "\x1b") if text in output], []
            )
        self.assertIn(("….log", "canary"), found(audit(self, "c", "--canary-file=canaries")))

    def test_baselines_and_sarif(self):
        write("c/a b.log", "password=first-Secret1\n")
        write("base", json.dumps(audit(self, "c")))
        write("c/a b.log", "a new first line\npassword=first-Secret1\n")
        self.assertIn(b"0 new findings", self.ok("audit", "c", "--baseline=base"))
        write("c/a b.log", "password=first-Secret1\npassword=other-Secret2\n")
        self.assertEqual(
            [finding["inBaseline"] for finding in audit(self, "c", "--baseline=base")["findings"]], [True, False]
        )
        (run,) = json.loads(self.run_atrest("audit", "c", "--baseline=base", "--sarif").stdout)["runs"]
        self.assertEqual([result["baselineState"] for result in run["results"]], ["unchanged", "new"])
        place = {"artifactLocation": {"uri": "a%20b.log"}, "region": {"byteOffset": 32}}
        self.assertEqual(run["results"][1]["locations"], [{"physicalLocation": place}])
        self.assertIn(run["results"][1]["ruleId"], [rule["id"] for rule in run["tool"]["driver"]["rules"]])

    def test_a_baseline_counts_what_is_not_listed(self):
        lines = [f"password=hunter{number}x\n" for number in range(1101)]
        write("c/log", "".join(lines[:1100]))
        write("base", self.run_atrest("audit", "c", "--json").stdout)
        self.ok("audit", "c", "--baseline=base")
        write("c/log", "".join(lines))
        self.assertEqual(self.run_atrest("audit", "c", "--baseline=base").returncode, 1)

    def test_the_remedies_work(self):
        write("c/it's.plist", binary({"my $token": "abc123xyz", "theme": "dark"}))
        with closing(sqlite3.connect("c/db")) as database:
            database.executescript("CREATE TABLE user(id PRIMARY KEY, pwd); INSERT INTO user VALUES (1, 'hunter22x')")
        self.ok("vault", "init", "VAULT", "-i", "key.txt")
        remedies = [finding["remedy"] for finding in audit(self, "c")["findings"]]
        self.assertEqual(len(remedies), 2)
        for remedy in remedies:
            peer("sh", "-c", remedy.replace("atrest", ATREST, 1) + " -i key.txt")
        self.assertEqual(audit(self, "c")["findings"], [])


class OwnDataTest(DeviceCase):
    def test_a_vault_of_every_kind_is_clean(self):
        os.mkdir("c")
        key = ("-i", "key.txt")
        protectors = ("--passphrase-file", write("pass", "canary pass"), "--device=secret-service", "--device=tpm")
        self.ok("vault", "init", "c/v", *key, *protectors)
        self.ok("vault", "put", "c/v", "canary", *key, stdin=b"canary" * 99_999)
        self.ok("prefs", "set", "c/v", "password", "canary", *key)
        self.ok(
            "vault", "drop", "c/v", "canary", "-r", self.ok("vault", "recipient", "c/v", *key).strip(), stdin=b"canary"
        )
        self.ok("db", "sql", "password", "--create", "--vault=c/v", *key, fill(999))
        self.ok("encrypt", *key, "-a", "-o", "c/armored", stdin=noise(999_999))
        self.ok("key", "create", "--device=tpm", "-o", "c/private.key")
        report = audit(self, "c", "--canary-file", write("canaries", "canary"))
        self.assertEqual((report["findings"], report["skipped"]), ([], []))

    def test_an_app_is_clean_after_its_migration(self):
        app = SampleApp("app")
        arguments = (app.root, "--canary-file", write("canaries", "canary"))
        places = {
            "Documents/session.json": {"key"},
            "Library/app.sqlite": {"password"},
            "Library/Preferences/sample.plist": {"token", "legacy-dictionary"},
        }
        expected = {(path, rule) for path, rules in places.items() for rule in rules | {"canary"}}
        self.assertEqual(found(audit(self, *arguments)), expected)
        subprocess.run(app.command, env=app.environment, stdout=subprocess.DEVNULL, check=True)
        report = audit(self, *arguments)
        self.assertEqual((report["findings"], report["skipped"]), ([], []))
        self.assertGreater(report["files"], len(app.files))
