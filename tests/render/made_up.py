"""Seeded, made-up runs."""

import math
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean, stdev

from envlag.model.difference import Difference
from envlag.model.environment import Environment
from envlag.model.host import Host
from envlag.model.lock import Lock
from envlag.model.matrix import Cell, Matrix
from envlag.model.run import Plan, Problem, Result, Run
from envlag.model.scenario import Scenario
from envlag.model.trial import Outcome, Phase, ProcessFacts, SeenLimits, Trial, Usage
from envlag.model.verdict import Comparison, Verdict

STARTED = datetime(2025, 1, 31, 14, 2, tzinfo=UTC)
MIB = 1024**2
PRIVATE = "hunter2"
"""In every environment's variables, parameters, addresses and paths."""
HOSTILE = [
    "<script>document.title='ran'</script>",
    '"><img src=x onerror="document.title=\'ran\'">',
    "</title></svg></style><blink>a|b\n`c` **d** [e](https://example.org)",
    "=1+1",
    "{{ 7 * 7 }} &amp; \x1b[31m\x00\u202e" + "long" * 40,
]


def comparison(word, ratio, interval=None, *, candidate="netlib", scenario="ppo", metric="time", rounds=5):
    interval = interval or (ratio * 0.9, ratio * 1.1) if rounds > 1 else None
    verdict = Verdict(word=word, ratio=ratio, interval=interval, confidence=0.99, rounds=rounds, final=True)
    return Comparison(
        scenario=scenario, metric=metric, baseline="openblas", candidate=candidate, verdict=verdict
    )


def with_result(run, **changes):
    return run.model_copy(update={"result": run.result.model_copy(update=changes)})


def made_up_run(gaps, *, rounds=6, seed=1, noise=0.03, metric="time", plain=False, unit=None, busy=0.0):
    """`gaps` is scenario -> cell -> true ratio, the baseline first. Wide gaps leave the rounds early."""
    rng = random.Random(seed)
    cells = list(dict.fromkeys(cell for ratios in gaps.values() for cell in ratios))
    trials, comparisons = [], []
    for scenario, ratios in gaps.items():
        samples = {cell: {} for cell in ratios}
        for number in range(0 if plain else 1, rounds + 1):
            playing = [cell for cell, gap in ratios.items() if number <= 4 or gap < 2]
            for cell in rng.sample(playing, len(playing)):
                gap = ratios[cell] * rng.lognormvariate(0, noise)
                outcome = _outcome(rng, cell, gap, metric, plain, unit, rng.random() < busy)
                if number:
                    samples[cell][number] = outcome
                trials.append(
                    Trial(
                        number=len(trials) + 1,
                        scenario=scenario,
                        cell=cell,
                        purpose="sample" if number else "warmup",
                        round=number or None,
                        started=STARTED + timedelta(seconds=10 * len(trials)),
                        elapsed=outcome.wall + 0.5,
                        outcome=outcome,
                    )
                )
        for name in ("time", "memory") if plain else ("time", "memory", "startup", "phase:learn"):
            comparisons += [_compare(scenario, name, samples, cells[0], cell) for cell in list(ratios)[1:]]
    return Run(
        plan=Plan(
            task="run",
            envlag="0.1.0",
            started=STARTED,
            runtime="docker",
            matrix=_matrix(cells, gaps),
            metric=metric,
            budget=900,
            seed=seed,
        ),
        host=Host(
            id="0123",
            system="Linux",
            kernel="6.8.0",
            machine="x86_64",
            cpu="Example CPU 3000",
            cores=2,
            memory=8192 * MIB,
            engine="27.1, overlay2",
        ),
        locks={
            cell: Lock(platform="linux-64", python="3.11.9", notes=("ray is a wheel.",)) for cell in cells
        },
        trials=tuple(trials),
        result=Result(
            seconds=sum(trial.elapsed for trial in trials) + 60,
            comparisons=tuple(c for c in comparisons if c.metric == metric),
            also_compared=tuple(c for c in comparisons if c.metric != metric),
            differences={
                cell: (Difference(kind="blas", name="blas", before=cells[0], after=cell),)
                for cell in cells[1:]
            },
        ),
    )


