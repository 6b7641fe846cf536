"""An app's container with secrets planted in every kind of place, and decoys beside them."""

import base64
import gzip
import hashlib
import json
import plistlib
import random
import shutil
import sqlite3
import struct
import uuid
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from urllib.parse import quote, quote_plus

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import noise
from sample_app import PNG, aes, dictionary

CANARY = "Пароль/c@nary 7731+x"
LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
NAMES = {
    "password": """password userPassword DB_PASSWORD wifi-passphrase pwd syncPassword kPasswordKey
        パスワード Пароль пароль_пользователя""",
    "token": """token accessToken refresh_token X-Auth-Token AUTHTOKEN com.example.session.token
        アクセストークン токен токенДоступа""",
    "key": "apiKey API_KEY secret_key privateKey encryptionKey 秘密鍵 APIキー ключ_шифрования секретныйКлюч",
    "pin": "pin PIN userPin pin_code 暗証番号 ＰＩＮコード пин-код",
}
FILL = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900) INSERT INTO {} SELECT {} FROM n;"


def b64(data):
    return base64.b64encode(data).decode()


def keyed_archive(members):
    count, uid = len(members), plistlib.UID
    root = {
        "$class": uid(2),
        "NS.keys": [uid(3 + n) for n in range(count)],
        "NS.objects": [uid(3 + count + n) for n in range(count)],
    }
    objects = ["$null", root, {"$classname": "NSDictionary", "$classes": ["NSDictionary"]}, *members, *members.values()]
    return {"$archiver": "NSKeyedArchiver", "$version": 100000, "$top": {"root": uid(1)}, "$objects": objects}


def cookies(pairs):
    records = []
    for name, value in pairs.items():
        strings = [text.encode() + b"\0" for text in ("example.com", name, "/", value)]
        offsets = [56 + len(b"".join(strings[:n])) for n in range(5)]
        records.append(struct.pack("<8I8x2d", offsets[4], 0, 1, 0, *offsets[:4], 8e8, 7e8) + b"".join(strings))
    offsets = [12 + 4 * len(records) + len(b"".join(records[:n])) for n in range(len(records))]
    page = b"\0\0\1\0" + struct.pack(f"<{len(records) + 2}I", len(records), *offsets, 0) + b"".join(records)
    return b"cook" + struct.pack(">2I", 1, len(page)) + page + bytes(4)


def binary(value):
    return plistlib.dumps(value, fmt=plistlib.FMT_BINARY)


