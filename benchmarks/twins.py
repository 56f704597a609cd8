"""False verdicts on identical sides, on a quiet and on a busy host, beside hyperfine and asv."""

import multiprocessing
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import islice
from random import Random
from statistics import median

from benchmarks import machines
from benchmarks.judges import judges
from benchmarks.rows import Row
from envlag.stats.verdict import MOST_ROUNDS, judge

_TRIES = 20
_SECONDS = 0.1
_REPLAYS = 10_000
_SPELL = 3.0  # seconds, on average, of work and then of rest


def _neighbour(began: float, parent: int) -> None:
    """All of them draw the same spells, as the workers of one job would."""
    random, until = Random(0), began
    while os.getppid() == parent:
        until += random.expovariate(1 / _SPELL)
        while time.monotonic() < until:
            pass
        until += random.expovariate(1 / _SPELL)
        time.sleep(max(0, until - time.monotonic()))


@contextmanager
def busy_host() -> Iterator[None]:
    context, given = multiprocessing.get_context("fork"), (time.monotonic(), os.getpid())
    neighbours = [context.Process(target=_neighbour, args=given) for _ in range(os.cpu_count() or 1)]
    try:
        for neighbour in neighbours:
            neighbour.start()
        yield
    finally:
        for neighbour in neighbours:
            if neighbour.is_alive():
                neighbour.kill()
                neighbour.join()


def measure() -> Iterator[Row]:
    random = Random(0)
    with judges() as panel:
        loops = panel.loops_for(_SECONDS)(1)
        for host, load in {"quiet": nullcontext(), "busy": busy_host()}.items():
            with load:
                found = panel.in_turns(loops, loops, _TRIES, random)
            for name, tries in found.items():
                words = Counter(each.word for each in tries)
                false = words.pop("slower", 0) + words.pop("faster", 0)
                rest = ", ".join(f"{count} {word}" for word, count in words.most_common())
                launches, seconds = median(t.launches for t in tries), median(t.seconds for t in tries)
                said = f"{false} false in {_TRIES} ({rest}), {launches:g} launches, {seconds:.1f}s"
                yield Row(f"{host} host, {name}", said, "", None)
            yield replayed(host, [cost for each in found["envlag"] for cost in each.costs])


def replayed(host: str, costs: Sequence[float]) -> Row:
    """So few tries cannot show a rate of 1%. The same launches, in order, with the sides drawn anew, can."""
    noise = partial(machines.replay, costs)
    tries = (machines.rounds(noise, Random(seed), lambda: 1) for seed in range(_REPLAYS))
    false = sum(judge(list(islice(pairs, MOST_ROUNDS))).word in ("slower", "faster") for pairs in tries)
    what = f"{host} host, envlag's {len(costs):,} launches replayed {_REPLAYS:,} times"
    return Row(what, f"{false / _REPLAYS:.2%} false", "at most 1%", false <= _REPLAYS / 100)
