"""Simulated trainings whose true cost is known for every combination of settings. Tests use them too."""

import math
from random import Random
from typing import NamedTuple

from envlag.jobs.advise.search import grid
from envlag.model.advice import Setting, Value


class Landscape(NamedTuple):
    settings: list[Setting]
    costs: dict[tuple[int, ...], float | None]
    """None where it fails to run."""


def setting(name: str, start: object, values: list) -> Setting:
    ordered = [start, *(value for value in values if value != start)]
    numbers = (value if isinstance(value, int) else None for value in ordered)
    return Setting(
        name=name, values=tuple(Value(label=str(v), number=n) for v, n in zip(ordered, numbers, strict=True))
    )


def _between(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def training(random: Random) -> Landscape:
    """Sampling and learning, in turn or at once, on 2 to 16 cores. Workers and threads compete for them."""
    cores = random.choice([2, 4, 8, 16])
    ladder = [count for count in (1, 2, 4, 8, 16) if count <= cores]
    modes = random.choice([["torch"], ["torch", "tf", "tf2", "tf2-traced"]])
    offered = [
        setting("workers", 1, [0, *ladder]),
        setting("envs", 1, [1, 4, 16]),
        setting("threads", "unset", ladder),
        setting("framework", random.choice(modes), modes),
        setting("gpus", 0, random.choice([[0], [0, 1]])),
    ]
    step, infer, learn = (_between(random, *ends) for ends in ((0.05, 5), (0.2, 2), (0.1, 5)))
    transfer, crowding = _between(random, 0.005, 0.1), random.uniform(0.1, 0.8)
    parallel, on_gpu = random.uniform(0, 0.9), _between(random, 0.1, 2)
    at_once, room = random.random() < 0.5, random.choice([32, math.inf, math.inf, math.inf])
    speeds = {m: [_between(random, 0.6, 1.6) * (3 if m == "tf2" else 1) for _ in "il"] for m in modes}
    broken = random.choice(modes) if random.random() < 0.25 else None

    def cost(workers: str, envs: str, threads: str, mode: str, gpus: str) -> float | None:
        samplers, batch = max(1, int(workers)), int(envs)
        if (mode == broken and mode != offered[3].values[0].label) or samplers * batch > room:
            return None
        each, own = (1, cores) if threads == "unset" else (int(threads), int(threads))
        overlap = at_once and workers != "0"
        crowded = max(1, (samplers * each + own * overlap) / cores) ** crowding
        sampling = (step * (1 + 0.01 * batch) + infer * speeds[mode][0] / batch**0.8) / samplers * crowded
        sampling += transfer * int(workers) ** 0.5
        alone = on_gpu if gpus == "1" else (1 - parallel + parallel / own) * (1 + 0.03 * own)
        learning = learn * speeds[mode][1] * alone
        total = max(sampling, learning * crowded) if overlap else sampling + learning
        return total * math.exp(random.gauss(0, 0.02))

    labels = ([s.values[n].label for s, n in zip(offered, point, strict=True)] for point in grid(offered))
    settings = [each for each in offered if len(each.values) > 1]
    return Landscape(settings, dict(zip(grid(settings), (cost(*each) for each in labels), strict=True)))


def valley(random: Random) -> Landscape:
    """Three or four numbers whose best values depend on each other, with 5% of roughness."""
    sizes = [random.randint(3, 5) for _ in range(random.randint(3, 4))]
    settings = [setting(f"s{n}", random.randrange(size), list(range(size))) for n, size in enumerate(sizes)]
    bottom = [random.uniform(-0.5, size - 0.5) for size in sizes]
    slopes = [[random.gauss(0, 0.2) for _ in sizes] for _ in sizes]

    def cost(point: tuple[int, ...]) -> float:
        away = [s.values[n].number - low for s, n, low in zip(settings, point, bottom, strict=True)]
        height = sum(sum(a * b for a, b in zip(slope, away, strict=True)) ** 2 for slope in slopes)
        return (1 + height) * math.exp(random.gauss(0, 0.05))

    return Landscape(settings, {point: cost(point) for point in grid(settings)})


def flat(random: Random) -> Landscape:
    """No setting matters, so any advice is wrong."""
    settings = training(random).settings
    return Landscape(settings, dict.fromkeys(grid(settings), 1.0))
