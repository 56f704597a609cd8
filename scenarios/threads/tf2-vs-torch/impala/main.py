"""The poster's IMPALA, timed in short stretches so that cells can take turns."""

from envlag_trial import fact, note_process, params, phase

settings = params()

with phase("import"):
    import envlag_ray
    import numpy as np

    gym = envlag_ray.import_rllib(settings["framework"], "impala")


class Endless(gym.Env):
    """7,000 random inputs and 10 actions, cut at 500 steps."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (7000,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (10,), np.float32)

    def __init__(self, config):
        self.draw, self.left = np.random.default_rng(config.worker_index).standard_normal, 0

    def reset(self, *, seed=None, options=None):
        note_process()
        self.left = 500
        return envlag_ray.reset_result(self.draw(7000, np.float32))

    def step(self, action):
        self.left -= 1
        return envlag_ray.step_result(self.draw(7000, np.float32), 1.0, not self.left)


with phase("ray start"):
    envlag_ray.start(settings["workers"])

with phase("build"):
    algorithm = envlag_ray.impala(Endless, {}, settings["framework"], settings["workers"], settings["envs"])

with phase("warm-up"):
    while not envlag_ray.steps_trained(algorithm.train()):
        pass
    memory = envlag_ray.workers_memory(algorithm)
    algorithm.train()  # what was sampled meanwhile must not count
    first = steps = envlag_ray.steps_sampled(algorithm.train())

for _ in range(settings["stretches"]):
    with phase("train") as stretch:
        before = steps
        while steps < before + settings["stretch"]:
            steps = envlag_ray.steps_sampled(algorithm.train())
        stretch.work = steps - before
    print("sampled", steps, flush=True)

# The driver is left out, since batches that wait for the learner would look like a leak.
growth = (envlag_ray.workers_memory(algorithm) - memory) / (steps - first)
fact("workers' MiB per 1,000 steps", f"{growth * 1000 / 2**20:.2f}")
envlag_ray.finish()
