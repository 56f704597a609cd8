"""The one adapter on real releases of Ray, each with no network."""

import re

import pytest

from envlag.config.scenarios import load_scenario
from envlag.model.environment import Environment
from envlag.runtimes.trials import Ready
from tests import real

pytestmark = [pytest.mark.engine, pytest.mark.packages, pytest.mark.slow(seconds=50)]

EVERY_ALGORITHM = """
import envlag_ray
from envlag_trial import fact
from ray import tune

envlag_ray.import_rllib("torch")
envlag_ray.start()

ppo = envlag_ray.ppo("CartPole-v1", {}, "torch", batch=40, workers=0, envs=2)
fact("ppo", envlag_ray.steps_sampled(ppo.train()))

dqn = envlag_ray.dqn("CartPole-v1", {}, "torch", 0, least_steps=60, rollout_fragment_length=20)
fact("dqn", envlag_ray.steps_sampled(dqn.train()))

impala = envlag_ray.impala("CartPole-v1", {}, "torch", workers=1, envs=2)
result = impala.train()
while not envlag_ray.steps_trained(result):
    result = impala.train()
fact("impala", envlag_ray.steps_sampled(result))
fact("trained", envlag_ray.steps_trained(result))
fact("memory", envlag_ray.workers_memory(impala))
envlag_ray.finish()
"""

WAITS_FOR_A_GPU = """
import envlag_ray, ray

envlag_ray.start()

@ray.remote(num_gpus=1)
class Learner:
    def learn(self):
        pass

learner = Learner.remote()
ray.get(learner.learn.remote())
"""


def launched(cell, folder, script, deadline=400, **params):
    (folder / "main.py").write_text(script)
    ready = real.bundled("ray-versions", cell, real.isolated())[0]
    ready = Ready(ready.runtime, ready.place, Environment(params=params))
    return ready.launch(load_scenario("main.py", folder), deadline).outcome


@pytest.mark.parametrize(("cell", "stack"), [("ray-1.13", "old"), ("ray-2.9", "old"), ("ray-2.61", "new")])
def test_one_script_trains_ppo_dqn_and_impala(cell, stack, tmp_path):
    outcome = launched(cell, tmp_path, EVERY_ALGORITHM)
    assert outcome.ending == "done", outcome.reason
    facts = outcome.facts
    assert facts["ray"].startswith(cell.removeprefix("ray-"))
    assert (facts["api stack"], facts["device"], facts["ppo"], facts["dqn"]) == (stack, "cpu", "40", "60")
    assert int(facts["impala"]) >= 500 and int(facts["trained"]) >= 500 and int(facts["memory"]) > 2**24


@pytest.mark.parametrize(
    ("framework", "params", "says"),
    [
        ("jax", {}, "must be one of torch, tf, tf2, tf2-traced"),
        ("tf2", {}, "this environment has no tensorflow"),
        ("torch", {"stack": "new"}, "Ray 1.13.0 cannot run torch on the new API stack"),
    ],
)
def test_a_framework_that_this_ray_cannot_run_is_never_a_sample(framework, params, says, tmp_path):
    script = f"import envlag_ray; envlag_ray.import_rllib({framework!r})"
    outcome = launched("ray-1.13", tmp_path, script, **params)
    assert (outcome.ending, outcome.cost) == ("failed", None) and says in outcome.reason


def test_keras_3_is_named_before_rllib_trips_over_it(tmp_path):
    for package in ("tensorflow", "keras", "keras/src/ops"):
        (tmp_path / package).mkdir(parents=True)
        (tmp_path / package / "__init__.py").touch()
    outcome = launched("ray-2.61", tmp_path, "import envlag_ray; envlag_ray.import_rllib('tf')")
    assert outcome.ending == "failed" and "cannot run tf on Keras 3" in outcome.reason


@pytest.mark.parametrize("cell", ["ray-1.13", "ray-2.61"])
def test_an_actor_that_cannot_be_placed_is_the_reason_at_the_deadline(cell, tmp_path):
    outcome = launched(cell, tmp_path, WAITS_FOR_A_GPU, deadline=60)
    assert outcome.ending == "timed_out", outcome.reason
    assert re.match(r"It had not ended after \S+ ?s, and Ray had not placed \{.*'GPU': 1", outcome.reason)
    assert "0 of 2 CPUs in use" in outcome.reason
