"""Hints at why an environment may be slow. Each is one pure function, which gives a finding or None."""

from collections.abc import Iterable, Sequence

from envlag.findings import environments, trials
from envlag.model.finding import Facts, Finding
from envlag.model.trial import Outcome

_OF_ENVIRONMENT = (
    environments.emulated,
    environments.unoptimised,
    environments.wrong_kernel,
    environments.old_driver,
    environments.cpu_only,
    environments.slow_python,
    environments.too_many_threads,
    environments.two_openmp,
    environments.small_shm,
    environments.pure_protobuf,
    environments.pure_msgpack,
    environments.pure_pyyaml,
    environments.no_bytecode,
)
_OF_TRIALS = (
    trials.throttled,
    trials.gpu_idle,
    trials.sampling_bound,
    trials.memory_growing,
    trials.iterations_lengthening,
)


def of_environment(facts: Facts) -> tuple[Finding, ...]:
    return tuple(finding for check in _OF_ENVIRONMENT if (finding := check(facts)))


def of_trials(outcomes: Sequence[Outcome]) -> tuple[Finding, ...]:
    """`outcomes` are of one scenario in one cell. Over two thirds must agree, since noise fakes trends."""
    seen = ([finding for outcome in outcomes if (finding := check(outcome))] for check in _OF_TRIALS)
    return tuple(found[-1] for found in seen if 3 * len(found) > 2 * len(outcomes))


def merged(seen: Iterable[tuple[str, str | None, Finding]]) -> tuple[Finding, ...]:
    """Takes each finding with its cell and scenario, and lists one that several cells share once."""
    found: dict[tuple[str, str | None, str], Finding] = {}
    for cell, scenario, finding in seen:
        key = finding.id, scenario, finding.fix
        first = found.get(key, finding)
        found[key] = first.but(cells=(*first.cells, cell), scenario=scenario)
    return tuple(found.values())