def _matrix(cells, scenarios):
    environment = Environment(
        env={"TOKEN": PRIVATE},
        params={"key": PRIVATE},
        indexes=(f"https://{PRIVATE}@example.org/simple",),
        channels=(f"https://example.org/t/{PRIVATE}/main",),
        mounts={f"/home/{PRIVATE}/data": "/data"},
    )
    return Matrix(
        name="quick",
        path=Path(f"/home/{PRIVATE}/quick.yaml"),
        cells=tuple(Cell(name=cell, environment=environment) for cell in cells),
        scenarios=tuple(
            Scenario(
                name=name, description="Made up.", folder=Path(f"/home/{PRIVATE}/my code"), script="run.py"
            )
            for name in scenarios
        ),
    )


def _outcome(rng, cell, gap, metric, plain, unit, disturbed):
    peak = int(900 * MIB * (gap if metric == "memory" else rng.lognormvariate(0, 0.01)))
    load = rng.uniform(0.5, 1.5) if disturbed else rng.uniform(0, 0.1)
    if plain:
        cost = gap / 1200 if unit == "1/rate" else 2 * gap
        return Outcome(
            ending="done", wall=2 * gap, cost=cost, unit=unit or "s", peak_memory=peak, other_load=load
        )
    lengths = {"import": 2, "ray start": 2.5, "build": 1, "warm-up": gap, "sample": 3 * gap, "learn": 2 * gap}
    phases, clock = [], 0.05
    for name, seconds in lengths.items():
        work = 1000 if name in ("sample", "learn") else None
        phases.append(Phase(name=name, start=clock, seconds=seconds * rng.lognormvariate(0, 0.01), work=work))
        clock += phases[-1].seconds
    moments = [clock * step / 40 for step in range(1, 41)]
    return Outcome(
        ending="done",
        exit_code=0,
        wall=clock + 0.3,
        cost=5 * gap / 2000,
        unit=unit or "s/step",
        cpu=1.4 * clock,
        peak_memory=peak,
        other_load=load,
        phases=tuple(phases),
        usage=tuple(
            Usage(
                at=at,
                cores=(1 if at < 5 else 1.7) + rng.uniform(-0.2, 0.2),
                memory=int(peak * min(1, at / 6)),
            )
            for at in moments
        ),
        processes=tuple(
            ProcessFacts(
                role=role, blas=cell, library=f"/home/{PRIVATE}/lib/libblas.so.3", blas_threads=threads
            )
            for role, threads in (("driver", 2), ("ray worker", 1), ("ray worker", 1))
        ),
        limits=SeenLimits(cores=2, shm=2048 * MIB),
        facts={"device": "cpu"},
    )


def _compare(scenario, metric, samples, baseline, candidate):
    pairs = [(outcome, samples[baseline][number]) for number, outcome in samples[candidate].items()]
    logs = [math.log(ours.value(metric) / theirs.value(metric)) for ours, theirs in pairs]
    ratio, interval, word = math.exp(fmean(logs)), None, "inconclusive"
    if len(logs) > 1:
        reach = math.exp({2: 64, 3: 10, 4: 6}.get(len(logs), 4) * stdev(logs) / math.sqrt(len(logs)))
        low, high = interval = ratio / reach, ratio * reach
        if low > 1 and ratio > 1.1:
            word = "slower"
        elif high < 1 and ratio < 1 / 1.1:
            word = "faster"
        elif low > 1 / 1.1 and high < 1.1:
            word = "same"
    busy = sum(ours.other_load >= 0.5 or theirs.other_load >= 0.5 for ours, theirs in pairs)
    return Comparison(
        scenario=scenario,
        metric=metric,
        baseline=baseline,
        candidate=candidate,
        verdict=Verdict(
            word=word,
            ratio=ratio,
            interval=interval,
            confidence=interval and 0.99,
            rounds=len(logs),
            final=True,
        ),
        notes=(f"the host was busy in {busy} of {len(logs)} rounds",) if busy else (),
    )