class Container:
    """`expected` has the path, rule and a part of the location of each finding. `secrets` must not be shown."""

    def __init__(self, folder, seed):
        self.root, self.random = Path(folder), random.Random(seed)
        self.expected, self.secrets = [], [CANARY]
        for plant in (
            self.documents,
            self.live_rows,
            self.old_rows,
            self.texts,
            self.canaries,
            self.weak_encryption,
            self.decoy_files,
        ):
            plant()

    def write(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def letters(self, count, alphabet=LETTERS):
        return "".join(self.random.choices(alphabet, k=count))

    def plant(self, path, rule, location, secret=None):
        self.expected.append((path, rule, location))
        self.secrets.append(secret or (self.letters(6, "123456789") if rule == "pin" else "s3" + self.letters(20)))
        return self.secrets[-1]

    def jwt(self):
        parts = (b'{"alg":"HS256"}', json.dumps({"sub": self.letters(9)}).encode(), self.random.randbytes(32))
        return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)

    def decoys(self):
        digest = hashlib.sha256(self.random.randbytes(9)).hexdigest()
        identifier = str(uuid.UUID(bytes=self.random.randbytes(16), version=4))
        return {
            **{"hasPassword": True, "pinEnabled": "true", "passwordLength": 12, "tokenCount": 123456, "pin": False},
            **{
                "tokenExpiresAt": "2026-01-02T03:04:05Z",
                "token_expiry": 1767322245,
                "lastPasswordChange": 1767322245000,
            },
            **{"deviceId": identifier, "sessionId": identifier, "keyId": identifier, "requestID": "4111111111111111"},
            **{
                "passwordHash": digest,
                "cacheKey": digest,
                "sha256": digest,
                "publicKey": b64(self.random.randbytes(32)),
            },
            **{
                "pinIcon": "map_pin@2x.png",
                "keyImage": "ic_key@3x.png",
                "avatar": "password@2x.png",
                "token_type": "Bearer",
            },
            **{
                "shipping": "1234",
                "spinner": 4711,
                "pinned": "2024",
                "opinion": "123456",
                "mapping": 9876,
                "keyboard": "qwerty123",
            },
            **{
                "password": "********",
                "secret": "",
                "accessToken": "<redacted>",
                "forgotPassword": "Forgot your password?",
            },
            **{
                "nextPageToken": self.letters(24),
                "sortKey": "modified",
                "monkey": self.letters(32),
                "длина_пароля": 1024,
            },
            **{
                "パスワードの長さ": "1234",
                "キーワード": self.letters(12),
                "подключение": self.letters(12),
                "price": 0.4111111111111111,
            },
            **{"cameraAuthorization": "notDetermined", "iconPassword": "lock.fill", "new_password": "新しいパスワード"},
            **{"timeSinceLastPassword": 86400, "selectedPin": 10234, "apiKey": "YOUR_API_KEY", "key": digest[:32]},
        }

    def named(self, path, within=""):
        return {name: self.plant(path, rule, within + name) for rule, names in NAMES.items() for name in names.split()}

    def documents(self):
        for path, dump in (("a/binary.dat", binary), ("a/xml", plistlib.dumps), ("a/json.png", json.dumps)):
            members = {"noise": self.decoys(), "list": [1, self.named(path, "list[1].")]}
            members["pairs"] = [
                {"name": "password", "value": self.plant(path, "password", "pairs[0].value")},
                {"key": "theme", "value": "dark"},
            ]
            members["inner"] = json.dumps({"otp": int(self.plant(path, "pin", "inner > otp"))})
            members["to"] = self.plant(path, "email", "to", "taro.yamada@example.co.jp")
            self.write(path, dump(members))
        path = "Library/Preferences/app.plist"
        archive = keyed_archive(
            {"password": self.plant(path, "password", "user > root.password"), "name": "Ann", "hasPin": True}
        )
        nested = binary({"deep": plistlib.dumps({"pin": self.plant(path, "pin", "data > deep > pin")})})
        session = self.plant(path, "jwt", "session", self.jwt())
        self.write(
            path, binary({"user": binary(archive), "data": nested, "session": session, "date": datetime(2026, 1, 1)})
        )
        text = plistlib.dumps(keyed_archive_as_xml({"apiKey": self.plant("archive", "key", "root.apiKey")}))
        self.write("archive", text)
        jar = {
            "PHPSESSID": self.plant("Cookies", "token", "example.com.PHPSESSID"),
            "lang": "en",
            "_ga": "GA1.2.1234567.7654321",
        }
        self.write("Cookies", cookies(jar))

    def database(self, path, script, keep=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        live = self.root / (path + ".live")
        with closing(sqlite3.connect(live, isolation_level=None)) as database:
            database.executescript("PRAGMA secure_delete = OFF;" + script)
            # Copied while it is open, as from a running app.
            for suffix in {"", keep}:
                shutil.copy(f"{live}{suffix}", f"{self.root / path}{suffix}")
        for leftover in live.parent.glob(live.name + "*"):
            leftover.unlink()

    def live_rows(self):
        plant, decoys = partial(self.plant, "db/model"), self.decoys()
        blob = binary({"pad": noise(30_000), "token": plant("token", "ZBLOB > token, row 3")})
        self.database(
            "db/model",
            f"""CREATE TABLE Z_PRIMARYKEY(Z_ENT);
            CREATE TABLE ZUSER(Z_PK INTEGER PRIMARY KEY, ZUSERPASSWORD, ZPIN, ZSHIPPING, ZBLOB);
            {FILL.format("ZUSER", "i, NULL, NULL, 1000 + i, randomblob(48)")}
            UPDATE ZUSER SET ZUSERPASSWORD = '{plant("password", "table ZUSER, column ZUSERPASSWORD, row 700")}',
              ZPIN = {plant("pin", "column ZPIN, row 700")} WHERE Z_PK = 700;
            UPDATE ZUSER SET ZBLOB = x'{blob.hex()}' WHERE Z_PK = 3;
            CREATE TABLE "odd ""one"(
              a AS (1), /* b, */ [api key] TEXT CHECK (1 IN (1, 2)), id, PRIMARY KEY (id)) WITHOUT ROWID;
            INSERT INTO "odd ""one" VALUES ('{plant("key", 'table odd "one, column api key')}', 5);
            CREATE TABLE ItemTable(key TEXT UNIQUE, value BLOB);
            INSERT INTO ItemTable VALUES ('authToken', x'{plant("token", "ItemTable").encode("utf-16-le").hex()}');
            CREATE TABLE noise({", ".join(decoys)});
            INSERT INTO noise VALUES ({", ".join(map(repr, decoys.values()))});""",
        )
        plant = partial(self.plant, "db/wal-wal", "password")
        self.database(
            "db/wal",
            f"""PRAGMA encoding = 'UTF-16be'; PRAGMA journal_mode = WAL; CREATE TABLE login(user, password);
            INSERT INTO login VALUES ('ann', '{plant("column password, row 1, deleted")}');
            UPDATE login SET password = '{plant("table login, column password, row 1")}';""",
            keep="-wal",
        )

    def old_rows(self):
        self.database(
            "db/journal",
            f"""PRAGMA journal_mode = PERSIST; CREATE TABLE login(user, password);
            INSERT INTO login VALUES ('ann', '{self.plant("db/journal-journal", "password", "column password")}');
            PRAGMA secure_delete = ON; UPDATE login SET password = NULL;""",
            keep="-journal",
        )
        plant, token = partial(self.plant, "db/free"), "gh" + "p_" + self.letters(36)
        self.database(
            "db/free",
            f"""CREATE TABLE note(a, b); {FILL.format("note", "i, zeroblob(99)")} CREATE TABLE kept(a);
            UPDATE note SET b = '{plant("jwt", "row 500, deleted", self.jwt())}' WHERE a = 500; DELETE FROM note;
            INSERT INTO kept VALUES ('one'), ('was {plant("service-token", "offset", token)} '), ('two');
            DELETE FROM kept WHERE rowid = 2;""",
        )
        plant = partial(self.plant, "db/deleted")
        self.database(
            "db/deleted",
            f"""CREATE TABLE one(id INTEGER PRIMARY KEY, pwd); CREATE TABLE pairs(key, value);
            CREATE TABLE every(a, b, pin); CREATE TABLE dropped(a, b, c, token); CREATE TABLE city(a, b, c);
            CREATE TABLE long(a);
            INSERT INTO one VALUES (1, NULL), (2, '{plant("password", "table one, column pwd, deleted")}'), (3, NULL);
            INSERT INTO pairs VALUES ('apiKey', '{plant("key", "table pairs, column value, deleted")}'), ('a', 'b');
            INSERT INTO every VALUES ('some', 'text', '{plant("pin", "table every, column pin, row 1, deleted")}');
            INSERT INTO dropped VALUES (1, 2, 3, '{plant("token", "perhaps table dropped, column token")}');
            {FILL.format("city", "i, 'Osaka', 1000 + i")}
            INSERT INTO long VALUES (printf('%4575s%s%8000s', '', '{CANARY}', ''));
            DROP TABLE dropped; DROP TABLE city; DELETE FROM long;
            DELETE FROM one WHERE id = 2; DELETE FROM pairs WHERE key != 'a'; DELETE FROM every;""",
        )
        self.expected.append(("db/deleted", "canary", "deleted"))

    def texts(self):
        key = ec.generate_private_key(ec.SECP256R1())
        pem, der = (
            key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
            for encoding in (serialization.Encoding.PEM, serialization.Encoding.DER)
        )
        self.write("b/der", self.plant("b/der", "private-key", "offset 0", der))
        lines = [
            ("password", "login user=ann password={} ok", None),
            ("password", 'body {{\\"password\\":\\"{}\\"}}', None),
            ("password", "Пароль пользователя: {}", None),
            ("password", '<string name="userPassword">{}</string>', None),
            ("password", 'Login(password: Optional("{}"))', None),
            ("password", "result=invalid pwd={}", "Sunshine!"),
            ("secret", '<item name="client_secret" value="{}"/>', noise(16).hex()),
            ("pin", "暗証番号：{}", None),
            ("key", "API key: {}", None),
            ("token", "GET /feed?access_token={}&page=2", None),
            ("token", "Authorization: Basic {}", b64(b"ann:" + noise(9))),
            ("jwt", "Authorization: Bearer {}", self.jwt()),
            ("service-token", "using {}", "AK" + "IA" + self.letters(15, "ABCDEFGH") + "7"),
            ("service-token", "using {}", "sk_" + "live_4" + self.letters(23)),
            ("url-credentials", "postgres://ann:{}@db.example.com/notes", None),
            ("card-number", "paid with {}", "4012 8888 8888 1881"),
            ("card-number", "card={}", "378282246310005"),
            ("email", "sent to <{}>", "ivan.petrov@example.ru"),
            ("private-key", "{}", pem.decode()),
        ]
        noise_lines = [
            f"2026-01-02T03:04:05.678Z INFO {name}={value} took 12 ms" for name, value in self.decoys().items()
        ]
        noise_lines += [f"job {self.random.randrange(4 * 10**15, 5 * 10**15)} done" for _ in range(200)]
        noise_lines += [
            "invalid password: too short",
            "https://example.com:8080/a@b",
            "-----BEGIN PRIVATE KEY----- is the label",
        ]
        for path, encoding, frame in (
            ("b/log", "utf-8", b""),
            ("b/wide", "utf-16", b""),
            ("b/narrow.bin", "utf-8", b"\xff\0"),
            ("b/big.bin", "utf-16-be", b"\xff\xff\0\0"),
        ):
            planted = [form.format(self.plant(path, rule, "offset", secret)) for rule, form, secret in lines]
            text = "\r\n".join(self.random.sample(noise_lines + planted, len(noise_lines + planted)))
            self.write(path, (noise(70_000) + frame if frame else b"") + text.encode(encoding) + frame)
        self.write("b/token.txt", self.plant("b/token.txt", "token", "offset 0") + "\n")

    def canaries(self):
        raw = CANARY.encode()
        forms = [
            raw,
            CANARY.encode("utf-16-le"),
            CANARY.encode("utf-16-be"),
            raw.hex().encode(),
            raw.hex().upper().encode(),
        ]
        forms += [
            text.encode() for text in (quote(CANARY), quote(CANARY, safe=""), quote_plus(CANARY), json.dumps(CANARY))
        ]
        forms += [
            encode(b"?" * shift + raw + b"!")
            for shift in (0, 1, 2, 40)
            for encode in (base64.encodebytes, base64.urlsafe_b64encode)
        ]
        forms.append((b"?" + raw).hex(" ", -4).encode())
        for number, form in enumerate(forms):
            self.expected.append((f"c/{number}", "canary", "offset"))
            self.write(f"c/{number}", PNG + noise(self.random.randrange(900_000)) + b"\xff\xff" + form + b"\xff\xff")

    def weak_encryption(self):
        self.write("d/defaults", binary({"account": dictionary(b"text")}))
        self.write("d/ecb", aes(b"the same sixteen" * 9 + noise(500), iv=None))
        self.write("e/record", json.dumps({"key": noise(32).hex(), "iv": noise(16).hex(), "data": b64(aes(noise(99)))}))
        self.write("f/aes.key", noise(32))
        self.write("f/notes", aes(noise(5000)))
        self.expected += [("d/defaults", "legacy-dictionary", "account"), ("d/ecb", "ecb", "offset")]
        self.expected += [
            (path, rule, "") for path in ("e/record", "f/aes.key") for rule in ("key", "key-beside-ciphertext")
        ]

    def decoy_files(self):
        self.write("z/photo.jpg", b"\xff\xd8\xff\xe0" + self.random.randbytes(4_000_000))
        self.write("z/random", self.random.randbytes(4_000_000))
        self.write("z/cbc", aes(bytes(4000)))
        self.write("z/zeros", bytes(100_000))
        self.write("z/base64", base64.encodebytes(self.random.randbytes(2_000_000)))
        self.write("z/uuids", b"".join(uuid.UUID(bytes=noise(n)[:16], version=4).bytes for n in (16, 16, 17)))
        self.write("z/empty", b"")
        self.write("z/log.gz", gzip.compress(b"text"))


def keyed_archive_as_xml(members):
    def spelled(value):
        if isinstance(value, plistlib.UID):
            return {"CF$UID": value.data}
        if isinstance(value, dict):
            return {key: spelled(member) for key, member in value.items()}
        return [spelled(member) for member in value] if isinstance(value, list) else value

    return spelled(keyed_archive(members))
