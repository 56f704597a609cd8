"""The differences between Ray's versions, so that a scenario reads the same on all of them."""

import importlib
import os
import sys

import ray
from envlag_trial import fact, note_process

VERSION = tuple(int(part) for part in ray.__version__.split(".")[:2])
USES_GYMNASIUM = VERSION >= (2, 3)


def import_rllib(framework):
    """Imports what PPO needs, and returns the gym module that this Ray expects."""
    if framework == "torch":
        importlib.import_module("torch")
    _ppo_module()
    return importlib.import_module("gymnasium" if USES_GYMNASIUM else "gym")


def _ppo_module():
    return importlib.import_module(
        "ray.rllib.algorithms.ppo" if VERSION >= (2, 0) else "ray.rllib.agents.ppo"
    )


def reset_result(observation):
    return (observation, {}) if USES_GYMNASIUM else observation


def step_result(observation, reward, done):
    return (observation, reward, done, False, {}) if USES_GYMNASIUM else (observation, reward, done, {})


def start(cpus=2):
    """Ray's own count of CPUs misses pinning and rounds a quota down, so the count is given."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")
    options = {"address": "local"} if VERSION >= (2, 0) else {}
    ray.init(num_cpus=cpus, object_store_memory=256 * 1024**2, include_dashboard=False, **options)
    fact("ray", ray.__version__)


def ppo(env, env_config, framework, batch):
    """One sampling worker, a small network and one pass over each batch, on the CPU."""
    fact("framework", framework)
    if VERSION < (2, 3):
        trainer = getattr(_ppo_module(), "PPO", None) or _ppo_module().PPOTrainer
        return trainer(env=env, config=_old_config(env_config, framework, batch))
    config = _ppo_module().PPOConfig().environment(env, env_config=env_config).framework(framework)
    config.debugging(seed=0, log_sys_usage=False)
    if hasattr(config, "env_runners"):
        config.env_runners(num_env_runners=1)
    else:
        config.rollouts(num_rollout_workers=1)
    new_stack = VERSION >= (2, 39) and framework == "torch"
    fact("api stack", "new" if new_stack else "old")
    if new_stack:
        config.rl_module(model_config={"fcnet_hiddens": [32, 32]})
    else:
        config.training(model={"fcnet_hiddens": [32, 32]})
        if VERSION >= (2, 39):
            config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    if hasattr(config, "num_epochs"):
        config.training(train_batch_size=batch, minibatch_size=batch // 2, num_epochs=1)
    else:
        config.training(train_batch_size=batch, sgd_minibatch_size=batch // 2, num_sgd_iter=1)
    return config.build_algo() if hasattr(config, "build_algo") else config.build()


def _old_config(env_config, framework, batch):
    return {
        "env_config": env_config,
        "framework": framework,
        "seed": 0,
        "log_sys_usage": False,
        "num_workers": 1,
        "num_gpus": 0,
        "model": {"fcnet_hiddens": [32, 32]},
        "rollout_fragment_length": batch,
        "train_batch_size": batch,
        "sgd_minibatch_size": batch // 2,
        "num_sgd_iter": 1,
    }


def steps_sampled(result):
    """In all iterations so far."""
    return int(result.get("num_env_steps_sampled_lifetime") or result["timesteps_total"])


def note_timers(result):
    """RLlib's timers are per call and in either unit, so only the two parts' shares mean anything."""
    timers = result.get("timers") or {}
    sampling = timers.get("env_runner_sampling_timer") or timers.get("sample_time_ms")
    learning = timers.get("learner_update_timer") or timers.get("learn_time_ms")
    if sampling and learning:
        fact("sampling share", f"{sampling / (sampling + learning):.2f}")


def finish():
    """Exits at once. Ray's orderly shutdown takes seconds, and the trial's end stops its processes anyway."""
    note_process()
    sys.stdout.flush()
    sys.stderr.flush()
    if "ENVLAG_CHANNEL" in os.environ:
        os._exit(0)
    ray.shutdown()
