"""Each rule of scripts/style.py finds what it is for, and lets the plain form pass."""

import sys
import unittest

from harness import ROOT

sys.path.append(str(ROOT / "scripts"))
from style import findings  # noqa: E402


class StyleTest(unittest.TestCase):
    def test_rules(self):
        for path, bad, good in (
            ("Sources/A.swift", "    (self.a, b) = (a, 1)", "    let (a, b) = (x + 1).quotientAndRemainder(of: 2)"),
            ("Sources/A.swift", "let (a, b): (Int, Int) = (\n", "let (a, b) = try open(name)"),
            ("Sources/A.swift", "let a: Locked<Int> = Locked(0)", "let a: Data = Data(b) + [0]"),
            ("Tests/A.swift", "#expect(try a(1) == b && c)", "#expect(all.contains { $0 > 0 && $0 < 1 })"),
            ("Sources/AtRest/Files/A.swift", 'run("SELECT 1")', "files.select(1)"),
            ("Sources/AtRestCore/A.swift", "DispatchQueue(label: a)", "WorkerPool.shared.start(a)"),
        ):
            self.assertEqual(len(findings(path, bad)), 1, bad)
            self.assertEqual(findings(path, good), [])
