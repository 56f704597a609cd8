"""Starts the user's Unity build through mlagents-envs, as `mlagents-learn` would, and plays it at random."""

import itertools
import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from envlag_trial import params
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityException
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfig, EngineConfigurationChannel

_workers = itertools.count()


def logs():
    """What each player so far has written."""
    return [path.read_text(errors="replace") for path in sorted(Path().glob("Player-*.log"))]


def _use_display():
    number = re.fullmatch(r"X(\d+)", os.path.basename(params()["display"]))
    if not number:
        raise SystemExit("`--input display` must be an X server's socket, like /tmp/.X11-unix/X99.")
    os.environ["DISPLAY"] = f":{number[1]}"


@contextmanager
def started(executable, time_scale=20, graphics=False):
    if graphics:
        _use_display()
    engine, worker = EngineConfigurationChannel(), next(_workers)
    engine.set_configuration(EngineConfig(84, 84, 5, time_scale, target_frame_rate=-1, capture_frame_rate=60))
    player = None
    try:
        player = UnityEnvironment(
            executable,
            worker,
            seed=0,
            no_graphics=not graphics,
            side_channels=[engine],
            log_folder=os.getcwd(),
        )
        player.reset()
        yield player
    except UnityException:
        # The client says only that the player is gone, and discards what it printed.
        log = Path(f"Player-{worker}.log")
        print(
            log.read_text(errors="replace")[-2000:] if log.exists() else "It wrote no log.", file=sys.stderr
        )
        raise
    finally:
        if player is not None:
            player.close()


def has_camera(player):
    specs = (each for behavior in player.behavior_specs.values() for each in behavior.observation_specs)
    return any(len(spec.shape) == 3 for spec in specs)


def refuse_camera(player):
    if has_camera(player):
        raise SystemExit(
            "This build has visual observations, which need graphics. Give it as `unity-visual`."
        )


def play(player, steps):
    """The observations and rewards of each step, under actions that are the same at every call."""
    np.random.seed(0)
    seen = []
    for _ in range(steps):
        arrays = []
        for name, spec in sorted(player.behavior_specs.items()):
            deciding, ended = player.get_steps(name)
            arrays += [*deciding.obs, deciding.reward, *ended.obs, ended.reward]
            player.set_actions(name, spec.action_spec.random_action(len(deciding)))
        seen.append(arrays)
        player.step()
    if not any(array.size for arrays in seen for array in arrays):
        raise SystemExit("No agent asked for a decision. Set the agents' Behavior Type to Default.")
    return seen
