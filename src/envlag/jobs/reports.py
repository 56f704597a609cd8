"""A finished run, and the reports in its folder."""

from dataclasses import dataclass
from pathlib import Path

from envlag.model.run import Result, Run
from envlag.render import files
from envlag.store.runs import RunFolder


@dataclass(frozen=True)
class Finished:
    run: Run
    folder: Path
    report: Path


def rendered(folder: RunFolder, result: Result) -> Finished:
    run = folder.load(result)
    return Finished(run, folder.path, files.write(run, folder.path))
