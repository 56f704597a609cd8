"""What a scenario's rounds amount to: its baseline, pairs and verdicts, and what to say beside them."""

from collections.abc import Sequence
from functools import cache
from statistics import median

from envlag.measure import work
from envlag.measure.contention import is_contended
from envlag.model.run import Plan, Problem
from envlag.model.trial import Outcome, Trial
from envlag.model.verdict import Comparison, Verdict
from envlag.stats.pace import Pace, Rounds, step_errors
from envlag.stats.verdict import judge

_DISTURBED_SHARE = 0.25
_THROTTLED_SHARE = 0.1


class Standing:
    def __init__(self, plan: Plan, scenario: str, cells: Sequence[str], trials: Sequence[Trial]) -> None:
        """`cells` are those that can run the scenario, in the matrix's order."""
        self.plan, self.scenario, self.cells = plan, scenario, cells
        self.samples: dict[str, dict[int, Trial]] = {cell: {} for cell in cells}
        self.trials = [trial for trial in trials if trial.scenario == scenario and trial.cell in self.samples]
        # A profiled launch that failed is launched again plainly, and a search goes round a failure.
        own = (trial for trial in self.trials if trial.purpose in ("warmup", "sample"))
        self.failed = {trial.cell: trial for trial in own if trial.outcome.ending != "done"}
        for trial in self.trials:
            if trial.round and trial.outcome.ending == "done":
                self.samples[trial.cell][trial.round] = trial
        # If the baseline never ran, the others are still worth comparing among themselves.
        usable = [cell for cell in cells if self.samples[cell] or cell not in self.failed]
        self.baseline = usable[0] if usable else None
        self.candidates = usable[1:]
        self._evidence = cache(self._weigh_work)

    @property
    def last_round(self) -> int:
        return max((trial.round or 0 for trial in self.trials), default=0)

    def paired(self, candidate: str) -> list[tuple[Trial, Trial]]:
        """Rounds from before the sides were kept to the free cores measured something else."""
        baseline = self.samples[self.baseline or candidate]
        pairs = [
            (baseline[n], trial) for n, trial in sorted(self.samples[candidate].items()) if n in baseline
        ]
        return [pair for pair in pairs if pair[0].cores == pairs[-1][0].cores]

    def pairs(self, candidate: str, metric: str) -> list[tuple[float, float]]:
        """There are none between sides that did different work."""
        paired = [] if self.unequal(candidate) else self.paired(candidate)
        values = ((a.outcome.value(metric), b.outcome.value(metric)) for a, b in paired)
        return [(a, b) for a, b in values if a and b]

    def paces(self, candidate: str) -> Rounds:
        """Of its rounds, if all took turns."""
        paired = self.paired(candidate)
        if self.plan.metric != "time" or any(one.method != "turns" for one, _ in paired):
            return []
        return [(_pace(one), _pace(other)) for one, other in paired]

    def unequal(self, candidate: str) -> Problem | None:
        """Why it cannot be compared with the baseline, where one of them did less work."""
        if not (evidence := self._evidence(candidate)) or not evidence.sure:
            return None
        name = f"{self.scenario} in {candidate}"
        return Problem(name=name, reason=evidence.text, cell=candidate, scenario=self.scenario)

    def _weigh_work(self, candidate: str) -> work.Sign | None:
        paired, sides = self.paired(candidate), f"{self.baseline} and {candidate}"
        if clash := next(filter(None, (work.other_units(*pair) for pair in paired)), ""):
            return work.Sign(f"{sides} cannot be compared: {clash}.", True)
        if work.is_vouched_for(self.plan, self.scenario) or not (evidence := work.unequal(paired)):
            return None
        if not evidence.sure:
            return work.Sign(f"Check that {sides} do the same work: {evidence.text}.", False)
        overrule = "If they did, add `--same-work`, or `same_work: true` to the scenario."
        return work.Sign(f"{sides} did not do the same work: {evidence.text}. {overrule}", True)

    def verdict(self, candidate: str, metric: str) -> Verdict | None:
        matrix = self.plan.matrix
        planned = matrix.comparisons or len(matrix.scenarios) * (len(matrix.cells) - 1)
        pairs = self.pairs(candidate, metric)
        steps = step_errors(self.paces(candidate)) if metric == "time" else None
        return judge(pairs, margin=self.plan.margin, comparisons=planned, steps=steps) if pairs else None

    def comparison(self, candidate: str, metric: str) -> Comparison | None:
        if not self.baseline or not (verdict := self.verdict(candidate, metric)):
            return None
        paired = self.paired(candidate)[: verdict.rounds]
        outcomes = [trial.outcome for pair in paired for trial in pair]
        cores = paired[-1][0].cores
        return Comparison(
            scenario=self.scenario,
            metric=metric,
            baseline=self.baseline,
            candidate=candidate,
            verdict=verdict,
            notes=self._notes(candidate) if metric == self.plan.metric else (),
            method=paired[-1][0].method,
            samples=sum(min(one.steps, other.steps) for one, other in paired),
            contended=bool(cores) or (metric != "memory" and is_contended(outcomes)),
            cores=cores,
        )

    def other_metrics(self) -> list[str]:
        phases = dict.fromkeys(p.name for trial in self.trials for p in trial.outcome.phases if p.work)
        metrics = ["time", "memory", "startup", *(f"phase:{name}" for name in phases if len(phases) > 1)]
        return [metric for metric in metrics if metric != self.plan.metric]

    def _notes(self, candidate: str) -> tuple[str, ...]:
        paired = self.paired(candidate)
        found = list(disturbances([trial.outcome for pair in paired for trial in pair]))
        if amounts := work.reported_work(paired):
            found.append(
                f"The sides did different amounts of work ({amounts[0]:g} and {amounts[1]:g} units)."
            )
        if evidence := self._evidence(candidate):
            found.append(evidence.text)
        for side in zip(*paired, strict=True):
            left = [trial.outcome.left_running for trial in side if trial.outcome.left_running]
            if 2 * len(left) >= len(side):
                found.append(
                    f"In {side[0].cell}, a child process ({', '.join(left[-1][:3])}) was still running"
                    " when the script ended. It was killed, and the rest of its work was not timed."
                )
        return tuple(found)


def _pace(trial: Trial) -> Pace:
    return Pace(trial.outcome.cost or 0, trial.splits, trial.outcome.unit == "s")


def disturbances(outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    """What happened on the host and its GPUs that may have bent a figure."""
    found = []
    loads = [outcome.other_load or 0 for outcome in outcomes if outcome.disturbed]
    if len(loads) >= _DISTURBED_SHARE * len(outcomes) > 0:
        found.append(
            f"The host was busy: in {len(loads)} of {len(outcomes)} launches other programs used about"
            f" {median(loads):.1f} cores, which can widen or hide a gap."
        )
    given = [outcome.gpus for outcome in outcomes if outcome.gpus]
    if shared := sum(any(gpu.others for gpu in gpus) for gpus in given):
        found.append(
            f"The GPU was shared: in {shared} of {len(given)} launches on it, other processes were on the"
            " card. They count in its figures, and can widen or hide a gap."
        )
    slowed = [[gpu for gpu in gpus if (gpu.throttled or 0) >= _THROTTLED_SHARE] for gpus in given]
    if count := sum(map(bool, slowed)):
        points = (point for gpus in slowed for gpu in gpus for point in gpu.usage)
        reasons = ", ".join(sorted({reason for point in points for reason in point.throttled or ()}))
        found.append(f"The GPU was throttled: by {reasons}, in {count} of {len(given)} launches on it.")
    return tuple(found)
