"""Time to a right verdict, and false verdicts, beside hyperfine, asv and pyperf, quiet and busy."""

from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from random import Random
from statistics import median

from benchmarks.judges import judges
from benchmarks.neighbours import busy_host
from benchmarks.rows import Row

_GAPS, _TRIES = (1, 1.25), 5
_SECONDS = 0.15
"""Under 0.1 s pyperf times several launches as one."""


def measure() -> Iterator[Row]:
    random = Random(0)
    with judges() as panel:
        loops = panel.loops_for(_SECONDS)
        for host, load in {"quiet": nullcontext, "busy": busy_host}.items():
            for gap in _GAPS:
                with load():
                    found = panel.in_turns(loops(1), loops(gap), _TRIES, random)
                for name, tries in found.items():
                    words = Counter(each.word for each in tries).most_common()
                    launches, seconds = median(t.launches for t in tries), median(t.seconds for t in tries)
                    said = ", ".join(f"{count} {word}" for word, count in words)
                    yield Row(
                        f"{host}, {gap}x, {name}", f"{said}, {launches:g} launches, {seconds:.1f}s", "", None
                    )
