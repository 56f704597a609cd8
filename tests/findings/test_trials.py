"""Findings that trials show: the rules on made-up outcomes, and their inputs from real launches."""

import sys

import pytest

from envlag import findings
from envlag.model.environment import Environment, Existing, Limits
from envlag.model.scenario import Scenario
from envlag.model.trial import Outcome, Phase, SeenLimits, Usage
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.trials import Ready
from envlag.store import bundled
from tests import real

MIB = 1024**2


def ids(*outcomes):
    return [finding.id for finding in findings.of_trials(outcomes)]


def done(**keys):
    return Outcome(ending="done", wall=10, **keys)


def using(megabytes):
    return done(usage=[Usage(at=i / 10, cores=1, memory=int(megabytes(i / 10) * MIB)) for i in range(1, 101)])


def iterating(seconds, work=None):
    work = work or [100] * len(seconds)
    return done(phases=[Phase(name="train", start=i, seconds=s, work=work[i]) for i, s in enumerate(seconds)])


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (done(), []),
        (done(throttled=6, limits=SeenLimits(cpus=0.5)), ["throttled"]),
        (done(throttled=0.3, limits=SeenLimits(cpus=1)), []),
        (done(gpu_busy=0.0), ["gpu-idle"]),
        (done(gpu_busy=0.6), []),
        (done(facts={"sampling share": "0.93"}), ["sampling-bound"]),
        (done(facts={"sampling share": "0.5"}), []),
        (done(facts={"sampling share": "most"}), []),
        (using(lambda at: 200 + 30 * at), ["memory-growing"]),
        (using(lambda at: 200 + 30 * min(at, 6)), []),
        (using(lambda at: 200 + 500 * (at > 8)), []),
        (using(lambda at: 200 + at), []),
        (iterating([1, 1.3, 1.6, 2]), ["iterations-lengthening"]),
        (iterating([1, 1.1, 0.9, 1, 1.05, 3]), []),
        (iterating([1, 2, 3]), []),
    ],
)
def test_each_rule_has_a_near_miss(outcome, expected):
    assert ids(outcome) == expected


def test_one_disturbed_trial_makes_no_finding():
    assert ids(iterating([1, 2, 3, 4]), iterating([1, 2, 3, 4]), iterating([1, 1, 1, 1])) == []


def test_iterations_that_do_more_work_point_to_the_episodes():
    (finding,) = findings.of_trials([iterating([1, 2, 3, 4], work=[500, 1000, 1500, 2000])])
    assert "truncate_episodes" in finding.fix


def launch(tmp_path, code, ready=None):
    runtime = LocalRuntime()
    ready = ready or Ready(
        runtime, runtime.open(Existing(kind="python", name=sys.executable))[0], Environment()
    )
    (tmp_path / "main.py").write_text(code)
    return ready.launch(Scenario(name="it", folder=tmp_path, script="main.py"), 60).outcome


def test_a_script_that_keeps_everything_grows_and_lengthens(tmp_path):
    code = """
import time, envlag_trial
kept = []
for i in range(6):
    with envlag_trial.phase("train", work=1):
        for _ in range(3 * (i + 1)):
            kept.append(b"x" * 2**22)
            time.sleep(0.05)
"""
    assert ids(launch(tmp_path, code)) == ["memory-growing", "iterations-lengthening"]


@pytest.mark.engine
@pytest.mark.packages
def test_a_quota_is_seen_to_throttle(tmp_path):
    ready = real.bundled("blas", "openblas")[0]
    limited = Ready(ready.runtime, ready.place, Environment(limits=Limits(cpus=0.1)))
    busy = "import time\nwhile time.process_time() < 0.15: pass"
    assert ids(launch(tmp_path, busy, limited)) == ["throttled"]
    assert launch(tmp_path, "", ready).throttled is None


@pytest.mark.engine
@pytest.mark.packages
def test_ppo_on_a_slow_simulator_is_sampling_bound():
    ready = real.bundled("quick", "netlib")[0]
    params = {"iterations": 1, "batch": 100, "size": 500}
    scenario = Scenario(name="it", folder=bundled.SCENARIOS / "ppo-linalg", script="main.py", params=params)
    assert "sampling-bound" in ids(ready.launch(scenario, 300).outcome)
