"""Runs the benchmarks that are named, or all of them, and prints each figure beside its target."""

import importlib
import sys
from pathlib import Path

NAMES = [
    file.stem
    for file in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    if "\ndef measure(" in file.read_text()
]


def main(names: list[str]) -> int:
    if unknown := set(names) - set(NAMES):
        print(f"There is no benchmark {', '.join(sorted(unknown))}. There are: {', '.join(NAMES)}.")
        return 2
    for name in names or NAMES:
        print(f"\n{name}", flush=True)
        for row in importlib.import_module(f"benchmarks.{name}").measure():
            state = {True: "met", False: "MISSED", None: ""}[row.met]
            target = f" (target: {row.target})" if row.target else ""
            print(f"  {state:6} {row.what}: {row.measured}{target}", flush=True)
    return 0


sys.exit(main(sys.argv[1:]))
