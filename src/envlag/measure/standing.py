"""What a scenario's trials so far amount to: its baseline, its pairs and its verdicts."""

from collections.abc import Sequence
from statistics import median

from envlag.measure.gpu_notes import disturbed_gpus
from envlag.model.run import Plan
from envlag.model.trial import Outcome, Trial
from envlag.model.verdict import Comparison, Verdict
from envlag.stats.verdict import judge

_DISTURBED_SHARE = 0.25
_SAME_WORK = 1.05


class Standing:
    def __init__(self, plan: Plan, scenario: str, cells: Sequence[str], trials: Sequence[Trial]) -> None:
        """`cells` are those that can run the scenario, in the matrix's order."""
        self.plan, self.scenario, self.cells = plan, scenario, cells
        self.trials = [trial for trial in trials if trial.scenario == scenario]
        self.failed = {trial.cell: trial for trial in self.trials if trial.outcome.ending != "done"}
        self.samples: dict[str, dict[int, Trial]] = {cell: {} for cell in cells}
        for trial in self.trials:
            if trial.purpose == "sample" and trial.round and trial.outcome.ending == "done":
                self.samples.setdefault(trial.cell, {})[trial.round] = trial
        # If the baseline never ran, the others are still worth comparing among themselves.
        usable = [cell for cell in cells if self.samples[cell] or cell not in self.failed]
        self.baseline = usable[0] if usable else None
        self.candidates = usable[1:]

    @property
    def last_round(self) -> int:
        return max((trial.round or 0 for trial in self.trials), default=0)

    def paired(self, candidate: str) -> list[tuple[Trial, Trial]]:
        baseline = self.samples[self.baseline or candidate]
        return [(baseline[n], trial) for n, trial in sorted(self.samples[candidate].items()) if n in baseline]

    def pairs(self, candidate: str, metric: str) -> list[tuple[float, float]]:
        values = ((a.outcome.value(metric), b.outcome.value(metric)) for a, b in self.paired(candidate))
        return [(a, b) for a, b in values if a and b]

    def verdict(self, candidate: str, metric: str) -> Verdict | None:
        matrix = self.plan.matrix
        planned = matrix.comparisons or len(matrix.scenarios) * (len(matrix.cells) - 1)
        pairs = self.pairs(candidate, metric)
        return judge(pairs, margin=self.plan.margin, comparisons=planned) if pairs else None

    def comparison(self, candidate: str, metric: str) -> Comparison | None:
        if not self.baseline or not (verdict := self.verdict(candidate, metric)):
            return None
        return Comparison(
            scenario=self.scenario,
            metric=metric,
            baseline=self.baseline,
            candidate=candidate,
            verdict=verdict,
            notes=notes(self.paired(candidate)) if metric == self.plan.metric else (),
        )

    def other_metrics(self) -> list[str]:
        phases = dict.fromkeys(p.name for trial in self.trials for p in trial.outcome.phases if p.work)
        metrics = ["time", "memory", "startup", *(f"phase:{name}" for name in phases if len(phases) > 1)]
        return [metric for metric in metrics if metric != self.plan.metric]


def unequal_work(pairs: Sequence[tuple[Trial, Trial]]) -> tuple[float, float] | None:
    """Each side's usual amount of work, where they differ."""
    counts = [(a.outcome.work, b.outcome.work) for a, b in pairs]
    known = [(a, b) for a, b in counts if a and b]
    if not known:
        return None
    before, after = (median(side) for side in zip(*known, strict=True))
    return (before, after) if max(before, after) > _SAME_WORK * min(before, after) else None


def busy_host(outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    loads = [outcome.other_load or 0 for outcome in outcomes if outcome.disturbed]
    if not len(loads) >= _DISTURBED_SHARE * len(outcomes) > 0:
        return ()
    return (
        f"The host was busy: in {len(loads)} of {len(outcomes)} launches other programs used about"
        f" {median(loads):.1f} cores, which can widen or hide a gap.",
    )


def notes(pairs: Sequence[tuple[Trial, Trial]]) -> tuple[str, ...]:
    outcomes = [trial.outcome for pair in pairs for trial in pair]
    found = [*busy_host(outcomes), *disturbed_gpus(outcomes)]
    if work := unequal_work(pairs):
        found.append(f"The sides did different amounts of work ({work[0]:g} and {work[1]:g} units).")
    return tuple(found)
