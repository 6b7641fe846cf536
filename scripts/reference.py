"""Builds the API reference with DocC, into .build/docs. It fails on a warning, and on a symbol with no doc comment."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from symbols import ROOT, extract


def undocumented(graphs: Path) -> list[str]:
    symbols = [symbol for path in graphs.iterdir() for symbol in json.loads(path.read_text())["symbols"]]
    return [
        ".".join(symbol["pathComponents"])
        for symbol in symbols
        if "docComment" not in symbol and symbol["kind"]["identifier"] != "swift.extension"
    ]


def main() -> None:
    folder = ROOT / ".build/docs"
    shutil.rmtree(folder, ignore_errors=True)
    for product, graphs in extract(ROOT, folder):
        if missing := undocumented(graphs):
            sys.exit("no doc comment: " + ", ".join(missing))
        archive = graphs.with_suffix(".doccarchive")
        options: list[str | Path] = ["--warnings-as-errors", "--additional-symbol-graph-dir", graphs, "-o", archive]
        subprocess.run(["docc", "convert", ROOT / f"Sources/{product}/{product}.docc", *options], check=True)
        print(archive.relative_to(ROOT))


if __name__ == "__main__":
    main()
