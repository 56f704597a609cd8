"""A loop like ML-Agents': environments in their own processes fill a buffer, and three epochs empty it."""

import multiprocessing
import time
from multiprocessing.connection import wait

from envlag_trial import fact, params, phase

settings = params()
AGENTS, EPOCHS = 8, 3
PHYSICS = 40_000  # turns of a loop in each step: about 2 ms of one core, where an engine would be


def environment(pipe, shape):
    random = np.random.default_rng(0)
    observations, rewards = random.random((AGENTS, *shape), np.float32), np.zeros(AGENTS, np.float32)
    while True:
        pipe.send((observations, rewards))
        rewards = -np.square(pipe.recv()).mean(1)
        sum(turn * turn for turn in range(PHYSICS))


def collect(size):
    """The policy serves each environment as it answers, and no environment waits for another."""
    steps = []
    while len(steps) * AGENTS < size:
        for pipe in wait(pipes):
            observations, rewards = pipe.recv()
            if pipe in asked:
                steps.append((*asked[pipe], rewards))
            asked[pipe] = (observations, *agent.act(observations))
            pipe.send(asked[pipe][1])
    return [np.concatenate(column)[:size] for column in zip(*steps)]


def learn(buffer, epochs):
    for _ in range(epochs):
        order = np.random.permutation(len(buffer[0]))
        for start in range(0, len(order), settings["batch"]):
            agent.update(*(column[order[start : start + settings["batch"]]] for column in buffer))


with phase("import"):
    from agent import CAMERA, CORES, VECTOR, Agent  # isort: skip
    import numpy as np

with phase("build"):
    shape = CAMERA if settings["observations"] == "visual" else VECTOR
    count = settings.get("environments_per_core", 0) * max(2, CORES) or 1
    fact("environments", count)
    # Forked before torch has threads or a GPU, and so without importing it again.
    processes, pipes, asked = multiprocessing.get_context("fork"), [], {}
    for _ in range(count):
        ours, theirs = processes.Pipe()
        processes.Process(target=environment, args=(theirs, shape), daemon=True).start()
        theirs.close()
        pipes.append(ours)
    agent = Agent(shape, settings.get("gpus"))

with phase("warm-up"):
    learn(collect(settings["batch"]), 2)

learning, began = 0.0, time.perf_counter()
for _ in range(settings["cycles"]):
    with phase("cycle", work=settings["buffer"]):
        buffer = collect(settings["buffer"])
        start = time.perf_counter()
        learn(buffer, EPOCHS)
        learning += time.perf_counter() - start
fact("learning share", f"{learning / (time.perf_counter() - began):.3f}")
