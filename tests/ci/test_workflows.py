"""The nightly workflow's own shell steps, on runners that are clones of a repository in a folder."""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from envlag.config.matrices import load_matrix
from envlag.store.baselines import Baselines
from envlag.store.nights import State
from tests.bare import PYTHON
from tests.cli.conftest import COMMAND

ROOT = Path(__file__).parents[2]
WORKFLOWS = {path.stem: yaml.safe_load(path.read_text()) for path in ROOT.glob(".github/workflows/*.yml")}
JOBS = WORKFLOWS["nightly"]["jobs"]
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]


class Runners:
    def __init__(self, folder):
        self.folder, self.origin, self._numbers = folder, folder / "origin", itertools.count()
        (self.origin / ".ci").mkdir(parents=True)
        shutil.copy(ROOT / ".ci/state", self.origin / ".ci")
        shutil.copy(ROOT / ".ci/refuse_secrets.py", self.origin / ".ci")
        (self.origin / ".venv/bin").mkdir(parents=True)
        for name, command in {"inv": COMMAND, ".venv/bin/python": [sys.executable]}.items():
            (self.origin / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (self.origin / name).chmod(0o755)
        subprocess.run([*GIT, "init", "-q"], cwd=self.origin, check=True)

    def commit(self, files):
        for name, text in files.items():
            (self.origin / name).write_text(text)
        for words in (["add", "."], ["commit", "-qm", "Change"]):
            subprocess.run([*GIT, *words], cwd=self.origin, check=True)

    def new(self):
        """A checkout that has seen nothing, with the runner's temporary folder beside it."""
        checkout = self.folder / f"runner {next(self._numbers)}" / "checkout"
        subprocess.run([*GIT, "clone", "-q", "--depth=1", self.origin.as_uri(), checkout], check=True)
        return checkout

    def run(self, checkout, script, **variables):
        usual = {"RUNNER_TEMP": str(checkout.parent), "ENVLAG_RESULTS": "", "MATRIX": "m.yaml"}
        command = ["bash", "-eo", "pipefail", "-c", script]
        return subprocess.run(command, cwd=checkout, env=os.environ | usual | variables).returncode

    def job(self, name, checkout, without="", **variables):
        steps = [step for step in JOBS[name]["steps"] if "run" in step and step["name"] != without]
        return [self.run(checkout, step["run"], **variables) for step in steps]

    def record(self, *shards):
        checkout = self.new()
        for number, shard in enumerate(shards):
            shutil.copytree(shard.parent / "changes", checkout.parent / "changes" / f"changes-{number}")
        assert not any(self.job("record", checkout, without="Accept", WHAT="Record"))
        return checkout

    def changed(self, script):
        checkout = self.new()
        steps = f".ci/state fetch ../state; (cd ../state; {script}); .ci/state changes ../state ../changes"
        assert self.run(checkout, steps) == 0
        return checkout

    def applied(self, *shards):
        for shard in shards:
            changes = shlex.quote(str(shard.parent / "changes"))
            steps = f".ci/state fetch ../s; .ci/state apply ../s {changes}; .ci/state push ../s Record"
            assert self.run(self.new(), steps) == 0
        state = self.changed("true").parent / "state"
        return {str(path.relative_to(state)): path.read_text() for path in state.rglob("*") if path.is_file()}


@pytest.fixture
def runners(tmp_path):
    runners = Runners(tmp_path)
    runners.commit({".gitignore": "*.json\n"})
    return runners


@pytest.mark.slow
def test_the_state_follows_shards_to_runners_that_have_never_seen_it(runners):
    def night(cost):
        environment = {"existing": f"python:{PYTHON}", "env": {"COST": cost}}
        scenario = {"script": "job.py", "cost": r"cost (\d+)"}
        matrix = {"environment": environment, "axes": {"env.X": [1, 2]}, "scenarios": [scenario]}
        script = "import os; print('cost', os.environ['COST'] if os.environ['X'] == '1' else 1)"
        runners.commit({"m.yaml": yaml.safe_dump(matrix), "job.py": script})
        shards = runners.new(), runners.new()
        codes = [max(runners.job("measure", each, SHARD=f"{n}/2")) for n, each in enumerate(shards, 1)]
        assert all((shard / "results/junit.xml").exists() for shard in shards)
        return codes, runners.record(*shards)

    assert night(1)[0] == [0, 0]
    codes, checkout = night(3)
    assert codes == [4, 0]
    assert "COST 1 → 3" in (checkout / "results/history.html").read_text(encoding="utf-8")
    accepting = {"without": "Add the shards' changes", "ONLY": "X=1", "NIGHT": "", "WHAT": "Accept"}
    assert not any(runners.job("record", runners.new(), **accepting))
    state = State(runners.changed("true").parent / "state/m")
    assert [Baselines(state).accepted(cell).environment.env["COST"] for cell in ("X=1", "X=2")] == ["3", "1"]
    assert len(state.night_files()) == 4


@pytest.mark.slow
def test_no_secret_is_uploaded_and_a_matrix_that_would_publish_one_is_refused(runners):
    def checkout(**keys):
        scenario = {"script": "job.py", "cost": r"cost (\d+)", "args": "--api-key Zq7Zq7-argument"}
        matrix = {"environment": {"existing": f"python:{PYTHON}", **keys}, "scenarios": [scenario]}
        script = "import os, sys; print(os.environ['HF_TOKEN'], sys.argv, 'cost 1')"
        runners.commit({"m.yaml": yaml.safe_dump(matrix), "job.py": script})
        return runners.new()

    steps, shard = JOBS["measure"]["steps"], checkout(pass_env=["HF_TOKEN"])
    assert not any(runners.job("measure", shard, SHARD="1/1", HF_TOKEN="Zq7Zq7-variable"))
    paths = "\n".join(step["with"]["path"] for step in steps if "upload-artifact" in step.get("uses", ""))
    patterns = paths.replace("${{ runner.temp }}", "..").split()
    found = [path for pattern in patterns for path in shard.glob(pattern)]
    uploaded = [file for path in found for file in (path, *path.rglob("*")) if file.is_file()]
    assert {"report.html", "summary.md", "junit.xml", "1.patch"} <= {file.name for file in uploaded}
    assert [file for file in uploaded if b"Zq7Zq7" in file.read_bytes()] == []
    assert any("Zq7Zq7" in file.read_text() for file in shard.glob("results/**/run.json"))
    first = next(step["run"] for step in steps if "run" in step)
    assert runners.run(checkout(env={"HF_TOKEN": "Zq7Zq7-variable"}), first) == 1


def test_the_night_waits_for_no_runner_that_is_not_there_and_uses_the_runners_python():
    assert all("vars.ENVLAG_GPU_RUNNERS == 'true'" in job["if"] for job in JOBS.values())
    assert not any("setup-python" in step.get("uses", "") for step in JOBS["measure"]["steps"])


def test_shards_add_change_and_remove_files_side_by_side(runners):
    first = runners.changed("mkdir m; echo 1 >m/a.json; echo 1 >'m/b *.json'; echo 1 >m/c; touch m/.turn")
    assert runners.applied(first) == {"m/a.json": "1\n", "m/b *.json": "1\n", "m/c": "1\n"}
    shards = runners.changed("echo 2 >m/a.json; rm m/c"), runners.changed("echo 3 >'m/b *.json'")
    assert runners.applied(*shards) == {"m/a.json": "2\n", "m/b *.json": "3\n"}


def test_a_job_that_is_run_again_later_undoes_nothing(runners):
    runners.applied(runners.changed("echo 1 >latest"))
    old, new = runners.changed("echo 2 >latest; echo 2 >night"), runners.changed("echo 3 >latest")
    assert runners.applied(new, old) == {"latest": "3\n", "night": "2\n"}


def test_a_server_that_does_not_answer_is_not_a_first_night(runners):
    checkout = runners.new()
    runners.origin.rename(runners.folder / "gone")
    assert runners.run(checkout, ".ci/state fetch ../state") != 0
    assert runners.run(checkout, ".ci/state push ../state Record") == 2


def test_no_pull_request_and_no_right_to_write_reaches_a_self_hosted_runner():
    own = [
        (w, job) for w in WORKFLOWS.values() for job in w["jobs"].values() if "self-hosted" in job["runs-on"]
    ]
    assert own
    for workflow, job in own:
        assert set(workflow[True]) == {"schedule", "workflow_dispatch"}  # YAML 1.1 reads `on` as true
        assert job.get("permissions", workflow["permissions"]) == {"contents": "read"}


def test_the_workflows_matrix_follows_todays_packages_on_gpus():
    cells = load_matrix(str(ROOT / WORKFLOWS["nightly"]["env"]["MATRIX"])).cells
    assert {(cell.environment.as_of, cell.environment.limits.gpus) for cell in cells} == {(None, 1)}


@pytest.mark.packages
def test_the_linter_refuses_a_wrong_expression_and_a_wrong_script(tmp_path):
    text = (ROOT / ".github/workflows/nightly.yml").read_text()
    wrong = text.replace("inputs.only", "inputs.olny").replace('"$SHARD"', "$SHARD")
    (tmp_path / "wrong.yml").write_text(wrong)
    command = [sys.executable, ROOT / ".ci/lint_workflows.py", tmp_path / "wrong.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and re.search("SC2086.*olny", done.stdout, re.S)
