"""What format 1 stored must open whole in every later release. Never regenerate `format-1/`: add a folder."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from envlag.config.environments import load_environment
from envlag.model.advice import Space
from envlag.model.explanation import TriedMixes
from envlag.model.host import Host
from envlag.model.lock import Lock
from envlag.model.night import Night
from envlag.model.nightly import CellOutcome, Latest, NightPlan, Snapshot
from envlag.model.run import Plan, Result
from envlag.model.survey import Profile
from envlag.model.trial import Trial
from envlag.store import formats

STORED = Path(__file__).parent / "format-1"
KINDS = {
    "run.json": Plan,
    "host.json": Host,
    "result.json": Result,
    "mixes.json": TriedMixes,
    "space.json": Space,
    "night.json": Night,
    "nightly.json": NightPlan,
    "outcome.json": CellOutcome,
    "tonight.json": Snapshot,
    "locks/*": Lock,
    "trials/*": Trial,
    "profiles/*": Profile,
    "accepted/*": Snapshot,
    "latest/*": Latest,
    "nights/*": Night,
}


def holds(opened, stored):
    if isinstance(stored, dict):
        return all(key in opened and holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


def envlag(*words):
    done = subprocess.run(
        [Path(sys.executable).with_name("envlag"), *words, "--json"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_file_opens_with_every_value_that_it_holds():
    files = list(STORED.rglob("*.json"))
    assert len(files) > 50
    for file in files:
        kind = next(kind for pattern, kind in KINDS.items() if file.match(pattern))
        assert holds(formats.read(kind, file).model_dump(mode="json"), json.loads(file.read_text())), file


def test_the_environment_files_that_it_wrote_still_load():
    assert load_environment(str(STORED / "advise/advised.yaml")).env == {"MODE": "fast"}
    assert load_environment(str(STORED / "why/fix.yaml")).env == {}


@pytest.mark.parametrize(
    ("run", "says"),
    [
        ("run", '"verdict": "slower"'),
        ("why", '"name": "MODE"'),
        ("repro", '"status": "reproduced"'),
        ("advise", '"after": "fast"'),
        ("2026-12-25T0939-nightly-2", '"status": "regression"'),
    ],
)
def test_a_stored_run_gives_its_report_again(run, says, tmp_path):
    folder = shutil.copytree(STORED / run, tmp_path / run)
    assert says in json.dumps(envlag("report", "--run", folder))
    assert "MODE" in (folder / "report.html").read_text()


def test_the_stored_nights_give_their_history(tmp_path):
    state = shutil.copytree(STORED / "nightly", tmp_path / "state")
    assert '"regression"' in json.dumps(envlag("history", "--state", state))
