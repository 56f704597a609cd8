"""Runs a function in a process of its own, which gives the solver's memory back when it ends."""

import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

from envlag.locking.addresses import without_secrets
from envlag.locking.platforms import OVERRIDES
from envlag.model.errors import BuildFailed, EnvlagError
from envlag.store import cache, room

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def call(
    function: Callable[Arguments, Returned], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Returned:
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, str(os.getpid())],
        input=pickle.dumps((function, args, kwargs)),
        capture_output=True,
        env=os.environ | OVERRIDES | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    if done.returncode < 0:
        raise BuildFailed(
            f"The package solver was ended by signal {-done.returncode}.", "Free some memory and try again."
        )
    if done.returncode:
        raise RuntimeError(without_secrets(done.stderr.decode(errors="replace")))
    result = pickle.loads(done.stdout)
    if isinstance(result, EnvlagError):
        raise result
    return cast(Returned, result)


def _end_with(parent: int) -> None:
    """Or it would go on writing in the cache after an envlag that was killed outright."""
    while os.getppid() == parent:
        time.sleep(0.1)
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
    os._exit(1)


def _serve() -> int:
    # Whatever a library prints must not land in the answer.
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)
        try:
            function, args, kwargs = pickle.load(sys.stdin.buffer)
            with room.explained(cache.root()):
                pickle.dump(function(*args, **kwargs), answer)
        except EnvlagError as error:
            pickle.dump(type(error)(without_secrets(error.what), without_secrets(error.fix)), answer)
        except Exception:
            traceback.print_exc()
            return 1
    return 0


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=(int(sys.argv[1]),), daemon=True).start()
    # rattler's threads can crash an interpreter that shuts down in the ordinary way.
    os._exit(_serve())
