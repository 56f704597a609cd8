"""The Action's own steps, on a runner that has checked out a pull request as GitHub would."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.bare import PYTHON

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
CHECK = ACTION["runs"]["steps"][-1]
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
JOB = "import os, random; print('cost', int(os.environ['COST']) * random.uniform(1, 1.01))"


def git(folder, *words):
    return subprocess.run(
        [*GIT, *words], cwd=folder, check=True, capture_output=True, text=True
    ).stdout.strip()


class Runner:
    def __init__(self, folder):
        self.temp, self.origin, self.checkout = (folder / name for name in ("a temp", "origin", "checkout"))
        self.temp.mkdir()
        (self.origin / "app").mkdir(parents=True)
        (self.origin / "app/job.py").write_text(JOB)
        git(self.origin, "init", "--initial-branch=main")

    def commit(self, **variables):
        environment = {"existing": f"python:{PYTHON}", "env": variables}
        (self.origin / "app/env.yaml").write_text(yaml.safe_dump(environment, default_style='"'))
        git(self.origin, "add", ".")
        git(self.origin, "commit", "-m", "Change")
        return git(self.origin, "rev-parse", "HEAD")

    def pull_request(self, cost):
        """The event's base is stale, as it is once the base branch has moved on."""
        stale = self.commit(COST=100)
        self.commit(COST=1)
        git(self.origin, "switch", "-c", "bump")
        head = self.commit(COST=cost, HARMLESS=1)
        git(self.origin, "switch", "-c", "merge", "main")
        git(self.origin, "merge", "--no-ff", "--no-edit", "bump")
        git(self.origin, "clone", "--depth=1", self.origin.as_uri(), self.checkout)
        self.event({"pull_request": {"base": {"sha": stale}, "head": {"sha": head}}})

    def event(self, payload):
        (self.temp / "event").write_text(json.dumps(payload))

    def step(self, step, inputs=()):
        assert set(inputs) <= ACTION["inputs"].keys()
        inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()} | dict(inputs)
        known = {f"inputs.{name}": value for name, value in inputs.items()}
        known |= {"toJSON(inputs)": json.dumps(inputs)}

        def filled(text):
            return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: known[found[1]], text)

        files = {"GITHUB_EVENT_PATH": "event", "GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}
        variables = {name: str(self.temp / file) for name, file in files.items()}
        variables |= {"RUNNER_TEMP": str(self.temp), "GITHUB_ACTION_PATH": str(ROOT)}
        return subprocess.run(
            [step["shell"], "-eo", "pipefail", "-c", step["run"]],
            cwd=self.checkout / filled(step.get("working-directory", "")),
            env=os.environ | variables | {name: filled(value) for name, value in step["env"].items()},
            stdout=subprocess.PIPE,
            text=True,
        )

    def check(self, inputs=()):
        if not (python := self.temp / "envlag/bin/python").exists():
            python.parent.mkdir(parents=True)
            python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
            python.chmod(0o755)
        usual = {"working-directory": "app", "env": "env.yaml", "scenario": "job.py"}
        return self.step(CHECK, usual | {"flags": r"--cost 'cost (\S+)'"} | dict(inputs))

    @property
    def summary(self):
        return (self.temp / "summary").read_text(encoding="utf-8")

    @property
    def outputs(self):
        return dict(line.split("=", 1) for line in (self.temp / "output").read_text().splitlines())


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


@pytest.mark.slow
def test_a_slower_pull_request_fails_and_its_summary_names_the_cause(runner):
    runner.pull_request(cost=3)
    done = runner.check()
    assert done.returncode == 4 and re.fullmatch("::error .*slower.*%0ACause: COST 1 -> 3\n", done.stdout)
    outputs = runner.outputs
    assert outputs.keys() == ACTION["outputs"].keys()
    public = {path.name for path in Path(outputs["results"]).glob("*/*")}
    assert {"report.html", "reproduction.md", "junit.xml"} <= public and not {"run.json", "fix.yaml"} & public
    assert (outputs["verdict"], round(float(outputs["ratio"])), outputs["causes"]) == ("slower", 3, "COST")
    assert "3.0x slower" in runner.summary and "export COST=1" in runner.summary
    assert not git(runner.checkout, "status", "--porcelain", "--ignored")
    assert len(git(runner.checkout, "worktree", "list").splitlines()) == 1


@pytest.mark.packages
@pytest.mark.parametrize("depth", [["--depth=1"], []])
def test_by_default_each_commit_runs_its_own_code(runner, depth):
    def commit(text):
        (runner.origin / "app/job.py").write_text(text)
        return runner.commit()

    base = commit(fast := JOB.replace("int(os.environ['COST'])", "1"))
    git(runner.origin, "switch", "-c", "slow")
    commit(f"{fast}  # a remark")
    culprit = commit(slow := fast.replace("1 *", "3 *"))
    head = commit(f"{slow}  # a remark")
    git(runner.origin, "switch", "-c", "merge", "main")
    git(runner.origin, "merge", "--no-ff", "--no-edit", "slow")
    git(runner.origin, "clone", *depth, runner.origin.as_uri(), runner.checkout)
    runner.event({"pull_request": {"base": {"sha": base}, "head": {"sha": head}}})
    done = runner.check({"env": "."})
    named = git(runner.checkout, "rev-parse", "HEAD") if depth else culprit
    assert done.returncode == 4 and done.stdout.endswith(f"%0ACause: commit {named}\n")
    assert not git(runner.checkout, "status", "--porcelain", "--ignored")


@pytest.mark.slow
def test_a_gap_that_the_budget_leaves_undecided_does_not_pass(runner):
    runner.pull_request(cost=3)
    done = runner.check({"budget": "1ms"})
    assert (done.returncode, runner.outputs["verdict"]) == (4, "inconclusive")
    assert done.stdout.startswith("::error ") and runner.summary


@pytest.mark.slow
def test_a_run_with_no_base_fails_and_says_so_in_the_summary(runner):
    runner.pull_request(cost=1)
    runner.event({})
    assert runner.check().returncode == 2 and "Set `base`" in runner.summary


@pytest.mark.slow
def test_a_head_that_is_checked_out_alone_is_compared_with_where_it_branched_off(runner):
    runner.commit(COST=4)
    git(runner.origin, "switch", "-c", "bump")
    head = runner.commit(COST=4, HARMLESS=1)
    git(runner.origin, "switch", "main")
    base = runner.commit(COST=1)
    git(runner.origin, "clone", "--branch=bump", runner.origin.as_uri(), runner.checkout)
    runner.event({"pull_request": {"base": {"sha": base}, "head": {"sha": head}}})
    runner.check({"budget": "1ms", "fail-on": "never"})
    assert round(float(runner.outputs["ratio"])) == 1
