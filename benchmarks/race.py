"""A 1.25x gap on a busy host: how often envlag finds it, and hyperfine in three times as long."""

import math
from collections.abc import Iterator
from statistics import fmean

from scipy.stats import ttest_ind

from benchmarks.judges import judges
from benchmarks.neighbours import busy_host
from benchmarks.rows import Row

_GAP, _SECONDS, _TRIES, _ENOUGH, _HEAD_START = 1.25, 0.3, 20, 19, 3


def measure() -> Iterator[Row]:
    with judges() as panel:
        loops = panel.loops_for(_SECONDS)
        sides, ours, theirs = (loops(1), loops(_GAP)), [], []
        with busy_host():
            for _ in range(_TRIES):
                ours.append(panel.envlag(*sides))
                allowed = _HEAD_START * fmean(each.seconds for each in ours)
                # By a quiet launch's time, so that hyperfine gets no less than is meant.
                runs = math.ceil(allowed / (_SECONDS * (1 + _GAP)))
                theirs.append(panel.hyperfine_times(*sides, "--runs", str(runs)))
    found, seconds = sum(each.word == "slower" for each in ours), fmean(each.seconds for each in ours)
    yield Row("envlag", f"{found} of {_TRIES}, in {seconds:.1f}s", f"{_ENOUGH}", found >= _ENOUGH)
    # It gives no verdict, so its times get the usual test.
    found = sum(
        fmean(slow) > 1.1 * fmean(fast) and ttest_ind(fast, slow, equal_var=False).pvalue < 0.01
        for fast, slow in theirs
    )
    seconds = fmean(sum(fast) + sum(slow) for fast, slow in theirs)
    yield Row("hyperfine", f"{found} of {_TRIES}, in {seconds:.1f}s", f"under {_ENOUGH}", found < _ENOUGH)
