"""A run's samples, indexed once so that drawing them takes time in proportion to their number."""

import math
from dataclasses import dataclass
from statistics import median

from envlag.model.run import Run
from envlag.model.trial import Trial
from envlag.model.verdict import Comparison
from envlag.render.sentences import format_cost


def is_disturbed(trial: Trial) -> bool:
    return trial.outcome.disturbed


@dataclass(frozen=True)
class Sample:
    trial: Trial
    value: float


@dataclass(frozen=True)
class RoundRatio:
    round: int
    ratio: float
    disturbed: bool


class Samples:
    def __init__(self, run: Run) -> None:
        self._trials: dict[tuple[str, str], list[Trial]] = {}
        self._units: dict[str, str] = {}
        self._cache: dict[tuple[str, str, str], list[Sample]] = {}
        for trial in run.trials:
            if trial.purpose == "sample" and trial.outcome.ending == "done":
                self._trials.setdefault((trial.scenario, trial.cell), []).append(trial)
                self._units[trial.scenario] = trial.outcome.unit

    def of(self, scenario: str, cell: str, metric: str) -> list[Sample]:
        """In the order of launch."""
        key = scenario, cell, metric
        if key not in self._cache:
            self._cache[key] = [
                Sample(trial, value)
                for trial in self._trials.get((scenario, cell), ())
                if (value := trial.outcome.value(metric)) is not None and math.isfinite(value)
            ]
        return self._cache[key]

    def unit(self, scenario: str, metric: str) -> str:
        unit = self._units.get(scenario, "s")
        if metric.startswith("phase:"):
            return unit if unit.startswith("s/") else "s/unit"
        return {"memory": "bytes", "startup": "s"}.get(metric, unit)

    def typical(self, scenario: str, cell: str, metric: str) -> str:
        """The median as text, or nothing where there is no sample."""
        values = [sample.value for sample in self.of(scenario, cell, metric)]
        return format_cost(median(values), self.unit(scenario, metric)) if values else ""

    def representative(self, scenario: str, cell: str, metric: str) -> Trial | None:
        """The median trial, of the undisturbed ones if there are any."""
        samples = self.of(scenario, cell, metric)
        calm = [sample for sample in samples if not is_disturbed(sample.trial)] or samples
        return sorted(calm, key=lambda sample: sample.value)[(len(calm) - 1) // 2].trial if calm else None

    def ratios(self, comparison: Comparison) -> list[RoundRatio]:
        """One for each round that holds both sides."""
        scenario, metric = comparison.scenario, comparison.metric
        baseline = {sample.trial.round: sample for sample in self.of(scenario, comparison.baseline, metric)}
        return [
            RoundRatio(
                number, ours.value / theirs.value, is_disturbed(ours.trial) or is_disturbed(theirs.trial)
            )
            for ours in self.of(scenario, comparison.candidate, metric)
            if (number := ours.trial.round) is not None
            and (theirs := baseline.get(number))
            and ours.value > 0
            and theirs.value > 0
        ]
