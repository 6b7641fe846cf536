"""`atrest key` and device protectors, against swtpm, gnome-keyring, age, openssl and Python's cryptography."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF
from harness import AGE, AGE_KEYGEN, ATREST, DeviceCase, Terminal, noise, peer, read, wait_until, write

PEM = serialization.Encoding.PEM
SECRETS = ("--session", "-d", "org.freedesktop.secrets", "-o", "/org/freedesktop/secrets", "-m")
LOGIN = "objectpath '/org/freedesktop/secrets/collection/login'"


def derive(private, public, info, length):
    return X963KDF(SHA256(), length, info).derive(private.exchange(ec.ECDH(), public))


def ecies_cipher(private, public, share, is_zero):
    derived = derive(private, public, share, 32)
    return AESGCM(derived[:16]), bytes(16) if is_zero else derived[16:]


class KeyTest(DeviceCase):
    def create(self, device, usage="agreement"):
        name = f"{device}-{usage}"
        self.ok("key", "create", "--device", device, "--usage", usage, "-o", name)
        return name, write(name + ".pem", self.ok("key", "public", name))

    def test_signatures_agree_with_openssl(self):
        for device in ("tpm", "software"):
            key, public = self.create(device, "signing")
            self.ok("key", "sign", key, "-o", "sig", write("data", noise(300_000)))
            self.assertIn(b"OK", peer("openssl", "dgst", "-sha256", "-verify", public, "-signature", "sig", "data"))
            self.fails(2, "for signing", "key", "agree", key, public)
            self.fails(2, "for signing", "key", "public", key, "--age")
        write("sig", peer("openssl", "dgst", "-sha256", "-sign", key, "data"))
        self.assertEqual(self.ok("key", "verify", public, "sig", "data"), b"ok\n")
        self.fails(1, "not this key's", "key", "verify", public, "sig", stdin=b"other")
        self.fails(1, "malformed", "key", "verify", public, write("cut", read("sig")[:-1]), "data")

    def test_agreement_and_ecies_agree_with_cryptography(self):
        theirs = ec.generate_private_key(ec.SECP256R1())
        share = theirs.public_key().public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        )
        write("theirs.pem", theirs.public_key().public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo))
        write("bare", peer("openssl", "ecparam", "-name", "prime256v1", "-genkey"))
        for key, public in (
            self.create("tpm"),
            self.create("software"),
            ("bare", write("bare.pem", self.ok("key", "public", "bare"))),
        ):
            ours = serialization.load_pem_public_key(read(public))
            digits = self.ok("key", "agree", key, "theirs.pem", "--info", "é", "--length", "70")
            self.assertEqual(digits.decode(), derive(theirs, ours, "é".encode(), 70).hex() + "\n")
            for form in ((), ("--zero-iv",)):
                cipher, iv = ecies_cipher(theirs, ours, share, form)
                message = share + cipher.encrypt(iv, b"to us", None)
                self.assertEqual(self.ok("key", "open", key, *form, stdin=message), b"to us")
                sealed = self.ok("key", "seal", "theirs.pem", *form, stdin=b"to them")
                sender = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), sealed[:65])
                cipher, iv = ecies_cipher(theirs, sender, sealed[:65], form)
                self.assertEqual(cipher.decrypt(iv, sealed[65:], None), b"to them")
            self.fails(4, "cut short", "key", "open", key, stdin=message[:80])
            self.fails(4, "curve", "key", "open", key, stdin=message[:9] + bytes(9) + message[18:])
            self.fails(3, "changed", "key", "open", key, stdin=message)

    def test_real_age_encrypts_to_a_tpm_key(self):
        if b"-pq" not in subprocess.run([AGE_KEYGEN, "--help"], capture_output=True).stderr:
            self.skipTest("this age is older than p256tag")
        key, _ = self.create("tpm")
        recipient = self.ok("key", "public", key, "--age").decode().strip()
        write("sent", peer(AGE, "-r", recipient, stdin=noise(70_000)))
        self.assertEqual(self.ok("decrypt", "-i", "key.txt", "-i", key, "sent"), noise(70_000))
        self.assertEqual(self.ok("decrypt", "-i", key, stdin=self.ok("encrypt", "-r", recipient, stdin=b"x")), b"x")
        self.fails(3, "no identity matches", "decrypt", "-i", self.create("software")[0], "sent")
        self.fails(3, "another TPM", "decrypt", "-i", key, "sent", env=os.environ | self.start_services())

    def test_key_files(self):
        key, public = self.create("tpm")
        self.fails(2, "never overwritten", "key", "create", "--device", "software", "-o", key)
        self.fails(2, "never overwritten", "key", "seal", public, "-o", key)
        self.fails(2, "private key", "key", "seal", key)
        self.fails(2, "no secure-enclave", "key", "create", "--device", "secure-enclave", "-o", "new")
        self.fails(2, "P-256", "key", "public", write("other", peer("openssl", "genpkey", "-algorithm", "ed25519")))
        self.fails(2, "device key", "vault", "init", "v", "-i", key)
        for environment, cause in (
            ({"OPENSSL_MODULES": "."}, "install tpm2-openssl"),
            ({"TPM2OPENSSL_TCTI": "swtpm:path=none"}, "does not answer"),
        ):
            self.fails(3, cause, "key", "agree", key, public, env=os.environ | environment)
        bare = write("bare", read(key)[read(key).index(b"-----") :].replace(b"\n", b"\r\n"))
        self.assertEqual(self.ok("key", "public", bare), read(public))
        self.fails(2, "--yes", "key", "delete", key)
        for other in ("key.txt", "other"):
            self.fails(2, "not a device key", "key", "delete", other, "--yes")
        lines, foreign = read(key).splitlines(True), read(self.create("software")[0]).splitlines(True)
        self.fails(2, "not its own", "key", "public", write("swapped", b"".join([*lines[:2], foreign[2], *lines[3:]])))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: self.ok("key", "create", "--device", "tpm", "-o", f"k{number}"), range(12)))
        self.assertEqual(peer("tpm2_getcap", "handles-transient"), b"")
        for _ in range(2):
            self.ok("key", "delete", key, "--yes")
        self.assertFalse(Path(key).exists())


class ProtectorTest(DeviceCase):
    def init(self, *options):
        result = self.run_atrest("vault", "init", "v", "--device", *options, "--recovery-key-out", "recovery.txt")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.ok("vault", "put", "v", "f", "-i", "recovery.txt", stdin=b"hello")
        return result.stderr

    def test_each_failure_of_the_keyring_is_told_apart(self):
        self.init("secret-service")
        get = ("vault", "get", "v", "f")
        self.assertEqual(self.ok(*get), b"hello")
        self.fails(3, "not in the secret-service", *get, env=os.environ | self.start_services())
        no_bus = os.environ | {"DBUS_SESSION_BUS_ADDRESS": "unix:path=none"}
        self.fails(3, "no session bus", *get, env=no_bus)
        self.fails(
            3,
            "no session bus",
            "vault",
            "init",
            "w",
            "--device",
            "secret-service",
            "--recovery-key-out",
            "r",
            env=no_bus,
        )
        config = Path(os.environ["XDG_RUNTIME_DIR"]).with_name("bus.conf")
        result = subprocess.run(["dbus-run-session", "--config-file", config, ATREST, *get], capture_output=True)
        self.assertEqual((result.returncode, b"no Secret Service is running" in result.stderr), (3, True))

        peer("gdbus", "call", *SECRETS, "org.freedesktop.Secret.Service.Lock", f"[{LOGIN}]")
        for command in (
            get,
            ("vault", "init", "w", "--device", "secret-service"),
            ("vault", "destroy", "v", "--yes", "--device", "secret-service"),
        ):
            self.fails(3, "keyring is locked", *command)
        home = Path(os.environ["XDG_RUNTIME_DIR"]).parent
        unlock = ["gnome-keyring-daemon", "--foreground", "--replace", "--unlock", "--components=secrets"]
        daemon = self.enterContext(
            subprocess.Popen(
                unlock,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"HOME": str(home)},
            )
        )
        self.addCleanup(daemon.kill)
        daemon.stdin.write(b"test")
        daemon.stdin.close()
        wait_until(lambda: self.run_atrest(*get).stdout == b"hello")

        self.assertIn(b"AtRest", peer("secret-tool", "search", "application", "atrest"))
        self.ok("vault", "destroy", "v", "--yes", "--device", "secret-service")
        self.assertEqual(peer("secret-tool", "search", "application", "atrest"), b"")

    def test_a_copy_on_another_tpm_needs_the_recovery_key(self):
        self.init("tpm")
        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(set(pool.map(lambda _: self.ok("vault", "get", "v", "f"), range(8))), {b"hello"})
        other = os.environ | self.start_services()
        self.fails(3, "another TPM", "vault", "get", "v", "f", env=other)
        self.ok("vault", "add-protector", "v", "--device", "tpm", "-i", "recovery.txt", env=other)
        self.assertEqual([self.ok("vault", "get", "v", "f", env=env) for env in (other, None)], [b"hello"] * 2)
        self.assertEqual(
            [one["kind"] for one in json.loads(self.ok("vault", "protectors", "v", "--json"))],
            ["tpm", "identity", "tpm"],
        )

    def test_a_pin(self):
        self.assertIn(b"counts no attempts", self.init("tpm", "--pin-file", write("pin", "1234\r\n")))
        get = ("vault", "get", "v", "f")
        self.assertEqual(self.ok(*get, "--pin-file", write("same", "1234")), b"hello")
        self.fails(3, "PIN is wrong", *get, "--pin-file", write("wrong", "1235"))
        self.fails(3, "--pin-file", *get)
        self.fails(3, "another TPM", *get, "--pin-file", "pin", env=os.environ | self.start_services())
        self.fails(2, "needs --device tpm", "vault", "init", "w", "--device", "secret-service", "--pin-file", "pin")
        self.assertEqual(Terminal(ATREST, *get).answer("PIN for", "1234\n").wait_for("hello").finish(), 0)
        self.ok("db", "sql", "notes", "--vault", "v", "--pin-file", "pin", "--create", "SELECT 1")
        result = self.run_atrest("vault", "add-protector", "v", "--new-identity", "key.txt", "--pin-file", "pin")
        self.assertIn(b"without the PIN", result.stderr)
