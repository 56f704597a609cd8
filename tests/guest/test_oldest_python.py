"""The guest on a real Python 3.7, the oldest that envlag measures in."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from envlag.model.scenario import Scenario
from envlag.runtimes.local import LocalRuntime
from tests import real

pytestmark = [
    pytest.mark.packages,
    pytest.mark.skipif(LocalRuntime().platform == "osx-arm64", reason="conda-forge has no Python 3.7 for it"),
]
PHASES = """
import numpy, sys
from envlag_trial import fact, params, phase
with phase("train", work=params()["steps"]):
    numpy.ones((8, 8)).dot(numpy.ones((8, 8)))
fact("python", "%d.%d" % sys.version_info[:2])
"""


@pytest.fixture(scope="module")
def built():
    return real.built(real.dated(python="3.7", pip=("numpy==1.21.6",)), "local")


def test_a_survey_finds_the_packages_and_the_blas(built):
    survey = built[2]
    assert survey.python.startswith("3.7.") and survey.distributions["numpy"].version == "1.21.6"
    assert survey.numpy.blas == "pip"


def test_a_trial_reports_its_phases_its_facts_and_its_blas(built, shell):
    old = shell.write("old.yaml", {"existing": f"python:{built[0].place.python}", "params": {"steps": 7}})
    script = shell.write("work.py", PHASES)
    answer = shell.json(
        "compare", "--baseline", old, "--candidate", old, "--scenario", script, "--budget", "1ms"
    )
    outcome = json.loads(Path(answer["run_dir"], "trials/0001.json").read_text())["outcome"]
    assert (outcome["ending"], outcome["facts"]["python"], outcome["phases"][0]["work"]) == ("done", "3.7", 7)
    assert outcome["processes"][0]["blas"] == "pip"


def test_a_plain_script_is_read_and_profiled(built, tmp_path):
    (tmp_path / "main.py").write_text("try:\n import absent\nexcept ImportError:\n print('cost 1500')")
    scenario = Scenario(name="it", folder=tmp_path, script="main.py", cost=r"cost (\S+)")
    outcome = built[0].launch(scenario, 120, profile=True)
    assert (outcome.outcome.ending, outcome.outcome.cost) == ("done", 1500) and outcome.log == "cost 1500\n"


def test_the_capture_script_runs_alone(built, shell):
    shell.run("capture", "--script", "capture.py")
    subprocess.run([built[0].place.python, "-I", "capture.py", "it.yaml"], cwd=shell.folder, check=True)
    captured = yaml.safe_load((shell.folder / "it.yaml").read_text())
    assert captured["python"].startswith("3.7") and "numpy==1.21.6" in captured["pip"]
    assert shell.json("doctor", "--env", f"python:{built[0].place.python}")["blas"] == "pip"
