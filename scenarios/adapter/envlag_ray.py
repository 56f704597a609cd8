"""The differences between Ray's versions, so that a scenario reads the same on all of them."""

import importlib
import os
import sys
import time

import ray
from envlag_trial import fact, note_process, params

VERSION = tuple(int(part) for part in ray.__version__.split(".")[:2])
USES_GYMNASIUM = VERSION >= (2, 3)
GPUS = params().get("gpus", 0)  # for the learner. The environment needs `limits.gpus` too


def import_rllib(framework, algorithm="ppo"):
    """Imports what the algorithm needs, and returns the gym module that this Ray expects."""
    if framework == "torch":
        importlib.import_module("torch")
    _module(algorithm)
    return importlib.import_module("gymnasium" if USES_GYMNASIUM else "gym")


def _module(algorithm):
    return importlib.import_module(f"ray.rllib.{'algorithms' if VERSION >= (2, 0) else 'agents'}.{algorithm}")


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


def ppo(env, env_config, framework, batch, minibatch=None, passes=1, width=32):
    """One sampling worker. By default a small network, and one pass over each batch."""
    minibatch, model = minibatch or batch // 2, {"fcnet_hiddens": [width, width]}
    if VERSION < (2, 3):
        sizes = {"train_batch_size": batch, "sgd_minibatch_size": minibatch, "num_sgd_iter": passes}
        return _trainer(
            "ppo", env, env_config, framework, 1, model=model, rollout_fragment_length=batch, **sizes
        )
    new_stack = VERSION >= (2, 39) and framework == "torch"
    config = _config("ppo", env, env_config, framework, 1, new_stack)
    if new_stack:
        config.rl_module(model_config=model)
    else:
        config.training(model=model)
    if hasattr(config, "num_epochs"):
        config.training(train_batch_size=batch, minibatch_size=minibatch, num_epochs=passes)
    else:
        config.training(train_batch_size=batch, sgd_minibatch_size=minibatch, num_sgd_iter=passes)
    return _built(config, new_stack)


def dqn(env, env_config, framework, workers, least_steps, **sampling):
    """On the old API stack, with a plain Q head and one update after each round of sampling.

    `sampling` holds `batch_mode` and `rollout_fragment_length`, whose names never changed.
    """
    plain = {"hiddens": [], "dueling": False}
    if VERSION < (2, 3):
        floor = "timesteps_per_iteration" if VERSION < (2, 0) else "min_sample_timesteps_per_iteration"
        plain.update({floor: least_steps, **sampling})
        return _trainer("dqn", env, env_config, framework, workers, **plain)
    config = _config("dqn", env, env_config, framework, workers, new_stack=False)
    config.training(**plain).reporting(min_sample_timesteps_per_iteration=least_steps)
    (getattr(config, "env_runners", None) or config.rollouts)(**sampling)
    config.sample_timeout_s = 24 * 3600  # recent Ray drops an episode that takes over a minute
    if VERSION < (2, 39):
        return _built(config, new_stack=False)
    # The old stack's default buffer, which the new stack's has displaced.
    buffer = {"type": "MultiAgentPrioritizedReplayBuffer", "capacity": 50000, "replay_sequence_length": 1}
    config.training(replay_buffer_config=buffer)
    return _on_its_device(_mended_dqn()(config=config), new_stack=False)


def _mended_dqn():
    """On the old stack, Ray turns the buffer's type into a class, and then searches it as if it were text."""
    from ray.rllib.utils.from_config import from_config
    from ray.rllib.utils.replay_buffers import ReplayBuffer

    class DQN(_module("dqn").DQN):
        def _create_local_replay_buffer_if_necessary(self, config):
            return from_config(ReplayBuffer, config["replay_buffer_config"])

    return DQN


def _trainer(name, env, env_config, framework, workers, **settings):
    """Before 2.3, an algorithm is built from a dictionary."""
    fact("framework", framework)
    kind = getattr(_module(name), name.upper(), None) or getattr(_module(name), f"{name.upper()}Trainer")
    settings.update(env_config=env_config, framework=framework, num_workers=workers, num_gpus=GPUS)
    return _on_its_device(kind(env=env, config=dict(settings, seed=0, log_sys_usage=False)), new_stack=False)


def _config(name, env, env_config, framework, workers, new_stack):
    fact("framework", framework)
    fact("api stack", "new" if new_stack else "old")
    config = getattr(_module(name), f"{name.upper()}Config")()
    config.environment(env, env_config=env_config).framework(framework)
    config.debugging(seed=0, log_sys_usage=False)
    if hasattr(config, "env_runners"):
        config.env_runners(num_env_runners=workers)
    else:
        config.rollouts(num_rollout_workers=workers)
    if new_stack:
        return config.learners(num_gpus_per_learner=GPUS)
    if VERSION >= (2, 39):
        config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    return config.resources(num_gpus=GPUS)


def _built(config, new_stack):
    return _on_its_device(config.build_algo() if hasattr(config, "build_algo") else config.build(), new_stack)


def _on_its_device(algorithm, new_stack):
    """A setting only asks for a device, so the weights are asked where they are."""
    try:
        device = _device(algorithm, new_stack)
    except (AttributeError, LookupError, StopIteration):
        device = "unknown"
    fact("device", device)
    if GPUS and not ("cuda" in device or "GPU" in device):
        raise SystemExit(f"A GPU was asked for, and the model's device is {device}.")
    return algorithm


def _device(algorithm, new_stack):
    if new_stack:
        found = algorithm.learner_group.foreach_learner(
            lambda learner: str(next(learner.module["default_policy"].parameters()).device)
        )
        return next(iter(found)).get()
    model = algorithm.get_policy().model
    return str(
        next(model.parameters()).device if hasattr(model, "parameters") else model.variables()[0].device
    )


def cpu_seconds(algorithm):
    """Of the driver and the sampling workers together, so far."""
    workers = getattr(algorithm, "env_runner_group", None) or algorithm.workers
    each = getattr(workers, "foreach_env_runner", None) or workers.foreach_worker
    return sum(each(lambda worker: time.process_time()))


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
