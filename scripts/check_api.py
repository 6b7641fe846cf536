"""Fails when the public API has lost or changed something that a given commit offered.

It compares symbol graphs, because SwiftPM's own check takes `package` declarations for public ones.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT: Path = Path(__file__).resolve().parent.parent
OTHERS: tuple[str, ...] = ("AtRestCLI", "AtRestBenchmarks", "AtRestFuzzing", "AtRestTest", "AtRestPackage")


def graphs(root: Path) -> Iterator[Any]:
    """Of the libraries as Linux builds them, and as Apple's systems do."""
    for package in (root, root / "AppleCheck"):
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-emit-symbol-graph", "-emit-symbol-graph-dir", folder]
            command = ["swift", "build", "--quiet", "--package-path", str(package), "--scratch-path", folder + "/build"]
            subprocess.run([*command, *(word for flag in flags for word in ("-Xswiftc", flag))], check=True)
            for path in Path(folder).glob("AtRest*.symbols.json"):
                if not path.name.startswith(OTHERS):
                    yield json.loads(path.read_text())


def interface(root: Path) -> tuple[set[str], set[tuple[str, str]]]:
    """What it offers, and what each of its protocols asks of a program's own types."""
    offered: set[str] = set()
    asked: set[tuple[str, str]] = set()
    for graph in graphs(root):
        names = {symbol["identifier"]["precise"]: ".".join(symbol["pathComponents"]) for symbol in graph["symbols"]}
        for symbol in graph["symbols"]:
            declaration = "".join(part["spelling"] for part in symbol["declarationFragments"])
            offered.add(f"{names[symbol['identifier']['precise']]}: {declaration}")
        links = [link for link in graph["relationships"] if link["source"] in names]
        defaults = {link["target"] for link in links if link["kind"] == "defaultImplementationOf"}
        for link in links:
            source, target = names[link["source"]], names.get(link["target"], link.get("targetFallback"))
            if link["kind"] == "conformsTo":
                offered.add(f"{source} conforms to {target}")
            elif link["kind"] == "requirementOf" and link["source"] not in defaults:
                asked.add((target, source))
    if not offered:
        sys.exit(f"{root} has no public API")
    return offered, asked


def main(commit: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        offered, asked = interface(Path(folder))
    offered_now, asked_now = interface(ROOT)
    known = {entry.split(":")[0] for entry in offered}
    breaks = [f"gone or changed: {entry}" for entry in sorted(offered - offered_now)]
    breaks += [f"newly required: {member}" for protocol, member in sorted(asked_now - asked) if protocol in known]
    print("\n".join(breaks) or f"All {len(offered)} public declarations and conformances of {commit} are still there.")
    return int(bool(breaks))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else "usage: make check-api BASE=COMMIT")
