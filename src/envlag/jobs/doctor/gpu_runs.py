"""`doctor --gpu`: two ordinary runs of the scenario `gpu-checks`, for the checks to judge."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from envlag.config.scenarios import load_scenario
from envlag.jobs import results
from envlag.jobs.doctor import gpu_checks
from envlag.jobs.doctor.answer import DoctorAnswer
from envlag.jobs.doctor.gpu_checks import CPU, GPU, NETWORKS, PLANTED, Seen
from envlag.jobs.reports import Finished
from envlag.jobs.why import stages as why
from envlag.measure.opening import opened
from envlag.measure.options import Options
from envlag.measure.session import Side
from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.matrix import Cell, Matrix
from envlag.model.progress import Progress
from envlag.model.scenario import Scenario
from envlag.model.trial import Trial
from envlag.runtimes import gpus, surveys
from envlag.runtimes.choice import Runtimes

_ONCE = {"cards": (CPU, GPU), "use": (GPU,), "unopened": (GPU,), "opened": (GPU,), "queued": (GPU,)}
_CELLS = _ONCE | {"training": (CPU, GPU)}
_OPTIONS = Options(budget=180, script_flags=False)
_HARMLESS = {
    "CUDA_CACHE_MAXSIZE": "1073741824",
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    "CUDA_MODULE_LOADING": "LAZY",
    "NCCL_DEBUG": "WARN",
    "PYTHONFAULTHANDLER": "1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TOKENIZERS_PARALLELISM": "false",
    "TORCH_SHOW_CPP_STACKTRACES": "0",
    "TZ": "UTC",
}


def admit(environment: Environment) -> None:
    if not environment.existing or environment.existing.kind != "python":
        raise BadInput(
            "`--gpu` checks an interpreter on this host.",
            "Give `--env python:PATH`, or a file with `existing: python:PATH`.",
        )


def with_checks(answer: DoctorAnswer, environment: Environment, progress: Progress) -> DoctorAnswer:
    # Where the driver is only on this path, NVML finds it and a trial would not.
    path = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    environment = environment.but(env=path | environment.env)
    if lacking := _lacking(environment):
        return answer.model_copy(update={"checks": gpu_checks.skipped(lacking), "reports": []})
    cases = _whole(_cases(environment, progress))
    seen, hunts = Seen(cases.run, gpus.given(1)[0], gpus.installed().driver_cuda), []
    if seen.sees_the_card:
        hunts.append(_whole(_hunt(environment, progress)))
        seen = replace(seen, hunt=hunts[0].run)
    reports = [str(each.report) for each in (cases, *hunts)]
    return answer.model_copy(update={"checks": gpu_checks.judged(seen), "reports": reports})


def _lacking(environment: Environment) -> str:
    if not gpus.usable():
        trouble = gpus.installed().trouble
        return f"NVIDIA's driver says: {trouble}." if trouble else "This host has no NVIDIA GPU."
    survey = surveys.open_existing(Runtimes(None, [environment]).of(environment), environment)[1]
    if "torch" not in survey.distributions:
        return f"{environment.existing} has no torch."
    return "" if survey.cuda else f"The torch of {environment.existing} is not built for CUDA."


def _cases(environment: Environment, progress: Progress) -> Finished:
    """One launch of each case, and rounds of `training` until both of its claims are decided."""
    cells = _cell(CPU, environment, 0), _cell(GPU, environment, 1)
    scenarios = {case: _scenario(case) for case in _CELLS}
    matrix = Matrix(name="GPU checks", cells=cells, scenarios=scenarios.values(), pairs=_CELLS)
    with opened("run", matrix, _OPTIONS, progress) as session:

        def wanted(trials: Sequence[Trial]) -> Iterator[list[Side]]:
            due = [case for case in _ONCE if all(trial.scenario != case for trial in trials)]
            claims = (gpu_checks.speed_up(session.plan, trials, network) for network in NETWORKS)
            failed = any(trial.scenario == "training" and trial.outcome.failed for trial in trials)
            if not failed and not all(claim and claim.final for claim in claims):
                due.append("training")
            return ([session.side(cell, scenarios[case]) for cell in _CELLS[case]] for case in due)

        progress.say("In the case `unopened`, a GPU cell computes on the CPU. It is meant to fail.")
        session.rounds(wanted)
        return results.store(session, results.of_session(session, _CELLS))


def _hunt(environment: Environment, progress: Progress) -> Finished:
    planted = _HARMLESS | {PLANTED: "1"}
    plain = {name: value for name, value in environment.env.items() if name not in planted}
    sides = {"plain": plain, "planted": plain | planted}
    cells = [_cell(name, environment.but(env=env), 1) for name, env in sides.items()]
    matrix = Matrix(name="a planted variable", cells=cells, scenarios=[_scenario("kernels")])
    return why.why(matrix, _OPTIONS, progress)


def _cell(name: str, environment: Environment, count: int) -> Cell:
    limits, params = environment.limits.but(gpus=count), environment.params | {"gpus": count}
    params.pop("case", None)
    return Cell(name=name, environment=environment.but(limits=limits, params=params, host=None))


def _scenario(case: str) -> Scenario:
    scenario = load_scenario("gpu-checks", Path())
    return scenario.but(name=case, params=scenario.params | {"case": case})


def _whole(finished: Finished) -> Finished:
    """A session takes Ctrl-C as the end of its own run alone."""
    if not finished.run.result.complete:
        raise KeyboardInterrupt
    return finished
