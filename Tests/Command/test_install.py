"""The installed command needs nothing of the checkout or the toolchain."""

import os
from pathlib import Path
from unittest import skipIf

from harness import ATREST, PRODUCTS, ROOT, Case, noise, peer, read, write


class InstallTest(Case):
    @skipIf(PRODUCTS, "only the shipped build is linked statically")
    def test_it_stands_alone(self):
        for _ in ("new", "over itself"):
            peer(ROOT / "scripts/install", ATREST, "my prefix")
        installed = sorted(
            str(path.relative_to("my prefix")) for path in Path("my prefix").rglob("*") if path.is_file()
        )
        completions = [
            "bash-completion/completions/atrest",
            "fish/vendor_completions.d/atrest.fish",
            "zsh/site-functions/_atrest",
        ]
        self.assertEqual(
            installed,
            sorted(
                ["bin/atrest", *("share/" + name for name in [*completions, "doc/atrest/LICENSE", "man/man1/atrest.1"])]
            ),
        )
        command = "my prefix/bin/atrest"
        self.assertLess(os.stat(command).st_size, os.stat(ATREST).st_size)
        self.assertNotRegex(peer("ldd", command), b"(?i)swift|foundation|dispatch")
        for arguments in (("init", "v"), ("put", "v", "a", write("in", noise(99_999)))):
            peer("env", "-i", command, "vault", *arguments, "-i", "key.txt")
        self.assertEqual(peer("env", "-i", command, "vault", "get", "v", "a", "-i", "key.txt"), read("in"))
