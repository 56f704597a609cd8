"""300 real comparisons of identical sides, half of them on a busy host."""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from benchmarks.neighbours import busy_host
from benchmarks.program import envlag
from benchmarks.rows import Row

_RUNS, _TWINS = 30, 5  # up to five comparisons in a run each keep their whole error rate
_SCRIPT = Path(__file__).parent / "workloads/loop/main.py"


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        environment = {"existing": f"python:{sys.executable}", "env": {"LOOPS": "800000"}}
        axes = {"env.TWIN": list("abcdefgh"[: _TWINS + 1])}
        matrix = {"environment": environment, "axes": axes, "scenarios": [str(_SCRIPT)], "budget": "8s"}
        (file := Path(scratch, "twins.yaml")).write_text(json.dumps(matrix))
        for host, load in {"quiet": nullcontext(), "busy": busy_host()}.items():
            with load:
                runs = [envlag("run", "--matrix", file, results=Path(scratch)) for _ in range(_RUNS)]
            found = [each for run in runs for each in run.answer["comparisons"]]
            words, methods = (Counter(each[key] for each in found) for key in ("verdict", "method"))
            rounds = sorted(each["rounds"] for each in found)
            said = f"{dict(words)}, {dict(methods)}, {rounds[0]} to {rounds[-1]} rounds"
            yield Row(f"{host} host", said, "1% false", words["slower"] + words["faster"] <= len(found) / 100)
