"""Gathers the facts that `doctor` and `capture` work from. It changes nothing."""

from __future__ import annotations

import json
import os
import signal
import tempfile
import time
from typing import Any, Iterator

from . import interpreter, libraries, limits, machine, survey, variables

_PATIENCE = 7.0  # seconds, which leaves `doctor` within ten


def main(out: str = "") -> None:
    """Writes to the file `out`, or without one runs as the script of a trial."""
    found = json.dumps(gather())
    if out:
        with open(out, "w") as file:
            file.write(found)
    else:
        __import__("envlag_trial").fact("probe", found)


def gather() -> dict[str, Any]:
    deadline = time.monotonic() + _PATIENCE
    contents = survey.contents()
    installed = contents["distributions"]
    steps = {
        "numpy": libraries.numpy_and_openmp(installed),
        "the compiled parts": libraries.pure_python(installed),
        "the GPUs": _gpus(),
    }
    running = {name: _Apart(step) for name, step in steps.items()}
    kept, withheld = variables.shareable(os.environ)
    found: dict[str, Any] = {
        "survey": contents,
        "host": dict(machine.describe(), python_build=interpreter.build()),
        "limits": limits.seen(),
        "variables": kept,
        "withheld": withheld,
        "rocm": survey.torch_built_for("hip"),
        "all_conda_forge": survey.is_all_conda_forge(),
        "uncompiled": interpreter.uncompiled(installed),
        "stopped": {},
    }
    for name, step in running.items():
        learnt, ending = step.finish(deadline)
        found["host"].update(learnt.pop("host", {}))
        found.update(learnt)
        if ending:
            found["stopped"][name] = ending
    return found


def _gpus() -> Iterator[dict[str, Any]]:
    yield {"host": machine.gpus()}


class _Apart:
    """A step in a process of its own, since a library that is worth a finding may also crash or hang."""

    def __init__(self, step: Iterator[dict[str, Any]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._pid = os.fork() if hasattr(os, "fork") else None
        if self._pid is None:
            self._run(step)
        elif self._pid == 0:
            try:
                os.dup2(2, 1)  # what a library prints must not end up in a capture
                self._run(step)
                os._exit(0)
            finally:
                os._exit(1)

    def _run(self, step: Iterator[dict[str, Any]]) -> None:
        for learnt in step:
            self._file.write(json.dumps(learnt).encode() + b"\n")
            self._file.flush()

    def finish(self, deadline: float) -> tuple[dict[str, Any], str]:
        """What it learnt, and how it ended if that was too soon."""
        ending = _wait(self._pid, deadline) if self._pid else ""
        with self._file:
            self._file.seek(0)
            lines = self._file.read().split(b"\n")[:-1]
        return {key: value for line in lines for key, value in json.loads(line).items()}, ending


def _wait(pid: int, deadline: float) -> str:
    while True:
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended and os.WIFSIGNALED(status):
            return f"crashed with {signal.Signals(os.WTERMSIG(status)).name}"
        if ended:
            return "failed" if status else ""
        if time.monotonic() > deadline:
            os.kill(pid, signal.SIGKILL)
            return "took too long"
        time.sleep(0.01)
