"""Findings that only a trial shows."""

from contextlib import suppress
from itertools import pairwise
from statistics import median

from envlag.model.finding import Finding
from envlag.model.quantities import format_size
from envlag.model.trial import Outcome

_THROTTLED = 0.2  # of the wall time
_IDLE = 0.1
_SAMPLING_BOUND = 0.8
_SHORTEST = 2.0  # seconds in which a trend or an idle GPU can be told from start-up
_LEAST_GROWTH = 32 * 1024**2
_LONGER = 1.3
_SHORTEST_ITERATION = 0.01


def throttled(outcome: Outcome) -> Finding | None:
    if not outcome.throttled or not outcome.limits.cpus or outcome.throttled < _THROTTLED * outcome.wall:
        return None
    return Finding(
        id="throttled",
        summary=f"The CPU quota of {outcome.limits.cpus:g} held it back for"
        f" {outcome.throttled:.1f} core-seconds in {outcome.wall:.1f}s.",
        fix="docker run ...  # with a larger --cpus, or none; or run fewer threads and workers",
    )


def gpu_idle(outcome: Outcome) -> Finding | None:
    if outcome.gpu_busy is None or outcome.gpu_busy >= _IDLE or outcome.wall < _SHORTEST:
        return None
    return Finding(
        id="gpu-idle",
        summary=f"The GPU ran a kernel for {outcome.gpu_busy:.0%} of the time.",
        fix="# use larger batches or more sampling workers, or compare with `limits: {gpus: 0}`",
    )


def sampling_bound(outcome: Outcome) -> Finding | None:
    share = 0.0
    with suppress(ValueError):
        share = float(outcome.facts.get("sampling share", ""))
    if not _SAMPLING_BOUND <= share <= 1:
        return None
    return Finding(
        id="sampling-bound",
        summary=f"Sampling takes {share:.0%} of the time spent sampling and learning, so a faster learner or"
        " a GPU can save little.",
        fix="# raise num_env_runners or num_envs_per_env_runner, or speed up the simulator's step",
    )


def memory_growing(outcome: Outcome) -> Finding | None:
    # Without phases, the first half stands for start-up.
    start, end = outcome.steady_span or (outcome.wall / 2, outcome.wall)
    points = [usage for usage in outcome.usage if start < usage.at <= end]
    if end - start < _SHORTEST or len(points) < 5:
        return None
    fifths = [points[len(points) * i // 5 : len(points) * (i + 1) // 5] for i in range(5)]
    levels = [median(usage.memory for usage in fifth) for fifth in fifths]
    growth = levels[-1] - levels[0]
    # Every step must rise: a buffer that is filled once is no trend.
    if growth < max(_LEAST_GROWTH, 0.1 * levels[0]) or any(b - a < growth / 10 for a, b in pairwise(levels)):
        return None
    return Finding(
        id="memory-growing",
        summary=f"Memory rose steadily from {format_size(levels[0])} to {format_size(levels[-1])} in"
        f" {end - start:.0f}s, and had not levelled off.",
        fix="# look for a list, cache or replay buffer with no bound; tracemalloc shows where it grows",
    )


def iterations_lengthening(outcome: Outcome) -> Finding | None:
    for name in dict.fromkeys(phase.name for phase in outcome.phases if phase.work):
        phases = [phase for phase in outcome.phases if phase.work and phase.name == name]
        if (half := len(phases) // 2) < 2:
            continue
        third = max(2, len(phases) // 3)
        ends = phases[:third], phases[-third:]
        early, late = (median(phase.seconds for phase in end) for end in ends)
        middle = median(phase.seconds for phase in phases[half - 1 : half + 1])
        if late < max(_LONGER * early, _SHORTEST_ITERATION) or not early < middle < late:
            continue
        before, after = (median(phase.work or 0 for phase in end) for end in ends)
        more_work = after >= _LONGER * before
        return Finding(
            id="iterations-lengthening",
            summary=f"Over {len(phases)} iterations, `{name}` went from {early:.2f}s to {late:.2f}s"
            + (f", and its work from {before:g} to {after:g}." if more_work else " for about the same work."),
            fix='# longer episodes make larger batches: set batch_mode="truncate_episodes"'
            if more_work
            else "# look for something that grows and is searched or copied in each iteration",
        )
    return None
