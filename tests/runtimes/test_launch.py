import subprocess
import sys
import textwrap
import time
import uuid

import psutil
import pytest

from envlag.model.environment import Environment, Existing
from envlag.model.scenario import Scenario
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
from tests import real

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a trial's processes")

FAMILY = """
    import itertools, subprocess, sys, time
    child = [sys.executable, "-c", "import time; time.sleep(600)", sys.argv[1]]
    subprocess.Popen(child, start_new_session=True)
    for step in itertools.count():
        print("cost", 1, flush=True); sum(range(10**6))
"""


def ready_in(runtime):
    if runtime not in ("local", "bare"):
        return real.bundled("blas", "openblas", runtime)[0]
    local = LocalRuntime()
    local.isolates = local.isolates and runtime == "local"
    return Ready(local, local.open(Existing(kind="python", name=sys.executable))[0], Environment())


@pytest.fixture(scope="module", params=["local", "bare", *real.CONTAINERS])
def runtime(request):
    return request.param


@pytest.fixture
def tag():
    return uuid.uuid4().hex


@pytest.fixture
def start(runtime, tmp_path, tag):
    def start(code, deadline=60, turns=False, **keys):
        (tmp_path / "main.py").write_text(textwrap.dedent(code))
        scenario = Scenario(name="it", folder=tmp_path, script="main.py", args=(tag,), **keys)
        return ready_in(runtime).start(scenario, deadline, turns=turns)

    return start


def states(tag):
    found = psutil.process_iter(["cmdline", "status"])
    return [each.info["status"] for each in found if tag in (each.info["cmdline"] or ())]


def eventually(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


def test_each_matching_line_and_each_steady_phase_is_a_sample(start):
    code = """
        import time
        from envlag_trial import phase
        with phase("build"): pass
        with phase("train", work=8):
            while time.process_time() < 0.1: pass
    """
    with start(code) as launch:
        (sample,), outcome = launch.samples(), launch.wait().outcome
    assert sample.work == 8 and sample.cpu >= 0.1 and sample.seconds <= outcome.wall
    with start("print('cost 1\\nother\\ncost 3\\ncost 2')", cost=r"cost (\d)") as launch:
        outcome = launch.wait().outcome
        assert [sample.work for sample in launch.samples()] == [None] * 3
    assert (outcome.ending, outcome.cost, outcome.paused) == ("done", 2, 0)


def test_a_pause_holds_every_process_and_is_not_the_scripts_time(start, tag):
    with start(FAMILY, cost=r"cost (\d)") as launch:
        samples = launch.samples()
        next(samples)
        launch.pause()
        eventually(lambda: states(tag) == ["stopped"] * 2)
        launch.resume()
        eventually(lambda: "stopped" not in states(tag))
        next(samples)
        launch.pause()
        launch.end()
        outcome = launch.wait().outcome
    assert (outcome.ending, outcome.cost, outcome.value("time")) == ("stopped", None, None)
    assert outcome.paused > 0 and not states(tag)


def test_in_turns_a_phase_begins_only_when_the_launch_is_resumed(start, tag):
    code = """
        import time
        from envlag_trial import fact, phase
        for step in range(4):
            with phase("train", work=step + 1): fact(str(step), time.time())
    """
    resumed = []
    with start(code, turns=True) as launch:
        for step, sample in zip(range(2), launch.samples(), strict=False):
            assert sample.work == step + 1
            eventually(lambda: states(tag) == ["stopped"])
            with pytest.raises(RuntimeError, match="until it is resumed"):
                next(launch.samples())
            resumed.append(time.time())
            launch.resume()
        outcome = launch.wait().outcome
    assert (outcome.ending, outcome.work) == ("done", 10)
    assert float(outcome.facts["0"]) < resumed[0] < float(outcome.facts["1"]) < resumed[1]
    assert outcome.phases[-1].start < outcome.wall


def test_in_turns_every_line_is_a_turn_though_the_script_does_not_flush(start):
    code = "import time\nfor step in range(3): print('step'); sum(range(10**7))\ntime.sleep(600)"
    with start(code, turns=True, until="step", count=3) as launch:
        seconds = [launch.resume() or sample.seconds for sample in launch.samples()]
        outcome = launch.wait().outcome
    assert (outcome.ending, len(seconds)) == ("done", 3) and sum(seconds) <= outcome.wall


def test_leaving_the_block_removes_a_paused_trial(start, tag):
    with pytest.raises(KeyboardInterrupt), start(FAMILY, turns=True, cost=r"cost (\d)") as launch:
        next(launch.samples())
        raise KeyboardInterrupt
    eventually(lambda: not states(tag))


def test_a_paused_trial_ends_when_envlag_is_killed(runtime, tmp_path, tag):
    (tmp_path / "main.py").write_text(textwrap.dedent(FAMILY))
    code = f"""if True:
        from tests.runtimes.test_launch import *
        keys = dict(script="main.py", args=[{tag!r}], until="cost", count=9)
        scenario = Scenario(name="it", folder={str(tmp_path)!r}, **keys)
        with ready_in({runtime!r}).start(scenario, 600, turns=True) as launch:
            print(next(launch.samples()), flush=True)
            time.sleep(600)
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as envlag:
        try:
            assert envlag.stdout.readline()
            eventually(lambda: states(tag) == ["stopped"] * 2)
        finally:
            envlag.kill()
    eventually(lambda: not states(tag))
    ready_in(runtime).runtime.remove_leftovers()
