"""The folder of a run on a cluster. It holds no trial of its own: each part is a run's folder inside it."""

import os
from collections.abc import Iterator
from pathlib import Path

from envlag.model.run import Plan
from envlag.model.spread import Measured, Part
from envlag.store import formats
from envlag.store.runs import RunFolder, new_folder, results_folder, without_credentials

PART = "part.json"
_PLAN = "cluster.json"


class SpreadFolder(RunFolder):
    @staticmethod
    def new(plan: Plan) -> "SpreadFolder":
        folder = SpreadFolder(new_folder(plan.started, "cluster"))
        folder._write(_PLAN, plan.but(matrix=without_credentials(plan.matrix)))
        (folder.path / _PLAN).chmod(0o600)  # as run.json
        return folder

    def plan(self) -> Plan:
        return formats.read(Plan, self.path / _PLAN)

    def part(self, number: int) -> Path:
        return self.path / f"parts/{number:03}"

    def measured(self) -> Iterator[Measured]:
        for file in sorted(self.path.glob(f"parts/*/{PART}")):
            folder = RunFolder(file.parent)
            if file.parent.name.isdigit() and (result := folder.result()):
                name = f"parts/{file.parent.name}"
                yield Measured(part=formats.read(Part, file), folder=name, run=folder.load(result))


def open_run(text: str) -> RunFolder:
    """Of either kind."""
    path = Path(text).expanduser()
    for candidate in (path, results_folder() / path, *([path.parent] if os.path.isfile(path) else [])):
        if os.path.isfile(candidate / _PLAN):
            return SpreadFolder(candidate.absolute())
    return RunFolder.open(text)


def every_run() -> list[RunFolder]:
    """Of either kind, oldest first."""
    plans = [*results_folder().glob("*/run.json"), *results_folder().glob(f"*/{_PLAN}")]
    plans.sort(key=lambda plan: plan.stat().st_mtime)
    return [(SpreadFolder if plan.name == _PLAN else RunFolder)(plan.parent) for plan in plans]
