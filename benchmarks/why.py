"""Real hunts whose packages are cached: their launches, their wall time, and where it goes.

The slowdowns come from public reports: the Ray forum's "Magnitude slower performance on GCP Cluster vs.
macbook pro", shapely's issue 2280, and msgpack-python's issue 481. The first is hunted in RLlib too.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.program import Done, envlag
from benchmarks.rows import Row
from envlag.model.quantities import format_duration
from envlag.store.runs import RunFolder

WORKLOADS = Path(__file__).parent / "workloads"
_CAUSES = {
    "blas": {"blas"},
    "shapely": {"shapely"},
    "two-causes": {"blas", "MSGPACK_PUREPYTHON"},
    "rllib": {"blas"},
}


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="envlag-bench-") as results:
        for name, planted in _CAUSES.items():
            folder = WORKLOADS / name
            for side in ("fast", "slow"):
                envlag("build", "--env", folder / f"{side}.yaml", results=Path(results))
            sides = ("--fast", folder / "fast.yaml", "--slow", folder / "slow.yaml")
            scenario = "ppo-linalg" if name == "rllib" else folder / "main.py"
            done = envlag("why", *sides, "--scenario", scenario, "--budget", "15m", results=Path(results))
            yield from _rows(name, planted, done)


def named(what: str, planted: set[str], done: Done) -> Row:
    answer, shares = done.answer, {cause["name"]: cause["share"] for cause in done.answer["causes"]}
    causes = ", ".join(f"{name} ({share:.0%})" for name, share in shares.items()) or answer["outcome"]
    effort = f"{answer['launches']} launches, {format_duration(done.seconds)}"
    said = f"{answer['ratio'] or 0:.2g}x: {causes} among {answer['differences']} differences, {effort}"
    return Row(what, said, " and ".join(sorted(planted)), shares.keys() == planted)


def _rows(name: str, planted: set[str], done: Done) -> Iterator[Row]:
    answer, trials = done.answer, done.trials
    yield named(name, planted, done)
    script = sum(trial.outcome.wall for trial in trials)
    launching = sum(trial.elapsed for trial in trials) - script
    mixes = sum(mix.seconds for mix in RunFolder(Path(answer["run_dir"])).mixes())
    shares = (f"{seconds / done.seconds:.0%}" for seconds in (script, launching, mixes))
    said = "{} the script, {} launching it, {} building mixes".format(*shares)
    yield Row("its wall time", said, "at least half the script", script >= done.seconds / 2)
