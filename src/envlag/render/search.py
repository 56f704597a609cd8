"""The path of a search: every launch in order, drawn against the two sides."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from envlag.model.explanation import TriedMix
from envlag.model.run import Run
from envlag.model.trial import Trial
from envlag.render import svg
from envlag.render.blocks import Drawing
from envlag.render.causes import sides
from envlag.render.charts import size_unit, tick_speller
from envlag.render.samples import Samples
from envlag.render.sentences import format_cost, format_ratio, listed

_HEIGHT = 22
_UNCOUNTED = ("warmup", "profile")


@dataclass(frozen=True)
class Launch:
    trial: Trial
    took: str
    drawing: Drawing
    cost: str
    ratio: str
    """Over the fast side's median."""


@dataclass(frozen=True)
class Mix:
    tried: TriedMix
    names: Sequence[str]
    """Of all that it takes from the slow side."""


@dataclass(frozen=True)
class Search:
    launches: Sequence[Launch]
    axis: Drawing
    mixes: Sequence[Mix]


def path(run: Run) -> Search:
    explanation, metric = run.result.explanation, run.plan.metric
    unit = Samples(run).unit(run.plan.matrix.scenarios[0].name, metric)
    mixes = {mix.cell: mix for mix in explanation.mixes} if explanation else {}
    keys = [difference.key for found in run.result.differences.values() for difference in found]
    causes = [cause.difference.key for cause in explanation.causes] if explanation else []
    took = {cell: _took(mix, keys, causes) for cell, mix in mixes.items()}
    values = {
        trial.number: value
        for trial in run.trials
        # A warm-up or a profiled launch is slow for reasons of its own.
        if trial.purpose not in _UNCOUNTED and (value := trial.outcome.value(metric)) and 0 < value < math.inf
    }
    levels = [_level(run, side, values) for side in sides(run)]

    def shown(cost: float) -> float:
        return 1 / cost if unit == "1/rate" else cost

    across = [shown(value) for value in values.values()] or [1.0]
    scale = svg.linear_scale(across, size_unit(across, unit))
    backdrop = [
        svg.rule(scale, shown(level), f"level-{side}")
        for side, level in zip(("fast", "slow"), levels, strict=True)
        if level
    ]
    tones = dict(zip(sides(run), ("side-fast", "side-slow"), strict=True))
    launches = []
    for trial in run.trials:
        marks, cost, ratio = list(backdrop), "not counted", ""
        if trial.outcome.ending != "done":
            cost = trial.outcome.ending.replace("_", " ")
        elif value := values.get(trial.number):
            kind = "disturbed" if trial.outcome.disturbed else tones.get(trial.cell, "mixed")
            marks.append(svg.dot(scale, shown(value), _HEIGHT / 2, f"launch {kind}", radius=4))
            cost, ratio = format_cost(value, unit), format_ratio(value / levels[0]) if levels[0] else ""
        launches.append(Launch(trial, took.get(trial.cell, ""), svg.strip(marks, _HEIGHT, cost), cost, ratio))
    tried = [Mix(mix, [_name(key) for key in mix.taken]) for mix in mixes.values()]
    return Search(launches, svg.axis(scale, tick_speller(scale, unit)), tried)


def _level(run: Run, cell: str, values: Mapping[int, float]) -> float | None:
    own = [values[trial.number] for trial in run.trials if trial.cell == cell and trial.number in values]
    return median(own) if own else None


def _took(mix: TriedMix, keys: Sequence[str], causes: Sequence[str]) -> str:
    """The shorter of what it takes and what it leaves, with causes first since only a few are named."""
    if mix.release:
        return mix.release
    taken = set(mix.taken)
    left = [key for key in keys if key not in taken]
    inverted = 0 < len(left) < len(taken)
    ordered = sorted(left if inverted else mix.taken, key=lambda key: key not in causes)
    return ("all but " if inverted else "") + listed([_name(key) for key in ordered])


def _name(key: str) -> str:
    return {"blas": "BLAS", "python": "Python", "cuda": "CUDA"}.get(key, key.partition(":")[2] or key)
