"""The bundled thread's own scripts, on the real torch and the real mlagents-envs."""

import json
import shutil
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from envlag.config.threads import load_thread
from envlag.model import metrics
from envlag.store import bundled
from envlag.store.runs import RunFolder

pytestmark = [pytest.mark.engine, pytest.mark.packages, pytest.mark.slow(seconds=30)]
NAME = "training-speed-guide"
CLAIMS = [claim for claim in load_thread(NAME)[0].claims if claim.experiment]


def one_round(shell, *pairs, params, flags=(), code=0):
    """A claim about text is decided by one launch, whatever the timings. Gives each scenario's outcome."""
    folder = shutil.copytree(bundled.THREADS / NAME, shell.folder / "thread")
    claims = [
        {"id": name, "says": "It runs.", "scenario": name, "cell": cell, "metric": "blas", "not_equals": "x"}
        for name, cell in pairs
    ]
    inputs = yaml.safe_load((folder / "thread.yaml").read_text())["inputs"]
    full = {name: {"params": params} for name, _ in pairs}
    shell.write("thread/thread.yaml", {"source": "A test", "inputs": inputs, "claims": claims, "full": full})
    answer = shell.json("repro", "--thread", "thread", "--full", "--runtime", "docker", *flags, code=code)
    return {trial.scenario: trial.outcome for trial in RunFolder.open(answer["run_dir"]).trials()}


def assert_every_figure_is_recorded(outcomes):
    for claim in CLAIMS:
        experiment = claim.experiment
        read = metrics.number if experiment.expected.is_range else metrics.text
        for figure in filter(None, (experiment.figure, experiment.against)):
            if experiment.scenario in outcomes:
                assert read(outcomes[experiment.scenario], figure.metric) is not None, claim.id


@pytest.fixture
def display():
    """Only listens. A socket's path must be short."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/X77")
        server.listen(64)
        server.setblocking(False)
        yield server


def visitors(display):
    names = []
    with suppress(BlockingIOError):
        while True:
            with display.accept()[0] as connection:
                names.append(connection.recv(99).decode())
    return sorted(names)


def play(shell, display, *scenarios, code=0, swapped=False, **quirks):
    (builds := shell.folder / "my builds").mkdir()
    flags = ["--input", f"display={display.getsockname()}"]
    for name, camera in (("unity", swapped), ("unity-visual", not swapped)):
        Path(shutil.copy(Path(__file__).with_name("stand_in_player.py"), builds / f"{name}.x86_64")).chmod(
            0o755
        )
        build = {"camera": camera, "breaks_above": 20, "seeded": True, "room": 99} | quirks
        (builds / f"{name}.json").write_text(json.dumps(build))
        flags += ["--input", f"{name}={builds / name}.x86_64"]
    pairs = ((name, "mlagents") for name in scenarios)
    return one_round(shell, *pairs, params={"steps": 30, "players": 2}, flags=flags, code=code)


def test_the_time_scale_and_the_graphics_arguments_reach_the_player(shell, display):
    outcomes = play(shell, display, "graphics", "time-scale", "crowd")
    assert_every_figure_is_recorded(outcomes)
    assert outcomes["time-scale"].facts == {
        "replay": "same",
        **{f"at scale {scale}": "same" for scale in (2, 5, 10, 20)},
        **{f"at scale {scale}": "different" for scale in (50, 100)},
        "highest faithful scale": "20",
    }
    # Of the 15 players, those that were not told to do without graphics.
    assert visitors(display) == ["unity", "unity", "unity-visual", "unity-visual"]
    assert outcomes["crowd"].facts == {"players": "2", "allocation errors": "none"}


def test_a_build_that_differs_from_itself_says_nothing_of_the_time_scale(shell, display):
    outcomes = play(shell, display, "time-scale", "crowd", seeded=False, room=1)
    assert outcomes["time-scale"].facts == {"replay": "different"}
    assert outcomes["crowd"].facts["allocation errors"] == "some"


def test_a_build_of_the_other_kind_is_refused(shell, display):
    outcomes = play(shell, display, "time-scale", "crowd", swapped=True, code=3)
    assert "Give it as `unity-visual`" in outcomes["time-scale"].reason
    assert "Give it as `unity`" in outcomes["crowd"].reason


def test_the_trainer_records_its_figures_and_never_falls_back_to_the_cpu(shell):
    small = {"large": 2048, "visual": 8, "seconds": 0.01, "buffer": 64, "batch": 32, "cycles": 1}
    outcomes = one_round(shell, ("updates", "cpu"), ("train-visual", "several"), params=small)
    assert_every_figure_is_recorded(outcomes)
    assert (
        outcomes["updates"].facts["device"] == "cpu"
        and int(outcomes["train-visual"].facts["environments"]) > 1
    )
    shutil.rmtree(shell.folder / "thread")
    failed = one_round(shell, ("train-vector", "cpu"), params=small | {"gpus": 1}, code=3)
    assert "A GPU was asked for, and the weights are on cpu" in failed["train-vector"].reason
