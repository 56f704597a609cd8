"""Duets and turns: what they decide on a busy host, and whether they agree with whole launches."""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.neighbours import busy_host
from benchmarks.program import Done, envlag
from benchmarks.rows import Row
from envlag.stats.interval import LogRatio

_WORKLOADS = Path(__file__).parent / "workloads"
_TRIES = 10
_TRAPS = ("loop", "memory", "threads", "waits", "threads_and_waits", "short_waits", "loader", "timed")


def _compare(folder: Path, workload: str, name: str, values: tuple[object, object], *flags: str) -> Done:
    for side, value in zip("ab", values, strict=True):
        (folder / f"{side}.yaml").write_text(f"existing: python:{sys.executable}\nenv: {{{name}: {value}}}")
    sides = "--baseline", folder / "a.yaml", "--candidate", folder / "b.yaml"
    return envlag("compare", *sides, "--scenario", _WORKLOADS / workload / "main.py", *flags, results=folder)


def agreement(folder: Path) -> Iterator[Row]:
    for trap in _TRAPS:
        chosen, whole = (
            _compare(folder, "traps", "SCALE", (1, 1.5), "--args", trap, "--budget", "15s", *forced)
            for forced in ((), ("--method", "whole"))
        )
        ours, theirs = map(_estimate, (chosen, whole))
        agrees = ours[1] <= theirs[2] and theirs[1] <= ours[2]
        said = "{}: {:.2f}x ({:.2f} to {:.2f}); whole: {:.2f}x ({:.2f} to {:.2f})"
        yield Row(trap, said.format(chosen.answer["method"], *ours, *theirs), "intervals meet", agrees)


def _estimate(done: Done) -> tuple[float, float, float]:
    """With a 95% interval, which can fail where a verdict's wider one could not."""
    costs = [{t.round: t.outcome.cost for t in done.trials if t.round and t.cell == side} for side in "ab"]
    estimate = LogRatio.of([(cost, costs[1][number]) for number, cost in costs[0].items()])
    return estimate.ratio, *estimate.interval(0.05)


def busy(folder: Path, tries: int = _TRIES) -> Iterator[Row]:
    many, start = 10_000_000, time.monotonic()
    subprocess.run([sys.executable, _WORKLOADS / "loop/main.py"], env={"LOOPS": str(many)}, check=True)
    loops = round(2 * many / (time.monotonic() - start))
    with busy_host():
        for gap, word in ((1, "same"), (1.2, "slower")):
            sizes = loops, round(gap * loops)
            done = [_compare(folder, "loop", "LOOPS", sizes, "--budget", "1m") for _ in range(tries)]
            words = Counter(each.answer["verdict"] for each in done)
            said = f"{dict(words)}, median {median(each.seconds for each in done):.0f}s"
            yield Row(f"busy host, a script of 2 s, {gap}x", said, f"90% {word}", words[word] >= 0.9 * tries)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from agreement(Path(scratch))
        yield from busy(Path(scratch))
