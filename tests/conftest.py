import functools
import os

import pytest

from envlag.workflows.stored import engine_or_none

# Before any fixture, so that no test's command writes to the summary of the job that runs the tests.
os.environ.pop("GITHUB_STEP_SUMMARY", None)

engine_answers = functools.cache(lambda: engine_or_none() is not None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("engine") and not engine_answers():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Docker engine answers")


@pytest.fixture(autouse=True)
def own_results(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVLAG_RESULTS", str(tmp_path / "results"))