def quick():
    run = made_up_run(
        {
            "ppo-linalg": {"openblas": 1, "pip": 1.0, "mkl": 1.08, "netlib": 2.5},
            "numpy-kernels": {"openblas": 1, "pip": 1.01, "mkl": 0.75, "netlib": 6.1},
            "tune": {"openblas": 1, "pip": 1.0, "mkl": 1.02, "netlib": 1.04},
        },
        rounds=8,
        busy=0.04,
    )
    torch = Difference(kind="package", name="pytorch", before="2.5.1 cpu_generic", after="2.5.1 cpu_mkl")
    tail = tuple(Difference(kind="package", name=f"lib{i}", before=None, after=f"1.{i}") for i in range(30))
    differences = run.result.differences | {"mkl": (torch, *tail, *run.result.differences["mkl"])}
    return with_result(run, differences=differences, also_changed={"mkl": (torch,)})


def troubled():
    """Interrupted early, with a cell that crashed and one that was skipped."""
    run = made_up_run({"train.py": {"openblas": 1, "pip": 1.3, "blis": 1, "mkl": 1}}, rounds=2, busy=0.4)
    reason = (
        "exited with code 1\nTraceback (most recent call last):\n"
        f'  File "/home/{PRIVATE}/my code/run.py", line 3\n'
        f'  File "/home/{PRIVATE}/env/lib/site-packages/ray/worker.py", line 9\n'
        "```\n\x1b[31mOSError\x1b[0m: /dev/shm is full"
    )
    crash = Outcome(ending="failed", reason=reason, exit_code=1, wall=0.4)
    trials = [t.model_copy(update={"outcome": crash}) if t.cell == "blis" else t for t in run.trials]
    return with_result(
        run.model_copy(update={"trials": tuple(trial for trial in trials if trial.cell != "mkl")}),
        complete=False,
        comparisons=run.result.comparisons[:1],
        also_compared=(),
        failed=(Problem(name="blis", reason=reason, cell="blis", scenario="train.py"),),
        skipped=(Problem(name="mkl", reason="MKL does not run on Arm.", cell="mkl"),),
        notices=("No Docker engine answered, so the local runtime was used.",),
    )


def hostile():
    run = made_up_run(
        {name: {cell: 1 + i for i, cell in enumerate(HOSTILE)} for name in HOSTILE[:3]}, rounds=3
    )
    problems = tuple(Problem(name=name, reason=f"{name}\n{name}", cell=name) for name in HOSTILE)
    differences = tuple(Difference(kind="env", name=name, before=name, after="") for name in HOSTILE)
    return with_result(
        run,
        comparisons=tuple(c.model_copy(update={"notes": (c.candidate,)}) for c in run.result.comparisons),
        differences=dict.fromkeys(HOSTILE[1:], differences),
        also_changed={HOSTILE[1]: differences},
        failed=problems,
        notices=tuple(HOSTILE),
    )


def wide(cells=50):
    gaps = {f"openblas, OMP_NUM_THREADS={i + 1}": 1 + i % 7 / 5 for i in range(cells)}
    return made_up_run({"ppo-linalg": gaps, "numpy-kernels": gaps}, rounds=4)


KINDS = {
    "quick": quick,
    "troubled": troubled,
    "hostile": hostile,
    "wide": wide,
    "rate": lambda: made_up_run({"train.py": {"laptop": 1, "cluster": 4.1}}, plain=True, unit="1/rate"),
    "memory": lambda: made_up_run({"train.py": {"old": 1, "new": 2.1}}, plain=True, metric="memory"),
    "alone": lambda: made_up_run({"train.py": {"laptop": 1}}, plain=True),
    "one-round": lambda: made_up_run({"train.py": {"old": 1, "new": 300}}, rounds=1),
    "empty": lambda: made_up_run({"train.py": {"laptop": 1}}, rounds=0),
}
