"""Other programs that take cores from threaded work.

A pool of threads waits for its slowest, so with one core taken it can fall behind a single thread. No
pairing cancels that. The sides get only the cores that are free, and size their pools to those.
"""

import math
import time
from collections.abc import Sequence

import psutil

from envlag.model.run import Plan
from envlag.model.trial import BUSY_CORES, Outcome
from envlag.runtimes import hardware

_THREADED = 1.3
_GLANCE, _LOOK = 0.2, 1.5  # seconds


def is_contended(outcomes: Sequence[Outcome]) -> bool:
    is_threaded = any((each.cpu or 0) > _THREADED * (each.main_cpu or math.inf) for each in outcomes)
    return is_threaded and 2 * sum(each.disturbed for each in outcomes) >= len(outcomes)


def free_cores(plan: Plan, outcomes: Sequence[Outcome]) -> int | None:
    """How many to give each side from now on, after these launches. None is all."""
    if not (is_contended(outcomes) and _may_narrow(plan)):
        return None
    # What a launch saw may have been the engine's own work, or a moment's.
    cores = hardware.usable_cores()
    if _load(cores, _GLANCE) < BUSY_CORES or (load := _load(cores, _LOOK)) < BUSY_CORES:
        return None
    free = max(1, len(cores) - math.ceil(load - BUSY_CORES / 2))
    return free if free < len(cores) else None


def _may_narrow(plan: Plan) -> bool:
    """Not where the use of cores is set by hand, or may be the very thing that is compared."""
    environments = [cell.environment for cell in plan.matrix.cells]
    return (
        plan.task != "advise"
        and plan.metric != "memory"
        and all(each.params == environments[0].params for each in environments)
        and not any(each.limits.cpus or each.limits.cores or each.is_far for each in environments)
        and not any("THREAD" in name for each in environments for name in (*each.env, *each.pass_env))
    )


def _load(cores: Sequence[int], seconds: float) -> float:
    """The cores that are in use while nothing of ours runs."""

    def used() -> float:
        times = psutil.cpu_times(percpu=True)
        return float(sum(each.user + each.nice + each.system for n, each in enumerate(times) if n in cores))

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds
