"""Watches a profiled launch from outside: py-spy's stacks, and the libraries that get loaded."""

from __future__ import annotations

import os
import signal
import subprocess
from contextlib import suppress

from .text import read
from .tree import Process

RATE = 50


class Profiler:
    def __init__(self, program: str | None, script: int, out: str) -> None:
        self.libraries: set[str] = set()
        self.pid: int | None = None
        if not program:
            return
        options = f"record --pid {script} --rate {RATE} --format raw --subprocesses --full-filenames"
        # py-spy has no native unwinder on other processors.
        native = ["--native"] if os.uname().machine == "x86_64" and os.path.isdir("/proc") else []
        with open(f"{out}/profiler.log", "wb") as log, suppress(OSError):
            self._process = subprocess.Popen(
                [program, *options.split(), *native, "--output", f"{out}/stacks.txt"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            self.pid = self._process.pid

    def look_at(self, processes: list[Process]) -> None:
        for process in processes:
            if process.pid != self.pid:
                maps = read(f"/proc/{process.pid}/maps").splitlines()
                self.libraries.update(line.split(None, 5)[-1] for line in maps if ".so" in line)

    def finish(self) -> None:
        """py-spy writes its file only as it ends."""
        if self.pid:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._process.send_signal(signal.SIGINT)
                self._process.wait(20)
