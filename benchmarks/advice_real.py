"""What `advise` picks for a real script, against a full grid that is really measured."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.program import INV
from benchmarks.rows import Row
from envlag.jobs.advise import space as spaces
from envlag.jobs.advise.search import Point, grid
from envlag.jobs.advise.stages import stored_space
from envlag.measure.turn import host_turn
from envlag.model.progress import Progress
from envlag.runtimes import surveys
from envlag.runtimes.local import LocalRuntime
from envlag.stats.verdict import FEWEST_ROUNDS
from envlag.store.runs import RunFolder

SCENARIO = Path(__file__).parent / "rollouts"
_REMATCH = 15  # the grid's best is the luckiest of many, so the two picks meet again on fresh rounds


def measure(rounds: int = FEWEST_ROUNDS, rematch: int = _REMATCH, budget: str = "2m") -> Iterator[Row]:
    words = ["--env", f"python:{sys.executable}", "--scenario", str(SCENARIO), "--budget", budget, "--json"]
    answer = json.loads(subprocess.run([INV, "advise", *words], stdout=subprocess.PIPE, check=True).stdout)
    folder = RunFolder.open(answer["run_dir"])
    matrix, settings = folder.plan().matrix, stored_space(folder).settings
    ready, _ = surveys.open_existing(LocalRuntime(), matrix.cells[0].environment)
    names = {spaces.cell_name(settings, point, "no change"): point for point in grid(settings)}
    pick = ",".join(f"{change['name']}={change['after']}" for change in answer["changes"]) or "no change"

    def cost(point: Point) -> float:
        environment = spaces.environment_with(ready.environment, spaces.sets_of(settings, point))
        return replace(ready, environment=environment).launch(matrix.scenarios[0], 60).outcome.cost

    def medians(cells: list[str], times: int) -> dict[str, float]:
        costs, random = {cell: [] for cell in cells}, Random(0)
        for _ in range(times):
            for cell in random.sample(cells, len(cells)):
                costs[cell].append(cost(names[cell]))
        return {cell: median(values) for cell, values in costs.items()}

    with host_turn(Progress()):
        full = medians(list(names), rounds)
        best = min(full, key=full.get)
        again = medians([pick, best], rematch) if pick != best else full
    yield Row("advise picked", f"{pick}, {full[pick] / full[best]:.2f}x the best in the grid", "", None)
    yield Row("the grid picked", f"{best}; the start is {full['no change'] / full[best]:.2f}x that", "", None)
    ratio = again[pick] / again[best]
    yield Row("advise's pick over the grid's", f"{ratio:.2f}x", "at most 1.10x", ratio <= 1.1)
    launches, whole = answer["launches"], rounds * len(names) + 2 * (answer["rounds"] or 0)
    measured = f"{launches} against {whole}, with the same confirmation in both"
    yield Row("launches", measured, "at most a third", launches <= whole / 3)
