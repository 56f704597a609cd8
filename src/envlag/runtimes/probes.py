"""Launches the guest's probe: as a trial would be launched, or as the user's own shell would."""

import json
import os
import subprocess
from contextlib import suppress
from typing import Any

from envlag.model.environment import Environment
from envlag.model.errors import BadInput, BuildFailed
from envlag.model.frozen import digest
from envlag.model.scenario import Scenario
from envlag.model.secrets import passed
from envlag.runtimes import hardware
from envlag.runtimes.outcomes import log_tail
from envlag.runtimes.runtime import guest_call
from envlag.runtimes.trials import Ready
from envlag.store import atomic, bundled, cache, temporaries

Probed = dict[str, Any]
"""As `guest.probe.gather` returns it."""

_FORMAT = 1
_DEADLINE = 60


def as_trial(ready: Ready) -> Probed:
    """Raises BuildFailed where Python does not run."""
    outcome = ready.launch(
        Scenario(name="probe", folder=cache.folder("empty")),
        _DEADLINE,
        arguments=lambda paths: guest_call(paths.guest, "probe"),
    ).outcome
    if "probe" not in outcome.facts:
        raise BuildFailed(f"Python does not run in it. {outcome.reason}")
    probed: Probed = json.loads(outcome.facts["probe"])
    if ready.environment.is_far:
        return probed  # it has what a login has
    if not ready.environment.limits.shm:
        probed["limits"]["shm"] = None  # it is envlag's choice, and says nothing about the environment
    if not ready.environment.limits.gpus:
        # A local trial has its GPUs hidden by a variable, which the driver's own library ignores.
        probed["host"].pop("gpus", None)
    return probed


def remembered(ready: Ready) -> Probed:
    """`as_trial`, once for all runs of the same environment on this host."""
    environment = ready.environment
    if not ready.place.content or environment.mounts or environment.pass_env or environment.limits.gpus:
        return as_trial(ready)
    where = hardware.describe(None).id, ready.runtime.name, ready.place.content, ready.place.python
    file = cache.folder("probes") / f"{digest(_FORMAT, where, environment.env, environment.limits)}.json"
    with suppress(OSError, ValueError):
        return dict(json.loads(file.read_bytes()))
    probed = as_trial(ready)
    if not probed["stopped"]:
        atomic.write_text(file, json.dumps(probed))
    return probed


def as_caller(environment: Environment) -> Probed:
    """An existing interpreter, with this process's variables, quota and /dev/shm under the declared ones."""
    assert environment.existing
    with temporaries.folder() as folder:
        out = folder / "probed"
        *flags, code, argument = guest_call(str(bundled.GUEST.parent), "probe", str(out))
        # It starts in the user's folder, by which pyenv picks a Python, but must import nothing from there.
        code = f"import sys; sys.path[:] = filter(None, sys.path); {code}"
        command = [environment.existing.name, *flags, code, argument]
        try:
            done = subprocess.run(
                command,
                env=os.environ | passed(environment) | environment.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                timeout=_DEADLINE,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            why = error.strerror if isinstance(error, OSError) else "it did not end"
            raise BadInput(f"{environment.existing} does not run: {why}.", "Check the path.") from error
        if not out.exists():
            raise BadInput(
                f"{environment.existing}: Python does not run in it.{log_tail(done.stdout)}",
                "envlag needs Python 3.7 or later.",
            )
        probed: Probed = json.loads(out.read_bytes())
    probed["limits"] |= environment.limits.model_dump(exclude={"gpus"}, exclude_none=True)
    return probed
