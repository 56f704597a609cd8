"""`doctor` and `capture`: one look at an environment, with no scenario and no run."""

from dataclasses import dataclass
from typing import Literal

from envlag import findings
from envlag.findings import facts
from envlag.guest.capture import document
from envlag.jobs import steps
from envlag.measure.opening import Options
from envlag.model.environment import Environment
from envlag.model.errors import BadInput, BuildFailed
from envlag.model.finding import Facts, Finding
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.pastes import Paste
from envlag.runtimes import probes, surveys
from envlag.runtimes.choice import Runtimes


@dataclass(frozen=True)
class Examined:
    source: Literal["probe", "text"]
    facts: Facts

    @property
    def findings(self) -> tuple[Finding, ...]:
        return findings.of_environment(self.facts)


def doctor(environment: Environment, paste: Paste | None = None) -> Examined:
    if environment.existing:
        return Examined("probe", facts.observed(_probe(environment)))
    return Examined("text", facts.stated(environment, paste))


def doctor_built(matrix: Matrix, options: Options, progress: Progress) -> Examined:
    """Builds the matrix's one cell, and looks at it as a trial would see it."""
    preparation = steps.build(matrix, options, progress)
    if preparation.failed:
        raise BuildFailed(preparation.failed[0].reason)
    (ready,) = preparation.ready.values()
    return Examined("probe", facts.observed(probes.as_trial(ready)))


def capture(environment: Environment) -> str:
    if not environment.existing:
        raise BadInput(
            "`capture` records an environment that exists, and this is a description of one.",
            "Give `--env python:PATH` or `--env image:TAG`.",
        )
    return document(_probe(environment))


def _probe(environment: Environment) -> probes.Probed:
    assert environment.existing
    if environment.existing.kind == "python":
        return probes.as_caller(environment)
    runtime = Runtimes(None, [environment]).of(environment)
    runtime.admit(environment)
    return probes.as_trial(surveys.open_existing(runtime, environment)[0])
