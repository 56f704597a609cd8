"""A linear system stepped forward, as a physics environment does."""

import numpy as np

rng = np.random.default_rng(0)
dynamics = rng.standard_normal((500, 500)) / 25
state = rng.standard_normal((500, 500))
for _ in range(80):
    state = dynamics @ state
print(float(state.sum()))
