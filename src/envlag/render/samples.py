"""A run's samples, indexed once so that drawing them takes time in proportion to their number."""

import math
from dataclasses import dataclass
from statistics import geometric_mean

from envlag.model.run import Run
from envlag.model.trial import Trial
from envlag.model.verdict import Comparison


@dataclass(frozen=True)
class Plotted:
    trial: Trial
    value: float


@dataclass(frozen=True)
class PairedRound:
    """The samples of one round."""

    ours: Plotted
    baseline: Plotted

    @property
    def ratio(self) -> float:
        return self.ours.value / self.baseline.value

    @property
    def disturbed(self) -> bool:
        return self.ours.trial.outcome.disturbed or self.baseline.trial.outcome.disturbed


class Samples:
    def __init__(self, run: Run) -> None:
        self._trials: dict[tuple[str, str], list[Trial]] = {}
        self._cache: dict[tuple[str, str, str], list[Plotted]] = {}
        for trial in run.trials:
            if trial.purpose == "sample" and trial.outcome.ending == "done":
                self._trials.setdefault((trial.scenario, trial.cell), []).append(trial)

    def of(self, scenario: str, cell: str, metric: str) -> list[Plotted]:
        """In the order of launch."""
        key = scenario, cell, metric
        if key not in self._cache:
            self._cache[key] = [
                Plotted(trial, value)
                for trial in self._trials.get((scenario, cell), ())
                if (value := trial.outcome.value(metric)) is not None and math.isfinite(value)
            ]
        return self._cache[key]

    def unit(self, scenario: str, cell: str, metric: str) -> str:
        unit = next((trial.outcome.unit for trial in self._trials.get((scenario, cell), ())), "s")
        if metric.startswith("phase:"):
            return unit if unit.startswith("s/") else "s/unit"
        return {"memory": "bytes", "startup": "s"}.get(metric, unit)

    def representative(self, scenario: str, cell: str, metric: str) -> Trial | None:
        """The median trial, of those that had the host to themselves if there are any."""
        samples = self.of(scenario, cell, metric)
        samples = [sample for sample in samples if not sample.trial.outcome.crowded] or samples
        calm = [sample for sample in samples if not sample.trial.outcome.disturbed] or samples
        return sorted(calm, key=lambda sample: sample.value)[(len(calm) - 1) // 2].trial if calm else None

    def mean(self, scenario: str, cell: str, metric: str) -> float | None:
        values = [sample.value for sample in self.of(scenario, cell, metric) if sample.value > 0]
        return geometric_mean(values) if values else None

    def pairs(self, comparison: Comparison) -> list[PairedRound]:
        """The rounds that its verdict rests on. Those after the deciding one do not count."""
        scenario, metric = comparison.scenario, comparison.metric
        baseline = {sample.trial.round: sample for sample in self.of(scenario, comparison.baseline, metric)}
        pairs = [
            PairedRound(ours, theirs)
            for ours in self.of(scenario, comparison.candidate, metric)
            if ours.trial.round is not None
            and (theirs := baseline.get(ours.trial.round))
            and ours.value > 0
            and theirs.value > 0
        ]
        return pairs[: comparison.verdict.rounds]

    def means(self, comparison: Comparison) -> tuple[float | None, float | None]:
        """The candidate's and the baseline's. Only geometric means of those rounds divide to the ratio."""
        if not (pairs := self.pairs(comparison)):
            return None, None
        return geometric_mean(p.ours.value for p in pairs), geometric_mean(p.baseline.value for p in pairs)
