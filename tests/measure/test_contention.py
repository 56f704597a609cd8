import os
import sys
from types import SimpleNamespace

import pytest

from envlag.measure import contention
from envlag.model.environment import Environment, Existing, Limits
from envlag.model.scenario import Scenario
from envlag.model.trial import Outcome
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
from tests.bare import PYTHON

THREADED = Outcome(ending="done", cpu=4, main_cpu=1, other_load=1)


@pytest.fixture
def free(monkeypatch):
    def free(load, outcome=THREADED, other=Environment(), task="compare"):  # noqa: B008
        monkeypatch.setattr(contention, "_load", lambda cores, seconds: load)
        monkeypatch.setattr(contention.hardware, "usable_cores", lambda: [0, 1, 2, 3])
        matrix = SimpleNamespace(cells=[SimpleNamespace(environment=e) for e in (Environment(), other)])
        return contention.free_cores(SimpleNamespace(task=task, metric="time", matrix=matrix), [outcome] * 2)

    return free


def test_threads_get_the_cores_that_other_programs_leave(free):
    assert [free(load) for load in (0.2, 0.6, 1.1, 2, 4)] == [None, 3, 3, 2, 1]


def test_one_thread_and_undisturbed_work_keep_all_cores(free):
    assert free(1, THREADED.but(cpu=1)) is None and free(1, THREADED.but(other_load=0.1)) is None


@pytest.mark.parametrize(
    "keys", [{"env": {"OMP_NUM_THREADS": "1"}}, {"limits": Limits(cores=1)}, {"params": {"workers": 2}}]
)
def test_sides_that_may_differ_in_their_use_of_cores_keep_all(free, keys):
    assert free(1, other=Environment(**keys)) is None and free(1, task="advise") is None


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_launch_sees_only_the_cores_that_it_is_given(tmp_path):
    (tmp_path / "s.py").write_text("import os; print(len(os.sched_getaffinity(0)))")
    place = (runtime := LocalRuntime()).open(Existing(kind="python", name=str(PYTHON)))[0]
    ready = Ready(runtime, place, Environment(), cores=1)
    assert ready.launch(Scenario(name="s", folder=tmp_path, script="s.py"), 60).log == "1\n"
