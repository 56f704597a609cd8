"""One slow commit among 40, two of them broken, on a busy host: envlag, `git bisect run` and `asv find`."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.judges import judges
from benchmarks.neighbours import busy_host
from benchmarks.planted import Repository
from benchmarks.rows import Row

_COMMITS, _TRIES, _SECONDS, _GAP, _MOST_LAUNCHES = 40, 4, 0.3, 1.5, 40
_WORK = "def spin():\n    return sum(number * number % 7 for number in range({}))\n\n\nspin()"


def measure() -> Iterator[Row]:
    random, tries = Random(0), defaultdict(list)
    with judges() as panel:
        loops = panel.loops_for(_SECONDS)
        for _ in range(_TRIES):
            slow = random.randint(2, _COMMITS)  # asv does not measure the start of a range
            broken = random.sample([n for n in range(1, _COMMITS) if n not in (slow - 1, slow)], 2)
            with tempfile.TemporaryDirectory(prefix="envlag-bench-") as folder, busy_host():
                texts = (_WORK.format(loops(times)) for times in (1, _GAP))
                commits = Repository(Path(folder)).history("work.py", *texts, _COMMITS + 1, slow, broken)
                for name in random.sample(list(panel.finders), len(panel.finders)):
                    start, (found, launches) = time.monotonic(), panel.finders[name](Path(folder), commits)
                    word = "right" if found == commits[slow] else "wrong" if found else "no answer"
                    tries[name].append((word, launches, time.monotonic() - start))
    for name, own in tries.items():
        words, launches, seconds = zip(*own, strict=True)
        said = ", ".join(f"{words.count(word)} {word}" for word in ("right", "wrong", "no answer"))
        said += f"; median {median(launches):g} launches (at most {max(launches)}), {median(seconds):.0f}s"
        is_met = set(words) == {"right"} and max(launches) <= _MOST_LAUNCHES
        is_ours = name == "envlag"
        yield Row(name, said, f"right, in {_MOST_LAUNCHES} launches" * is_ours, is_met if is_ours else None)
