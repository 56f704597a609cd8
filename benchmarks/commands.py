"""The bundled matrices from nothing, and what the commands cost when there is nothing to do."""

import os
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import psutil

from benchmarks.program import INV
from benchmarks.rows import Row
from envlag.model.quantities import format_duration
from envlag.runtimes.choice import answering

_VERDICT = re.compile(r" is .*(slower than|faster than|the same speed as) ")


class Timed(NamedTuple):
    seconds: float
    verdicts: dict[str, float]
    """Each line that announced one -> when it came."""
    peak_memory: int
    """Of envlag's own process, over the whole command."""


def timed(*words: str, cache: str) -> Timed:
    start, verdicts, peak = time.monotonic(), {}, [0]
    process = subprocess.Popen(
        [INV, *words],
        env=os.environ | {"ENVLAG_CACHE": cache},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    def watch() -> None:
        with suppress(psutil.Error):
            while process.returncode is None:
                peak[0] = max(peak[0], psutil.Process(process.pid).memory_info().rss)
                time.sleep(0.5)

    threading.Thread(target=watch, daemon=True).start()
    for line in process.stdout or ():
        if words[0] == "run":
            print(f"    {time.monotonic() - start:4.0f} |", line, end="", flush=True)
        if _VERDICT.search(line):
            verdicts.setdefault(line.strip(), time.monotonic() - start)
    if process.wait():
        raise SystemExit(f"./inv {' '.join(words)} exited with {process.returncode}")
    return Timed(time.monotonic() - start, verdicts, peak[0])


def within(what: str, seconds: float | None, limit: float, counts: bool = True) -> Row:
    if seconds is None:
        return Row(what, "never", format_duration(limit), False)
    shown = f"{seconds:.2f}s" if seconds < 10 else format_duration(seconds)
    return Row(what, shown, f"at most {format_duration(limit)}", seconds <= limit if counts else None)


def measure() -> Iterator[Row]:
    bare = not any(runtime.built() for runtime in answering())
    start = "from nothing" if bare else "with images left (`./inv clean` first for the target)"
    with tempfile.TemporaryDirectory(prefix="envlag-bench-") as cache:
        quick = timed("run", cache=cache)
        yield within(f"run, {start}", quick.seconds, 600, bare)
        yield within("its first verdict", min(quick.verdicts.values(), default=None), 300, bare)
        netlib = sorted(at for line, at in quick.verdicts.items() if line.startswith("netlib is"))
        yield within("netlib's three gaps", netlib[2] if len(netlib) > 2 else None, 360, bare)
        yield Row(
            "its host process", f"{quick.peak_memory / 1e6:.0f} MB", "under 300 MB", quick.peak_memory < 300e6
        )
        yield within(
            "run --matrix blas, after that", timed("run", "--matrix", "blas", cache=cache).seconds, 240
        )
        for words, limit in ((["build"], 2), (["--help"], 0.5)):
            seconds = statistics.median(timed(*words, cache=cache).seconds for _ in range(5))
            yield within(f"{words[0]} with nothing to do, median of 5", seconds, limit)
