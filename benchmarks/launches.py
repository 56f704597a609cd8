"""What a trial of an empty script costs, beside a bare `docker run --rm` of nothing in the same image."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.program import envlag
from benchmarks.rows import Row

_BATCHES = 5
_LAUNCHES = 10
_ENVIRONMENT = 'python: "3.11"\nas_of: 2026-12-20\nblas: openblas\n'
_BARE = {"docker run --rm": (), "docker run --rm --network none": ("--network", "none")}


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="envlag-bench-") as temporary:
        folder = Path(temporary)
        (folder / "script").mkdir()
        (script := folder / "script/empty.py").touch()
        (one := folder / "one.yaml").write_text(_ENVIRONMENT)
        (other := folder / "other.yaml").write_text(_ENVIRONMENT + "env: {SIDE: other}\n")
        image = envlag("build", "--env", one, "--runtime", "docker", results=folder).answer["cells"][0][
            "built"
        ]
        compare = ("compare", "--baseline", one, "--candidate", other, "--scenario", script, "--budget", "8s")
        trials: list[float] = []
        bare: dict[str, list[float]] = {name: [] for name in _BARE}
        for _ in range(_BATCHES):
            # From one trial's start to the next one's, so that storing and judging it count too.
            starts = (trial.started for trial in envlag(*compare, results=folder).trials)
            trials += [(later - earlier).total_seconds() for earlier, later in pairwise(starts)]
            for _ in range(_LAUNCHES):
                for name, flags in _BARE.items():
                    bare[name].append(_seconds("docker", "run", "--rm", *flags, image, "python", "-c", ""))
    yield Row(f"a trial, median of {len(trials)}", f"{median(trials):.3f}s", "", None)
    for name, seconds in bare.items():
        ratio, counts = median(trials) / median(seconds), not _BARE[name]
        said = f"{median(seconds):.3f}s, so a trial costs {ratio:.2f}x"
        what = f"{name}, median of {len(seconds)}"
        yield Row(what, said, "at most 1.2x" if counts else "", ratio <= 1.2 if counts else None)


def _seconds(*command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start
