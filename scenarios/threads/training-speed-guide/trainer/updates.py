"""What a sample costs a network, by its kind and by the size of the batch. No environment takes part."""

import functools
import time

from envlag_trial import params, phase

settings = params()
TURNS = 4  # the cases take turns, so that a drift of the machine falls on them all

with phase("import"):
    from agent import CAMERA, SMALL_CAMERA, VECTOR, Agent  # isort: skip
    import numpy as np

CASES = {
    "vector small": ("update", VECTOR, 64),
    "vector": ("update", VECTOR, 1024),
    "vector large": ("update", VECTOR, settings["large"]),
    "visual": ("update", CAMERA, settings["visual"]),
    "small camera": ("update", SMALL_CAMERA, settings["visual"]),
    "one agent": ("act", VECTOR, 1),
    "many agents": ("act", VECTOR, 16),
}


def prepared(verb, shape, size):
    agent, random = Agent(shape, settings.get("gpus")), np.random.default_rng(0)
    observations = random.random((size, *shape), np.float32)
    if verb == "act":
        return functools.partial(agent.act, observations), size
    returns = random.standard_normal(size, np.float32)
    return functools.partial(agent.update, observations, *agent.act(observations), returns), size


with phase("build"):
    calls = {name: prepared(*CASES[name]) for name in settings["cases"]}

with phase("warm-up"):
    for call, _ in 2 * list(calls.values()):
        call()

for name, (call, size) in TURNS * list(calls.items()):
    with phase(name, work=0, unit="sample") as timed:
        end = time.perf_counter() + settings["seconds"] / TURNS
        while not timed.work or time.perf_counter() < end:
            call()
            timed.work += size
