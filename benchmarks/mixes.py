"""How long a mix takes to build and check, once its packages are downloaded."""

import statistics
import time
from collections.abc import Iterator
from datetime import date
from random import Random

from benchmarks.rows import Row
from envlag.differences.kinds import changes
from envlag.differences.mixes import Mixes
from envlag.differences.slots import Locked
from envlag.jobs.why import coupling
from envlag.measure.preparation import Preparation
from envlag.measure.turn import host_turn
from envlag.model.environment import Environment
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.runtimes import surveys
from envlag.runtimes.choice import Runtimes
from envlag.runtimes.trials import Ready

_PACKAGES = ("numpy", "gymnasium", "matplotlib", "requests", "rich", "networkx", "sympy", "aiohttp", "pytest")


def measure() -> Iterator[Row]:
    """Each mix takes a random half of the differences between two locks six months apart."""
    cells = tuple(
        Cell(name=str(day), environment=Environment(python="3.11", as_of=day, pip=_PACKAGES))
        for day in (date(2025, 3, 1), date(2025, 9, 1))
    )
    runtimes, progress = Runtimes(None, [cell.environment for cell in cells]), Progress()
    preparation = Preparation(
        Matrix(name="mixes", cells=cells, scenarios=()), runtimes, progress, needs_all=True
    )
    random, seconds = Random(0), []
    with host_turn(progress), runtimes.builder.mixing() as mixer:
        preparation.lock()
        preparation.build()
        fast, slow = (Locked(cell.environment, preparation.locks[cell.name]) for cell in cells)
        mixes = Mixes(fast, slow, changes(fast, slow))
        one, other = preparation.surveys.values()
        groups = coupling.group(list(mixes.changes), coupling.edges(mixes, (one, other)))
        for side in (fast, slow):
            mixer.start_from(side.lock, side.environment)
        for _ in range(10):
            half = frozenset(random.sample(list(groups.members), len(groups.members) // 2))
            start = time.monotonic()
            mix = mixes.mix(groups.expand(half.union(*(groups.requires[key] for key in half))))
            ready = Ready(runtimes.builder, mixer.build(mix.lock, mix.environment, progress), mix.environment)
            surveys.check(surveys.survey(ready), mix.lock)
            seconds.append(time.monotonic() - start)
    yield Row(
        f"a mix of {len(mixes.changes)} differences, median of 10",
        f"{statistics.median(seconds):.1f}s",
        "",
        None,
    )
    yield Row("the slowest of them", f"{max(seconds):.1f}s", "under 5s", max(seconds) < 5)
