"""Fails when a program written against a given commit may no longer compile.

It compares symbol graphs, because SwiftPM's own check takes `package` declarations for public ones.
Building the old commit takes minutes, so its interface is kept in Tests/API. Compilers spell declarations
differently, so a listing serves only the compiler that made it. To keep one for a release, add --keep.
"""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from symbols import ROOT, extract, output_of

# The system, and the path of a symbol.
Name = tuple[str, str]


@dataclass
class Interface:
    # Declarations and conformances.
    offered: set[tuple[Name, str]] = field(default_factory=set)
    # What a program has to cover: an enum's cases, and a protocol's requirements that have no default.
    demanded: set[tuple[Name, str]] = field(default_factory=set)

    def add(self, system: str, graph: Any) -> None:
        symbols = [symbol for symbol in graph["symbols"] if symbol["kind"]["identifier"] != "swift.extension"]
        names = {symbol["identifier"]["precise"]: ".".join(symbol["pathComponents"]) for symbol in graph["symbols"]}
        for symbol in symbols:
            *owner, member = symbol["pathComponents"]
            declaration = "".join(part["spelling"] for part in symbol["declarationFragments"])
            # To a caller, a computed property that can be set is a stored one.
            declaration = declaration.removesuffix(" { get set }")
            self.offered.add(((system, ".".join([*owner, member])), f"{symbol['accessLevel']} {declaration}"))
            # One that can only be read serves a caller as a constant does.
            if declaration.endswith(" { get }"):
                constant = declaration.removesuffix(" { get }").replace("var ", "let ", 1)
                self.offered.add(((system, ".".join([*owner, member])), f"{symbol['accessLevel']} {constant}"))
            if symbol["kind"]["identifier"] == "swift.enum.case":
                self.demanded.add(((system, ".".join(owner)), member))
        links = [link for link in graph["relationships"] if link["source"] in names]
        defaults = {link["target"] for link in links if link["kind"] == "defaultImplementationOf"}
        for link in links:
            source, target = names[link["source"]], names.get(link["target"], link.get("targetFallback", ""))
            if link["kind"] == "conformsTo":
                self.offered.add(((system, source), f"conforms to {target}"))
            elif link["kind"] == "requirementOf" and link["source"] not in defaults:
                self.demanded.add(((system, target), source))

    def names(self, asynchronous: bool) -> set[Name]:
        return {name for name, declaration in self.offered if (") async" in declaration) == asynchronous}


def interface(root: Path) -> Interface:
    result = Interface()
    with tempfile.TemporaryDirectory() as folder:
        for _, graphs in extract(root, Path(folder)):
            for path in graphs.iterdir():
                result.add(graphs.parent.name, json.loads(path.read_text()))
    if not result.offered:
        sys.exit(f"{root} has no public API")
    return result


def breaks(old: Interface, new: Interface) -> list[str]:
    known = old.names(asynchronous=False)
    # Swift prefers such an overload in async code, where the call then lacks its `await`.
    awaited = (new.names(asynchronous=True) - old.names(asynchronous=True)) & known
    found = [(name, f"gone or changed: {declaration}") for name, declaration in old.offered - new.offered]
    found += [(name, f"now demands {member}") for name, member in new.demanded - old.demanded if name in known]
    found += [(name, "has a new async overload") for name in awaited]
    return [f"{path} ({system}) {what}" for (system, path), what in sorted(found)]


def built_interface(commit: str) -> Interface:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        return interface(Path(folder))


def listing_path(commit: str) -> Path:
    version = re.findall(r"Swift version ([\d.]+)", output_of("swift", "--version"))[0]
    return ROOT / f"Tests/API/{commit}-swift-{version}.tsv"


def write_listing(old: Interface, path: Path) -> None:
    rows = [("offered", *name, text) for name, text in old.offered]
    rows += [("demanded", *name, text) for name, text in old.demanded]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("\t".join(row).replace("\n", "\\n") + "\n" for row in sorted(rows)))


def read_listing(path: Path) -> Interface:
    old = Interface()
    for line in path.read_text().splitlines():
        kind, system, name, text = line.replace("\\n", "\n").split("\t")
        entries = old.offered if kind == "offered" else old.demanded
        entries.add(((system, name), text))
    return old


def main(commit: str, keeps: bool) -> int:
    listing = listing_path(commit)
    old = read_listing(listing) if listing.exists() else built_interface(commit)
    if keeps:
        write_listing(old, listing)
    found = breaks(old, interface(ROOT))
    print("\n".join(found) or f"All {len(old.offered)} public declarations and conformances of {commit} still hold.")
    return int(bool(found))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: make check-api BASE=COMMIT")
    sys.exit(main(sys.argv[1], keeps="--keep" in sys.argv[2:]))
