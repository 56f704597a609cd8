"""Adds players with cameras one by one, while half of the RAM is free, and looks for allocation errors."""

import re
from contextlib import ExitStack
from pathlib import Path

from envlag_trial import fact, params, phase

settings = params()
ALLOCATION = re.compile(
    r"(could not|cannot|failed to|unable to) allocate|out ?of ?memory|bad_alloc|MemoryError", re.IGNORECASE
)

with phase("import"):
    import players
    from mlagents_envs.exception import UnityException


def free_share():
    sizes = dict(re.findall(r"(\w+):\s+(\d+)", Path("/proc/meminfo").read_text()))
    return int(sizes["MemAvailable"]) / int(sizes["MemTotal"])


def complaint(*also):
    lines = (line for text in (*players.logs(), *also) for line in text.splitlines())
    return next((line.strip() for line in lines if ALLOCATION.search(line)), "")


running, found = [], ""
with ExitStack() as stack:
    # Errors with less memory free are ordinary, and not the poster's.
    while not found and len(running) < settings["players"] and (not running or free_share() > 0.5):
        try:
            running.append(stack.enter_context(players.started(settings["unity-visual"], graphics=True)))
            with phase(f"{len(running)} players", work=len(running) * settings["steps"]):
                for player in running:
                    players.play(player, settings["steps"])
            found = complaint()
        except (UnityException, MemoryError) as error:
            found = complaint(repr(error))
            if not found:
                raise
        if not running or (found and len(running) == 1 and len(players.logs()) == 1):
            raise SystemExit(f"One player alone cannot allocate its memory: {found}")
        if not players.has_camera(running[0]):
            raise SystemExit("This build has no visual observations. Give it as `unity`.")

fact("players", len(running))
if found:
    fact("allocation errors", "some")
    fact("first error", found[:200])
elif len(running) == settings["players"]:
    fact("allocation errors", "none")
else:
    print(f"Under half of the RAM was free with {len(running)} players, so this host cannot tell.")
