"""A run's findings: what a probe sees in each environment, and what its trials show."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from envlag import findings
from envlag.findings import facts
from envlag.model.errors import EnvlagError
from envlag.model.finding import Finding
from envlag.model.trial import Outcome, Trial
from envlag.runtimes import probes
from envlag.runtimes.trials import Ready


def in_environments(ready: Mapping[str, Ready]) -> tuple[Finding, ...]:
    seen: list[tuple[str, str | None, Finding]] = []
    # The measuring is done, and hints are not worth losing its result for.
    with suppress(KeyboardInterrupt):
        for cell, each in ready.items():
            with suppress(EnvlagError):
                found = findings.of_environment(facts.observed(probes.remembered(each)))
                seen += [(cell, None, finding) for finding in found]
    return findings.merged(seen)


def in_trials(trials: Sequence[Trial]) -> tuple[Finding, ...]:
    samples: dict[tuple[str, str], list[Outcome]] = {}
    for trial in trials:
        if trial.purpose == "sample" and trial.outcome.ending == "done":
            samples.setdefault((trial.cell, trial.scenario), []).append(trial.outcome)
    return findings.merged(
        (cell, scenario, finding)
        for (cell, scenario), outcomes in sorted(samples.items())
        for finding in findings.of_trials(outcomes)
    )
