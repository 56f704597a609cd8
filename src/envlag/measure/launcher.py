"""The one way to launch a scenario: every launch is counted, charged to the budget and stored."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from envlag.measure.code import code_digest
from envlag.model.errors import BadInput
from envlag.model.progress import Progress
from envlag.model.quantities import format_duration
from envlag.model.scenario import Scenario
from envlag.model.shell import quoted
from envlag.model.trial import Outcome, Purpose, Trial
from envlag.runtimes.trials import Ready
from envlag.store.runs import RunFolder

_SHORTEST_DEADLINE = 60.0


def spent(trials: Iterable[Trial]) -> float:
    """A cell that hangs or crashes does not take the others' time."""
    return sum(trial.elapsed for trial in trials if trial.outcome.ending == "done")


def deadline_of(scenario: Scenario, budget: float) -> float:
    return scenario.deadline or max(budget, _SHORTEST_DEADLINE + (scenario.duration or 0))


def _naming_keys(outcome: Outcome) -> Outcome:
    """Only the first line is envlag's advice. The rest is the script's output."""
    advice, *rest = outcome.reason.partition("\n")
    advice = advice.replace("`--deadline`", "the scenario's key `deadline`")
    advice = advice.replace("`--until` or `--for`", "its key `until` or `for`")
    return outcome.model_copy(update={"reason": "".join([advice, *rest])})


class Launcher:
    def __init__(
        self, folder: RunFolder, budget: float, progress: Progress, script_flags: bool = True
    ) -> None:
        self.folder, self.budget, self._progress = folder, budget, progress
        self.trials = folder.trials()
        self._script_flags = script_flags
        self._code = folder.plan().sources

    @property
    def left(self) -> float:
        return self.budget - spent(self.trials)

    def launch(
        self, ready: Ready, cell: str, scenario: Scenario, purpose: Purpose, round: int | None = None
    ) -> Trial:
        number = self.trials[-1].number + 1 if self.trials else 1
        deadline = deadline_of(scenario, self.budget)
        stage = f"round {round}" if round else purpose.replace("warmup", "warm-up")
        left = format_duration(max(0, self.left))
        with self._progress.step(
            f"Launch {number}: {scenario.name} in {cell}, {stage}; {left} left", quiet=True
        ):
            started, clock = datetime.now(UTC), time.perf_counter()
            launched = ready.launch(scenario, deadline, profile=purpose == "profile")
            elapsed = time.perf_counter() - clock
        if scenario.name in self._code and code_digest(scenario) != self._code[scenario.name]:
            raise BadInput(
                f"The code of {scenario.name} changed during the run, so its samples cannot be pooled.",
                f"Undo the change and continue with `--resume {quoted(str(self.folder.path))}`,"
                " or start a new run.",
            )
        trial = Trial(
            number=number,
            scenario=scenario.name,
            cell=cell,
            purpose=purpose,
            round=round,
            started=started,
            elapsed=elapsed,
            outcome=launched.outcome if self._script_flags else _naming_keys(launched.outcome),
        )
        self.folder.write_trial(trial, launched.log, launched.profile)
        self.trials.append(trial)
        return trial
