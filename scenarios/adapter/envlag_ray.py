"""The differences between Ray's versions, so that a scenario reads the same on all of them."""

import importlib
import importlib.util
import os
import sys
import time

from envlag_trial import fact, note_process, params

# Ray gives its own processes 10 to 30 seconds to start, which a busy host can miss. Read at import.
os.environ.setdefault("RAY_raylet_client_num_connect_attempts", "180")
os.environ.setdefault("RAY_raylet_start_wait_time_s", "180")
os.environ.setdefault("RAY_agent_register_timeout_ms", "180000")

import ray

VERSION = tuple(int(part) for part in ray.__version__.split(".")[:2])
USES_GYMNASIUM = VERSION >= (2, 3)
GPUS = params().get("gpus", 0)  # for the learner. The environment needs `limits.gpus` too
# Tracing is always set, since its default changed in 2.6.
FRAMEWORKS = {
    "torch": {"framework": "torch", "eager_tracing": False},
    "tf": {"framework": "tf", "eager_tracing": False},
    "tf2": {"framework": "tf2", "eager_tracing": False},
    "tf2-traced": {"framework": "tf2", "eager_tracing": True},
}


def import_rllib(framework, algorithm="ppo"):
    """Imports what the algorithm needs, and returns the gym module that this Ray expects."""
    _check(framework)
    if framework == "torch":
        importlib.import_module("torch")
    _module(algorithm)  # TensorFlow is left for RLlib to import, which switches its behaviour
    return importlib.import_module("gymnasium" if USES_GYMNASIUM else "gym")


def _check(framework):
    if framework not in FRAMEWORKS:
        raise SystemExit(f"`framework` is {framework}, and must be one of {', '.join(FRAMEWORKS)}.")
    package = "torch" if framework == "torch" else "tensorflow"
    if not importlib.util.find_spec(package):
        raise SystemExit(f"`framework` is {framework}, and this environment has no {package}.")
    if package == "tensorflow" and _has_keras_3():
        raise SystemExit(
            f"Ray {ray.__version__} cannot run {framework} on Keras 3. Use TensorFlow 2.15 or older."
        )
    _on_new_stack(framework)


def _has_keras_3():
    """Read from its files, because importing it would import TensorFlow."""
    keras = importlib.util.find_spec("keras")
    legacy = os.environ.get("TF_USE_LEGACY_KERAS") == "1"
    return keras and not legacy and os.path.isdir(os.path.join(os.path.dirname(keras.origin), "src", "ops"))


def _on_new_stack(framework):
    """`params.stack` is `old` or `new`. By default it is the newest that can run the framework."""
    possible, asked = VERSION >= (2, 40) and framework == "torch", params().get("stack")
    if asked not in (None, "old", "new"):
        raise SystemExit(f"`stack` is {asked}, and must be old or new.")
    if asked == "new" and not possible:
        raise SystemExit(
            f"Ray {ray.__version__} cannot run {framework} on the new API stack,"
            " which takes torch and Ray 2.40 or later."
        )
    return possible and asked != "old"


def _module(algorithm):
    return importlib.import_module(f"ray.rllib.{'algorithms' if VERSION >= (2, 0) else 'agents'}.{algorithm}")


def reset_result(observation):
    return (observation, {}) if USES_GYMNASIUM else observation


def step_result(observation, reward, done):
    return (observation, reward, done, False, {}) if USES_GYMNASIUM else (observation, reward, done, {})


def cores():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def start(workers=1, **resources):
    """Ray's own count of CPUs misses pinning and rounds a quota down, so the count is given."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")
    options = {"address": "local"} if VERSION >= (2, 0) else {}
    options.update({"num_cpus": workers + 1, **resources})
    ray.init(object_store_memory=max(256, 64 * workers) * 1024**2, include_dashboard=False, **options)
    fact("ray", ray.__version__)


def ppo(env, env_config, framework, batch, minibatch=None, passes=1, width=32, workers=1, envs=1):
    """By default a small network, and one pass over each batch."""
    minibatch, model = minibatch or batch // 2, {"fcnet_hiddens": [width, width]}
    old_names = {"train_batch_size": batch, "sgd_minibatch_size": minibatch, "num_sgd_iter": passes}
    if VERSION < (2, 3):
        old_names["rollout_fragment_length"] = max(1, batch // (max(1, workers) * envs))  # "auto" came later
        return _trainer("ppo", env, env_config, framework, workers, envs, model=model, **old_names)
    new_stack = _on_new_stack(framework)
    config = _config("ppo", env, env_config, framework, workers, envs, new_stack, model)
    if hasattr(config, "num_epochs"):
        config.training(train_batch_size=batch, minibatch_size=minibatch, num_epochs=passes)
    else:
        config.training(**old_names)
    return _built(config, new_stack)


def impala(env, env_config, framework, workers, envs):
    """With two layers of 256. An iteration would last 10 s, and lasts a quarter of a second."""
    model = {"fcnet_hiddens": [256, 256]}
    if VERSION < (2, 3):
        return _trainer("impala", env, env_config, framework, workers, envs, model=model, **_lasting(0.25))
    new_stack = _on_new_stack(framework)
    config = _config("impala", env, env_config, framework, workers, envs, new_stack, model)
    return _built(config.reporting(min_time_s_per_iteration=0.25), new_stack)


def dqn(env, env_config, framework, workers, least_steps, **sampling):
    """On the old API stack, with a plain Q head and one update after each round of sampling.

    `sampling` holds `batch_mode` and `rollout_fragment_length`, whose names never changed.
    """
    plain = {"hiddens": [], "dueling": False}
    if VERSION < (2, 3):
        floor = "timesteps_per_iteration" if VERSION < (2, 0) else "min_sample_timesteps_per_iteration"
        plain.update({floor: least_steps, **_lasting(0), **sampling})
        return _trainer("dqn", env, env_config, framework, workers, 1, **plain)
    config = _config("dqn", env, env_config, framework, workers, 1, new_stack=False, model={})
    config.training(**plain).reporting(min_sample_timesteps_per_iteration=least_steps)
    (getattr(config, "env_runners", None) or config.rollouts)(**sampling)
    config.sample_timeout_s = 24 * 3600  # recent Ray drops an episode that takes over a minute
    if VERSION < (2, 39):
        return _built(config, new_stack=False)
    # The old stack's default buffer, which the new stack's has displaced.
    buffer = {"type": "MultiAgentPrioritizedReplayBuffer", "capacity": 50000, "replay_sequence_length": 1}
    config.training(replay_buffer_config=buffer)
    return _on_its_device(_mended_dqn()(config=config), new_stack=False)


def _lasting(seconds):
    """The least time for an iteration, before 2.3."""
    names = ("min_iter_time_s", "min_time_s_per_reporting", "min_time_s_per_iteration")
    return {names[(VERSION >= (1, 10)) + (VERSION >= (2, 0))]: seconds}


def _mended_dqn():
    """On the old stack, Ray turns the buffer's type into a class, and then searches it as if it were text."""
    from ray.rllib.utils.from_config import from_config
    from ray.rllib.utils.replay_buffers import ReplayBuffer

    class DQN(_module("dqn").DQN):
        def _create_local_replay_buffer_if_necessary(self, config):
            return from_config(ReplayBuffer, config["replay_buffer_config"])

    return DQN


