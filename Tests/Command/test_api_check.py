"""The check of the public API tells what breaks a program from what does not."""

import sys
import unittest

from harness import ROOT

sys.path.append(str(ROOT / "scripts"))
from check_api import Interface, breaks  # noqa: E402

READ = (("linux", "Vault.read()"), "public func read() throws")
STATE = (("linux", "State"), "public enum State")


class BreakTest(unittest.TestCase):
    def test_what_counts(self):
        old = Interface({READ, STATE})
        for new, cause in (
            (Interface({STATE}), "gone or changed"),
            (Interface({READ, STATE, (READ[0], "public func read() async throws")}), "async overload"),
            (Interface({READ, STATE}, {(STATE[0], "another")}), "now demands another"),
        ):
            self.assertIn(cause, " ".join(breaks(old, new)))
        self.assertEqual(breaks(old, Interface({READ, STATE, (("linux", "Vault.more()"), "public func more()")})), [])
