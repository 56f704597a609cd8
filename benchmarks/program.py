"""Runs envlag as a user would, and times it from outside."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from envlag.model.trial import Trial
from envlag.store.runs import RunFolder

INV = str(Path(__file__).parent.parent / "inv")
# A child's peak starts at its parent's size, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.monotonic()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Done(NamedTuple):
    answer: dict[str, Any]
    seconds: float

    @property
    def trials(self) -> list[Trial]:
        return RunFolder(Path(self.answer["run_dir"])).trials()


def envlag(*words: str | Path, results: Path, cwd: Path | None = None, **variables: str) -> Done:
    command = [Path(sys.executable).with_name("envlag"), *words, "--json"]
    environment = os.environ | variables | {"ENVLAG_RESULTS": str(results)}
    start = time.monotonic()
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    seconds = time.monotonic() - start
    if done.returncode:
        sys.exit(f"envlag {words[0]} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    return Done(json.loads(done.stdout), seconds)


def timed(*words: object, **variables: str) -> tuple[float, float]:
    """Of `./inv`: seconds, and megabytes at the peak."""
    command = [sys.executable, "-S", "-c", _WATCHER, INV, *map(str, words)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"./inv {words[0]} failed:\n{done.stderr[-2000:]}")
    seconds, kibibytes = map(float, done.stdout.split())
    return seconds, kibibytes * 1024 / 1e6
