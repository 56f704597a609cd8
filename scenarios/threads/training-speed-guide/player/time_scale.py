"""Plays the user's build with one seed and the same actions at rising time scales.

A difference shows that the scale changes what an agent meets, and not whether the cause is physics or a
script that counts frames. Random actions may never reach a thin wall, so sameness proves less.
"""

import itertools

from envlag_trial import fact, params, phase

settings = params()
SCALES = (2, 5, 10, 20, 50, 100)

with phase("import"):
    import numpy as np
    import players


def played(scale):
    with players.started(settings["unity"], time_scale=scale) as player:
        players.refuse_camera(player)
        with phase("warm-up"):
            first = players.play(player, 20)
        with phase(f"scale {scale}", work=settings["steps"]):
            return first + players.play(player, settings["steps"])


def agree(one, other):
    return len(one) == len(other) and all(
        a.shape == b.shape and np.allclose(a, b, rtol=1e-4, atol=1e-4, equal_nan=True)
        for a, b in zip(one, other)
    )


reference = played(1)


def first_difference(scale):
    steps = enumerate(zip(reference, played(scale)))
    return next((step for step, pair in steps if not agree(*pair)), None)


controls = [first_difference(1)]
differences = {scale: first_difference(scale) for scale in SCALES}
controls.append(first_difference(1))

fact("replay", "same" if controls == [None, None] else "different")
# A build that differs from itself would differ at any scale.
if controls == [None, None]:
    for scale, step in differences.items():
        fact(f"at scale {scale}", "same" if step is None else "different")
        if step is not None:
            print(f"At time scale {scale}, step {step} is the first to differ.")
    faithful = itertools.takewhile(lambda scale: differences[scale] is None, SCALES)
    fact("highest faithful scale", max(faithful, default=1))