def _named(name, suffix):
    """IMPALA's classes have been spelt both ways."""
    module = _module(name)
    return getattr(module, name.upper() + suffix, None) or getattr(module, name.title() + suffix)


def _trainer(name, env, env_config, framework, workers, envs, **settings):
    """Before 2.3, an algorithm is built from a dictionary."""
    _note_settings(framework, workers, new_stack=False)
    settings.update(FRAMEWORKS[framework], env_config=env_config, num_gpus=GPUS, seed=0, log_sys_usage=False)
    settings.update(num_workers=workers, num_envs_per_worker=envs)
    kind = _named(name, "Trainer" if VERSION < (2, 0) else "")
    return _on_its_device(kind(env=env, config=settings), new_stack=False)


def _config(name, env, env_config, framework, workers, envs, new_stack, model):
    _note_settings(framework, workers, new_stack)
    config = _named(name, "Config")()
    config.environment(env, env_config=env_config).framework(**FRAMEWORKS[framework])
    config.debugging(seed=0, log_sys_usage=False)
    if hasattr(config, "env_runners"):
        config.env_runners(num_env_runners=workers, num_envs_per_env_runner=envs)
    else:
        config.rollouts(num_rollout_workers=workers, num_envs_per_worker=envs)
    if new_stack:
        return config.rl_module(model_config=model).learners(num_learners=0, num_gpus_per_learner=GPUS)
    if VERSION >= (2, 39):
        config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    return config.training(model=model).resources(num_gpus=GPUS)


def _note_settings(framework, workers, new_stack):
    fact("framework", framework)
    fact("workers", workers)
    fact("api stack", "new" if new_stack else "old")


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
    policy = algorithm.get_policy()
    if hasattr(policy.model, "parameters"):
        return str(next(policy.model.parameters()).device)
    weights = policy.model.variables()[0]
    if weights.device:
        return weights.device
    # In a graph, only a run tells where TensorFlow placed them.
    tf1 = sys.modules["tensorflow"].compat.v1
    placed = tf1.RunMetadata()
    policy.get_session().run(
        weights, options=tf1.RunOptions(output_partition_graphs=True), run_metadata=placed
    )
    nodes = (node for graph in placed.partition_graphs for node in graph.node)
    return next(node.device for node in nodes if node.name == weights.op.name)


def _of_each(algorithm, figure):
    """The driver's, then each sampling worker's."""
    workers = getattr(algorithm, "env_runner_group", None) or algorithm.workers
    each = getattr(workers, "foreach_env_runner", None) or workers.foreach_worker
    return each(lambda worker: figure())


def cpu_seconds(algorithm):
    """Of the driver and the sampling workers together, so far."""
    return sum(_of_each(algorithm, time.process_time))


def workers_memory(algorithm):
    """In bytes, without the object store, whose pages count towards each process that touches them."""

    def own():
        import psutil  # Ray carries it

        found = psutil.Process().memory_info()
        return found.rss - getattr(found, "shared", 0)

    return sum(_of_each(algorithm, own)[1:])


def steps_sampled(result):
    """In all iterations so far."""
    return int(result.get("num_env_steps_sampled_lifetime") or result.get("timesteps_total") or 0)


def steps_trained(result):
    """By IMPALA, in all iterations so far."""
    new = (result.get("learners") or {}).get("__all_modules__", {}).get("num_env_steps_trained_lifetime")
    info = result.get("info") or {}
    count = int(new or info.get("num_env_steps_trained") or info.get("num_steps_trained") or 0)
    if VERSION < (2, 0) and result["config"]["framework"] == "torch":
        return count * result["config"]["train_batch_size"]  # it counts a whole batch as one step
    return count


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
