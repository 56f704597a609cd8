"""Four real nights of 2025, around the release of shapely that made polygons slower to build."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rows import Row
from envlag.model.quantities import format_duration

MATRIX = """\
environment: {python: "3.11", pip: [shapely, jinja2, networkx, rich]}
scenarios: [obstacles.py]
"""
NIGHTS = {"2025-03-01": None, "2025-03-15": None, "2025-04-15": "shapely 2.1.0", "2025-06-15": None}
"""What each must be flagged for."""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "shapes").mkdir()
        matrix = Path(folder) / "shapes/shapes.yaml"
        matrix.write_text(MATRIX)
        shutil.copy(Path(__file__).parent / "workloads/shapely/main.py", matrix.with_name("obstacles.py"))
        for day, expected in NIGHTS.items():
            command = [
                Path(sys.executable).with_name("envlag"),
                "nightly",
                "--matrix",
                matrix,
                "--as-of",
                day,
            ]
            done = subprocess.run(
                [*map(str, command), "--fail-on", "slower", "--json"],
                env=os.environ | {"ENVLAG_RESULTS": f"{folder}/results"},
                capture_output=True,
                text=True,
            )
            if done.returncode not in (0, 4):
                yield Row(f"night of {day}", f"exit {done.returncode}: {done.stderr[-500:]}", "runs", False)
                return
            night = json.loads(done.stdout)
            causes = [cause for comparison in night["comparisons"] for cause in comparison["causes"]]
            named = ", ".join(f"{cause['name']} {cause.get('first_slow')}" for cause in causes)
            flagged = named if done.returncode == 4 else None
            ratios = "".join(f" {c['verdict']}, {c['ratio']:.2f}x;" for c in night["comparisons"])
            effort = f"{night['launches']} launches, {format_duration(night['seconds'])}"
            target = f"flagged for {expected}" if expected else "not flagged"
            yield Row(f"night of {day}", f"{night['answer']}{ratios} {effort}", target, flagged == expected)
