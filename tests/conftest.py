import functools
import os

import pytest

from envlag.model.errors import BadInput
from envlag.runtimes.choice import answering
from envlag.store import bundled
from tests.cli import forked
from tests.cli.conftest import shell

__all__ = ["shell"]

pytest_plugins = ["tests.running"]

# Before any fixture, so that no test's command writes to the summary of the job that runs the tests.
os.environ.pop("GITHUB_STEP_SUMMARY", None)

engine_answers = functools.cache(lambda: any(runtime.name == "docker" for runtime in answering()))


def pytest_runtest_setup(item):
    if item.get_closest_marker("engine") and not engine_answers():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Docker engine answers")


@pytest.fixture(scope="session")
def forks():
    return forked.Server()


@pytest.fixture(scope="session", autouse=True)
def own_turn(tmp_path_factory):
    """Or tests that run side by side would wait for each other."""
    os.environ["ENVLAG_TURN"] = str(tmp_path_factory.getbasetemp() / "turn")


@pytest.fixture(autouse=True)
def own_results(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_RESULTS", str(tmp_path / "results"))


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files into the working folder, which holds train.py, data/ and a small bundle."""

    def write(name, content=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bundled, "MATRICES", tmp_path / "bundle/matrices")
    monkeypatch.setattr(bundled, "SCENARIOS", tmp_path / "bundle/scenarios")
    write("bundle/matrices/quick.yaml", "axes: {blas: [pip, netlib]}\nscenarios: [kernels]")
    write("bundle/scenarios/kernels/scenario.yaml", "phases: true\nparams: {n: 1, m: 2}\nneeds: NumPy")
    write("bundle/scenarios/kernels/main.py")
    write("train.py")
    write("data/rows.csv")
    return write


@pytest.fixture
def refusal():
    """The error of a call that must be refused with one line and a remedy."""

    def refusal(function, *arguments):
        with pytest.raises(BadInput) as caught:
            function(*arguments)
        assert caught.value.fix
        assert "\n" not in caught.value.what
        return caught.value

    return refusal
