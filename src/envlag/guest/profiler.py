"""Watches a script from outside: py-spy's stacks, and the libraries that get loaded.

py-spy stops the script while it works, so its CPU time is what profiling costs. That grows with the rate and
with the script's threads. It gets an allowance, samples less often as that is used up, and then lets go.
"""

from __future__ import annotations

import signal
import subprocess
import sys
from contextlib import suppress

from .text import read
from .tree import Process

RATE = 50
_STAGES = ((RATE, 0.2), (10, 0.55), (2, 1.0))
"""Samples a second, and the share of the allowance at which that stage ends."""


class Profiler:
    def __init__(self, program: str | None, script: int, out: str, allowance: float) -> None:
        self.libraries: set[str] = set()
        self.pid: int | None = None
        self.left_at: float | None = None
        """Seconds into the launch at which the allowance ran out."""
        self._program, self._script, self._out, self._allowance = program, script, out, allowance
        self._stage, self._spent = 0, 0.0
        self._attach()

    def look_at(self, processes: list[Process], running: float) -> None:
        own = 0.0
        for process in processes:
            if process.pid == self.pid:
                own = process.cpu
            else:
                maps = read(f"/proc/{process.pid}/maps").splitlines()
                self.libraries.update(
                    line.split(None, 5)[-1] for line in maps if " r-xp " in line and " /" in line
                )
        if own and self._spent + own >= _STAGES[self._stage][1] * self._allowance:
            self.detach()
            self._spent += own
            if self._spent < self._allowance:
                self._stage += 1
                self._attach()
            else:
                self.left_at = running

    def detach(self) -> None:
        """py-spy writes its file only as it ends. The stages are joined as if all had the first's rate."""
        if not self.pid:
            return
        with suppress(OSError, subprocess.TimeoutExpired):
            self._process.send_signal(signal.SIGINT)
            self._process.wait(20)
        self._process.kill()  # one that hangs may be holding the script
        self.pid, weight = None, RATE // _STAGES[self._stage][0]
        lines = (line.rpartition(" ") for line in read(self._file).splitlines())
        with suppress(OSError), open(f"{self._out}/stacks.txt", "a", encoding="utf-8") as stacks:
            stacks.writelines(f"{stack} {int(n) * weight}\n" for stack, _, n in lines if n.isdigit())

    @property
    def _file(self) -> str:
        return f"{self._out}/stacks-{self._stage}.txt"

    def _attach(self) -> None:
        if not self._program:
            return
        rate = _STAGES[self._stage][0]
        options = f"record --pid {self._script} --rate {rate} --format raw --subprocesses --full-filenames"
        native = ["--native"] if sys.platform == "linux" else []  # py-spy has no unwinder for macOS
        with suppress(OSError), open(f"{self._out}/profiler.log", "ab") as log:
            self._process = subprocess.Popen(
                [self._program, *options.split(), *native, "--output", self._file],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            self.pid = self._process.pid
