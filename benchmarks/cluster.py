"""The same run on one Ray node and on four, with trials that only wait. Each whole command is timed."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator

import yaml

from benchmarks import nodes
from benchmarks.rows import Row

COMPARISONS, WAIT = 4, 5
# The printed cost makes every comparison take the same number of rounds.
_SCRIPT = f"import os, time; time.sleep({WAIT}); print('cost', os.environ['COST'])"


def timed(cluster: nodes.Nodes) -> tuple[float, int, int]:
    """Seconds, launches and hosts."""
    words = ["run", "--matrix", "waiting.yaml", "--cluster", nodes.ADDRESS, "--json"]
    command = [sys.executable, "-c", "from envlag.cli.program import main; main()", *words]
    start, pipe = time.monotonic(), subprocess.PIPE
    process = cluster.popen(command, cluster.users, {"ENVLAG_RESULTS": "results"}, stdout=pipe, stderr=pipe)
    out, err = process.communicate()
    seconds = time.monotonic() - start
    if process.returncode or len((answer := json.loads(out))["comparisons"]) != COMPARISONS:
        raise SystemExit(f"The run on the cluster failed:\n{err}")
    return seconds, answer["launches"], len(answer["hosts"])


def measure() -> Iterator[Row]:
    matrix = {
        "environment": {"existing": f"python:{sys.executable}"},
        "axes": {"env.COST": list(range(1, COMPARISONS + 2))},
        "scenarios": [{"script": "wait.py", "cost": r"cost (\d+)"}],
    }
    what, target = "4 nodes against 1", "at least 3.2x as fast"
    try:
        with nodes.cluster() as cluster:
            (cluster.users / "wait.py").write_text(_SCRIPT)
            (cluster.users / "waiting.yaml").write_text(yaml.safe_dump(matrix))
            times = []
            for joining in ("a", "bcd"):
                for name in joining:
                    cluster.join(name)
                seconds, launches, hosts = timed(cluster)
                times.append(seconds)
                work = f"{COMPARISONS} comparisons, {launches} launches of {WAIT} s"
                yield Row(f"{work}, hosts: {hosts}", f"{seconds:.1f}s", "", None)
    except nodes.NoNamespace as error:
        yield Row(what, f"not measured, for want of a network namespace: {error}", target, None)
        return
    yield Row(what, f"{times[0] / times[1]:.2f}x", target, times[0] / times[1] >= 3.2)
