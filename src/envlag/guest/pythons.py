"""The Pythons that a launch starts: which of them does the work, and whether it is the side's and ran well.

A `pytest` that only the host has, or a script that activates a venv, would time one environment on both
sides. A shell script that goes on after a failure would time nothing at all.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from typing import NamedTuple

from .text import read
from .tree import Process

_NOT_FOUND = re.compile(r"^\S.*: (?:line )?\d+: (\S+): (?:command )?not found\r?$", re.MULTILINE)


class _Started(NamedTuple):
    at: float
    pid: int
    python: str
    script: str
    """Empty for code that is given inline."""


class Pythons:
    """The hook lists those that a command starts with no other Python between, and a launcher's rank 0."""

    def __init__(self, out: str, launched: int, is_command: bool) -> None:
        self._out, self._launched, self._is_command = out, launched, is_command
        self._most_cpu, self._busiest = 0.0, ""

    def working(self, processes: list[Process]) -> int:
        """The one that does the work just now, as opposed to a shell or launcher that waits for it."""
        if not self._is_command or not processes:
            return self._launched
        busiest = max(processes, key=lambda process: process.cpu)
        if busiest.cpu > self._most_cpu:
            self._most_cpu, self._busiest = busiest.cpu, _interpreter(busiest.pid)
        alive = {process.pid for process in processes}
        return next((each.pid for each in self._started()[::-1] if each.pid in alive), self._launched)

    def main(self, ended_at: float) -> int:
        longest = self._longest(ended_at)
        return longest.pid if longest else self._launched

    def notes(self) -> tuple[str, list[str]]:
        """Where the last script left, and the imports that any missed. Neither may depend on their speed."""
        pids = [each.pid for each in self._started() if each.script] or [self._launched]
        notes = [(read(f"{self._out}/channel.{pid}") or "?\0").split("\0")[:-1] for pid in pids]
        return notes[-1][0], sorted({module for each in notes for module in each[1:]})

    def check(self, ended_at: float, has_succeeded: bool) -> None:
        """Tells the host where the launch does not measure this side."""
        started, longest = self._started(), self._longest(ended_at)
        script = longest.script if longest else ""
        for python, name in ((longest.python if longest else "", script), (self._busiest, "")):
            if python and not is_the_sides(python):
                return refuse(
                    self._out,
                    f"{_called(name)} ran on {python}, which is not this side's Python. Add a program that is"
                    " missing on the side to its environment, call Python as plain `python`, and activate no"
                    " other environment.",
                )
        if not self._is_command or not has_succeeded or any(each.pid == self._launched for each in started):
            return None
        for each in started:
            if (each.script or each == longest) and os.path.exists(f"{self._out}/channel.{each.pid}.raised"):
                return refuse(self._out, f"{_called(each.script)} raised an error, and the shell went on.")
        # Beside a script that did run, it is likely one such as `nvidia-smi`, which only informs.
        missing = [] if any(each.script for each in started) else _NOT_FOUND.findall(read(f"{self._out}/log"))
        if missing:
            refuse(self._out, f"The command `{missing[-1]}` is missing on this side, and the shell went on.")
        return None

    def _longest(self, ended_at: float) -> _Started | None:
        started = self._started()
        ends = [*(each.at for each in started[1:]), ended_at]
        return max(zip(started, ends), key=lambda pair: pair[1] - pair[0].at)[0] if started else None

    def _started(self) -> list[_Started]:
        lines = (line.split("\0") for line in read(f"{self._out}/pythons").split("\0\n")[:-1])
        return [
            _Started(float(at), int(pid), python, "" if script in ("-", "-c") else script)
            for at, pid, python, script in lines
        ]


def _called(script: str) -> str:
    return "Python code" if script in ("", "-m") else f"`{os.path.basename(script)}`"


def _interpreter(pid: int) -> str:
    """Of a Python that the command started, even without the hook. Its `exe` would not tell venvs apart."""
    name = read(f"/proc/{pid}/cmdline").partition("\0")[0]
    if not re.fullmatch(r"python[\d.]*t?", os.path.basename(name)):
        return ""
    variables = dict(each.partition("=")[::2] for each in read(f"/proc/{pid}/environ").split("\0"))
    if "ENVLAG_PYTHONS" not in variables:
        return ""
    path = os.path.join(variables.get("PWD", ""), name) if os.sep in name else name
    return shutil.which(path, path=variables.get("PATH")) or ""


def is_the_sides(python: str) -> bool:
    return _identity(python) == _identity(sys.executable)


def _identity(python: str) -> str:
    """A venv's interpreter is a link to another environment's."""
    prefix = os.path.dirname(os.path.dirname(python))
    return os.path.realpath(prefix if os.path.exists(f"{prefix}/pyvenv.cfg") else python)


def refuse(out: str, reason: str) -> None:
    with open(f"{out}/channel", "a") as channel:
        channel.write(json.dumps({"kind": "refusal", "reason": reason}) + "\n")
