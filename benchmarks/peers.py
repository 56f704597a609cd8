"""Launches and wall time to a verdict on a known gap, beside hyperfine and asv."""

from collections.abc import Iterator
from random import Random
from statistics import median

from benchmarks.judges import Judged, judges
from benchmarks.rows import Row

_GAPS = (1.25, 2, 5)
_TRIES = 5
_SECONDS = 0.3
"""For a shorter script hyperfine launches more than its least, 10 a side, which would flatter envlag."""


def measure() -> Iterator[Row]:
    random = Random(0)
    with judges() as panel:
        loops = panel.loops_for(_SECONDS)
        for gap in _GAPS:
            found = panel.in_turns(loops(1), loops(gap), _TRIES, random)
            for name, tries in found.items():
                right = sum(each.word == "slower" for each in tries)
                launches = sorted(each.launches for each in tries)
                effort = f"{median(launches):g} launches ({launches[0]} to {launches[-1]})"
                seconds = median(each.seconds for each in tries)
                yield Row(
                    f"{gap}x, {name}", f"found in {right} of {_TRIES}, {effort}, {seconds:.1f}s", "", None
                )
            if gap == 2:
                ours, theirs = (_samples(tries) for tries in list(found.values())[:2])
                met = ours <= theirs / 2 and all(each.word == "slower" for each in found["envlag"])
                yield Row("2x, warm-ups aside", f"{ours:g} against {theirs:g}", "half of hyperfine's", met)


def _samples(tries: list[Judged]) -> float:
    return median(each.launches - (each.warmups or 0) for each in tries)
