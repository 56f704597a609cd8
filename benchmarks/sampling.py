"""What sampling CPU, memory and a GPU costs a trial. The GPU is the tests' stub of the driver's library."""

import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from scipy import stats

from benchmarks.rows import Row
from envlag.model.environment import Environment, Existing, Limits
from envlag.model.scenario import Scenario
from envlag.runtimes import gpu_traces, gpus
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
from tests import stub_nvml

_SECONDS = 140
_TARGET = 0.02
# Every core is busy, so the samplers' time is the script's loss. The memory makes its pages costly to count.
_SCRIPT = """
import json, os, time
held = bytearray(b"x") * 200_000_000
def parents_cpu():
    tasks = f"/proc/{os.getppid()}/task"
    return sum(int(open(f"{tasks}/{task}/schedstat").read().split()[0]) for task in os.listdir(tasks)) / 1e9
cpu, start, workers = parents_cpu(), time.perf_counter(), len(os.sched_getaffinity(0))
for _ in range(workers):
    if not os.fork():
        sum(i * i for i in range(25_000_000))
        os._exit(0)
for _ in range(workers):
    os.wait()
print(json.dumps([time.perf_counter() - start, parents_cpu() - cpu]))
"""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="envlag-bench-") as folder:
        Path(folder, "main.py").write_text(_SCRIPT)
        # The library's path is read as a process starts.
        variables = os.environ | stub_nvml.variables(Path(folder)) | {"ENVLAG_GPUS": ""}
        command = [sys.executable, "-m", "benchmarks.sampling", folder]
        found = json.loads(subprocess.check_output(command, env=variables, cwd=Path(__file__).parent.parent))
    logs, cores = found["logs"], len(os.sched_getaffinity(0))
    mean, reach = statistics.fmean(logs), stats.sem(logs) * stats.t.ppf(0.975, len(logs) - 1)
    slower, low, high = (math.expm1(each) for each in (mean, mean - reach, mean + reach))
    yield Row(
        f"a sampled trial against the bare script, {len(logs)} pairs",
        f"{slower:+.1%} (95%: {low:+.1%} to {high:+.1%})",
        f"under {_TARGET:.0%}",
        True if high < _TARGET else False if low >= _TARGET else None,
    )
    tree, card = found["tree"], found["card"]
    yield Row(
        f"the samplers' own CPU time, as a share of {cores} cores",
        f"{(tree + card) / cores:.2%} (of one core: CPU and memory {tree:.2%}, GPU {card:.2%})",
        f"under {_TARGET:.0%}",
        (tree + card) / cores < _TARGET,
    )


def _pairs(folder: Path) -> dict[str, object]:
    runtime = LocalRuntime()
    place = runtime.open(Existing(kind="python", name=sys.executable))[0]
    ready = Ready(runtime, place, Environment(limits=Limits(gpus=1), params={"gpus": 0}))
    scenario = Scenario(name="busy", folder=folder, script="main.py")

    def sampled() -> list[float]:
        launched = ready.launch(scenario, 120)
        if not (launched.outcome.usage and launched.outcome.gpus[0].usage):
            raise SystemExit(f"Nothing was sampled. {launched.outcome.reason}")
        return list(json.loads(launched.log))

    def bare() -> list[float]:
        return list(json.loads(subprocess.check_output([sys.executable, folder / "main.py"])))

    order, end = random.Random(0), time.monotonic() + _SECONDS
    pairs: list[tuple[list[float], list[float]]] = []
    while time.monotonic() < end or len(pairs) < 3:
        results = {launch: launch() for launch in order.sample([sampled, bare], 2)}
        pairs.append((results[sampled], results[bare]))
    return {
        "logs": [math.log(ours[0] / alone[0]) for ours, alone in pairs],
        "tree": sum(ours[1] for ours, _ in pairs) / sum(ours[0] for ours, _ in pairs),
        "card": _gpu_share(),
    }


def _gpu_share(seconds: float = 5) -> float:
    before = time.process_time()
    with gpu_traces.watched(gpus.given(1)):
        time.sleep(seconds)
    return (time.process_time() - before) / seconds


if __name__ == "__main__":
    print(json.dumps(_pairs(Path(sys.argv[1]))))
