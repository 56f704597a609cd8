"""`plan` and `report` at 100 and at 1,000 cells, as whole commands. Tests use the made-up run too."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import yaml

from benchmarks.program import timed
from benchmarks.rows import Row
from envlag.config.matrices import load_matrix
from envlag.jobs.results import of_trials
from envlag.locking.locks import lock_for
from envlag.model.host import Host
from envlag.model.run import Plan
from envlag.model.trial import Outcome, Phase, ProcessFacts, SeenLimits, Trial, Usage
from envlag.store import bundled
from envlag.store.runs import RunFolder

START = datetime(2025, 1, 31, 14, 2, tzinfo=UTC)
ROUNDS = 6
_QUICK = bundled.MATRICES / "quick.yaml"
_CELLS = (100, 548, 1000)
_LINEAR = 1.5
"""A cell's cost in the upper span over that in the lower, so start-up drops out. Quadratic work gives 2.4."""


def matrix_file(folder: Path, cells: int) -> Path:
    """The `quick` matrix, whose 4 locks hold about 100 packages each, with a variable as a second axis."""
    keys = yaml.safe_load(_QUICK.read_text())
    keys["axes"]["env.CHUNK"] = list(range(cells // len(keys["axes"]["blas"])))
    keys["scenarios"] = ["ppo-linalg"]
    shutil.copytree(_QUICK.with_suffix(".locks"), folder / "wide.locks")
    (folder / "wide.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    return folder / "wide.yaml"


def _outcome(gap: float, random: Random) -> Outcome:
    lengths = {"import": 2, "ray start": 2.5, "build": 1, "warm-up": gap, "sample": 3 * gap, "learn": 2 * gap}
    phases, clock = [], 0.0
    for name, seconds in lengths.items():
        work = 1000 if name in ("sample", "learn") else None
        seconds *= random.lognormvariate(0, 0.03)
        phases.append(Phase(name=name, start=clock, seconds=seconds, work=work))
        clock += seconds
    peak = int(900e6 * random.lognormvariate(0, 0.01))
    return Outcome(
        ending="done",
        exit_code=0,
        wall=clock,
        cost=sum(phase.seconds for phase in phases if phase.work) / 2000,
        unit="s/step",
        cpu=1.4 * clock,
        peak_memory=peak,
        other_load=random.uniform(0, 0.1),
        phases=tuple(phases),
        usage=tuple(
            Usage(at=round(clock * step / 40, 2), cores=round(random.uniform(1, 2), 2), memory=peak)
            for step in range(1, 41)
        ),
        limits=SeenLimits(cores=2, shm=2 * 1024**3),
    )


def stored_run(folder: Path, cells: int, rounds: int = ROUNDS) -> Path:
    """Real locks, and made-up trials of the size of an RLlib scenario's."""
    random, matrix = Random(0), load_matrix(str(matrix_file(folder, cells)))
    plan = Plan(task="run", envlag="0", started=START, runtime="docker", matrix=matrix, budget=1e6, seed=0)
    run, scenario = RunFolder(folder / "run"), matrix.scenarios[0].name
    machine = {"system": "Linux", "kernel": "6.8.0", "machine": "x86_64", "cpu": "Made-up CPU"}
    run.begin(plan, Host(id="0", cores=2, memory=8 * 1024**3, **machine))
    locks, trials = {}, []
    for cell in matrix.cells:
        locks[cell.name] = lock_for(cell.environment, "linux-64", beside=folder / "wide.locks")
        run.write_lock(plan, cell.name, locks[cell.name])
    for number in range(1, rounds + 1):
        for cell in random.sample(matrix.cells, len(matrix.cells)):
            blas = cell.environment.blas or ""
            outcome = _outcome({"netlib": 2.5, "mkl": 0.8}.get(blas, 1), random)
            processes = tuple(ProcessFacts(role=role, blas=blas) for role in ("driver", "ray worker"))
            trial = Trial(
                number=len(trials) + 1,
                scenario=scenario,
                cell=cell.name,
                purpose="sample",
                round=number,
                started=START + timedelta(seconds=20 * len(trials)),
                elapsed=outcome.wall + 0.5,
                outcome=outcome.model_copy(update={"processes": processes}),
            )
            run.write_trial(trial, "")
            trials.append(trial)
    run.write_result(of_trials(plan, locks, {scenario: list(locks)}, trials))
    return run.path


def _plan(folder: Path, cells: int) -> tuple[float, str]:
    file = matrix_file(folder, cells)
    seconds, memory = sorted(timed("plan", "--matrix", file) for _ in range(3))[1]
    return seconds, f"{memory:.0f} MB"


def _report(folder: Path, cells: int) -> tuple[float, str]:
    run = stored_run(folder, cells)
    seconds, memory = sorted(timed("report", "--run", run) for _ in range(3))[1]
    return seconds, f"{memory:.0f} MB, a page of {(run / 'report.html').stat().st_size / 1e6:.1f} MB"


def _growth(task: str, what: str, at: Callable[[Path, int], tuple[float, str]]) -> Iterator[Row]:
    times = []
    for cells in _CELLS:
        with tempfile.TemporaryDirectory(prefix="envlag-bench-") as folder:
            seconds, more = at(Path(folder), cells)
        times.append(seconds)
        yield Row(f"{task}, {cells:,} cells {what}, median of 3", f"{seconds:.1f}s, {more}", "", None)
    lower, upper = (1000 * (times[n + 1] - times[n]) / (_CELLS[n + 1] - _CELLS[n]) for n in (0, 1))
    said = f"{lower:.1f} ms up to {_CELLS[1]}, then {upper:.1f} ms"
    yield Row(f"{task}, each further cell", said, f"at most {_LINEAR}x as much", upper <= _LINEAR * lower)


def _distinct_lock(folder: Path) -> Row:
    """Each day is a lock of its own. The first fetches the channel's index, so it is not counted."""
    keys = yaml.safe_load((bundled.MATRICES / "blas.yaml").read_text())
    last = keys["environment"].pop("as_of")
    keys["environment"]["blas"] = "openblas"
    for days in ([0], [1, 2, 3]):
        keys["axes"] = {"as_of": [last - timedelta(day) for day in days]}
        (folder / "days.yaml").write_text(yaml.safe_dump(keys))
        seconds, _ = timed("plan", "--matrix", folder / "days.yaml", ENVLAG_CACHE=str(folder / "cache"))
    return Row(
        "plan, each further lock that must be resolved (Python and numpy), mean of 3",
        f"{seconds / 3:.1f}s",
        "",
        None,
    )


def measure() -> Iterator[Row]:
    yield from _growth("plan", "that share 4 saved locks", _plan)
    with tempfile.TemporaryDirectory(prefix="envlag-bench-") as folder:
        yield _distinct_lock(Path(folder))
    yield from _growth("report", f"of {ROUNDS} trials each", _report)
