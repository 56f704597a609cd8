"""The run in `results/example/` opens, and is the one that the README shows."""

import shutil
from pathlib import Path

from envlag.config.environments import load_environment
from envlag.jobs.results import render_again
from envlag.store.runs import RunFolder
from tests.render.shown import shown as printed

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "results/example"


def test_the_readme_shows_the_stored_hunt_of_the_files_beside_it(tmp_path):
    run = render_again(RunFolder(shutil.copytree(EXAMPLE / "why", tmp_path / "why"))).run
    for cell in run.plan.matrix.cells:
        assert cell.environment == load_environment(str(EXAMPLE / f"{cell.name}.yaml"))
    block = (ROOT / "README.md").read_text().split("```console\n")[1].split("```")[0]
    shown = block.split("simulate.py\n")[1].replace("results/example/why", "out")
    assert shown.split() == printed(run).split()
