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


class Done(NamedTuple):
    answer: dict[str, Any]
    seconds: float

    @property
    def trials(self) -> list[Trial]:
        return RunFolder(Path(self.answer["run_dir"])).trials()


def envlag(*words: str | Path, results: Path, **variables: str) -> Done:
    command = [Path(sys.executable).with_name("envlag"), *words, "--json"]
    environment = os.environ | variables | {"ENVLAG_RESULTS": str(results)}
    start = time.monotonic()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds = time.monotonic() - start
    if done.returncode:
        sys.exit(f"envlag {words[0]} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    return Done(json.loads(done.stdout), seconds)
