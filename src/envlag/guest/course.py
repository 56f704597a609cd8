"""A launch's course: its clock, its progress marks, and the pauses that the host asks for.

The host writes a line for each command to the guest's input: `watch`, `pause`, `resume MARKS`, `finish` or
`end`. The guest answers `envlag paused`, and once watched `envlag mark SECONDS IDLE CPU WORK` with running
totals of the first three. When the input closes, envlag is gone and the trial ends.
"""

from __future__ import annotations

import glob
import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from itertools import chain, islice

from .text import read
from .tree import Tree, host_busy_seconds, signal_all, signal_each

PREFIX = "envlag "
ABANDONED = 75
"""The guest's exit code where its input closed."""
_MOST_UNWATCHED = 10_000  # after those, the next watched mark covers the time, and its own work
_SOONEST_LOOK, _LATEST_LOOK = 0.01, 0.05
_LOOKING_SHARE = 0.01  # of one core, at most
_MOST_THREADS = 64
_NO_END = float("inf")


class Course:
    def __init__(self, turns: bool, crowded: bool = False) -> None:
        """Starts the clock. With `turns`, the script is held at each mark until the host has seen it.

        Up to its first mark a `crowded` one runs beside other trials, which are not the host's other load.
        """
        self._is_crowded = crowded
        self._lock = threading.Condition()
        self._marks, self._allowed = 0, 0 if turns else _NO_END
        self._is_paused = self._is_watched = False
        self._unsent: list[tuple[float, float, float | None, float | None]] = []
        self._frozen: set[int] = set()
        self._stopped_at: float | None = None
        self._lost = self._asleep = self._idle = 0.0
        self._idle_at: list[tuple[float, float]] = []
        """The seconds in all, and the idle ones, at the first mark and at the latest."""
        self.pauses: list[tuple[float, float]] = []
        """Each one's start, in seconds since the launch, and its length."""
        self.ended_by = ""
        self.main_cpu: float | None = None
        self.queued: float | None = None
        """Seconds for which the script's main thread was ready and had no core."""
        self.busy: float | None = 0.0
        """The whole host's CPU seconds while the script ran."""
        self._busy_since = host_busy_seconds()
        self.began, self._start = time.time(), time.perf_counter()

    def follow(self, script: int, spare: int | None) -> None:
        self._script, self.working, self.spare = script, script, spare
        self.tree = Tree(script, self.running)
        for watch in (self._listen, self._time_sleep):
            threading.Thread(target=watch, daemon=True).start()

    def running(self) -> float:
        with self._lock:
            return (self._stopped_at or time.perf_counter()) - self._start - self._lost

    def rest(self, seconds: float) -> bool:
        """Waits that long, and then until the script runs. False once it has ended."""
        with self._lock:
            self._lock.wait_for(lambda: self.ended_by, seconds)
            self._lock.wait_for(lambda: self.ended_by or not self._stopped_at)
            return not self.ended_by

    def mark(self, work: float | None = None, is_last: bool = False) -> None:
        """Returns when the script may go on."""
        if work is None and not is_last and self._marks >= self._allowed and not self._is_computing():
            return  # a wait would run out while it is frozen, so it keeps its turn until a later line
        with self._lock:
            self._marks = number = self._marks + 1
            self._idle_at[1:] = [(self.running(), self._idle)]
            if number > self._allowed and not is_last:
                self._settle()
            if number == 1 and self._is_crowded:
                self.busy = max(self.tree.cpu(), self.tree.cpu_so_far(self._frozen) or 0)
            if len(self._unsent) < _MOST_UNWATCHED:
                self._unsent.append((self.running(), self._idle, self.tree.cpu_so_far(self._frozen), work))
            if is_last:
                self.end("until")
            if self._is_watched:
                self.send_marks()
            while number > self._allowed and not self.ended_by:
                self._lock.wait()

    def _is_computing(self) -> bool:
        """Its main thread does, or waits for another thread or process that does."""
        if _state(f"/proc/{self.working}") not in ("S", "D"):
            return True
        return not re.search("sleep|select|poll", read(f"/proc/{self.working}/wchan")) and self._any_runs()

    def _is_asleep(self) -> bool:
        return _state(f"/proc/{self._script}") in ("S", "D")

    def _any_runs(self) -> bool:
        """Main threads come first, since a large tree has too many others to look at them all."""
        processes = [f"/proc/{pid}" for pid in sorted(self.tree.alive)]
        threads = (task for process in processes for task in glob.iglob(f"{process}/task/*"))
        return any(_state(task) == "R" for task in chain(processes, islice(threads, _MOST_THREADS)))

    def _time_sleep(self) -> None:
        before, pause = 0.0, _SOONEST_LOOK
        while self.rest(pause):
            now, began = self.running(), time.thread_time()
            if self._is_asleep():
                self._asleep += now - before
                self._idle += (now - before) * (not self._any_runs())
            before, cost = now, time.thread_time() - began
            pause = max(_SOONEST_LOOK, min(now / 100, _LATEST_LOOK), cost / _LOOKING_SHARE)

    def idle(self) -> float:
        """The share of the time in which none of its threads ran, between its first and last mark."""
        ends = [(0.0, 0.0), (self.running(), self._idle)] if len(self._idle_at) < 2 else self._idle_at
        (start, before), (end, after) = ends
        return min(1.0, (after - before) / max(end - start, 1e-6))

    def send_marks(self) -> None:
        with self._lock:
            _say("".join(f"{PREFIX}mark {' '.join(map(str, each))}\n" for each in self._unsent))
            self._unsent.clear()

    def end(self, why: str) -> None:
        with self._lock:
            if self.ended_by:
                return
            if not self._stopped_at:
                self._stop_clock()
            self.ended_by = why
            account = read(f"/proc/{self._script}/schedstat").split()
            if account and int(account[0]):
                # The kernel counts its own queue, and not the time that a hypervisor gave to others.
                self.main_cpu, in_line = int(account[0]) / 1e9, int(account[1]) / 1e9
                self.queued = max(in_line, self.running() - self.main_cpu - self._asleep)
            if why != "exit":
                signal_all(signal.SIGKILL, self._script, self.spare)
            self._thaw()  # the script may have exited just as the rest was frozen
            self._lock.notify_all()

    def _listen(self) -> None:
        # Unbuffered, since Python cannot exit while a thread holds a buffer's lock.
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as commands:
            for line in commands:
                self._obey(*line.decode().split())
        self.end("abandoned")

    def _obey(self, command: str, marks: str = "0") -> None:
        with self._lock:
            if command == "end":
                self.end("asked")
            elif command == "watch":
                self._is_watched = True
                self.send_marks()
            else:
                self._is_paused = command == "pause"
                self._allowed = _NO_END if command == "finish" else max(self._allowed, int(marks))
                self._settle()
            if command == "pause":
                _say(f"{PREFIX}paused\n")

    def _settle(self) -> None:
        """Freezes or thaws the script, as the commands and marks so far require."""
        is_held = self._is_paused or self._marks > self._allowed
        if self.ended_by:
            return
        if is_held and not self._stopped_at:
            with suppress(OSError):
                os.killpg(self._script, signal.SIGSTOP)  # at once, since finding the others takes a while
            self._stop_clock()
            self._frozen = signal_all(signal.SIGSTOP, self._script, self.spare)
        elif self._stopped_at and not is_held:
            self._busy_since = host_busy_seconds()
            length = time.perf_counter() - self._stopped_at
            self.pauses.append((self._stopped_at - self._start, length))
            self._lost, self._stopped_at = self._lost + length, None
            self._thaw()
        self._lock.notify_all()

    def _stop_clock(self) -> None:
        self._stopped_at = time.perf_counter()
        now, since = host_busy_seconds(), self._busy_since
        self.busy = None if now is None or since is None else (self.busy or 0) + now - since

    def _thaw(self) -> None:
        with suppress(OSError):
            os.killpg(self._script, signal.SIGCONT)
        signal_each(signal.SIGCONT, self._frozen)
        self._frozen = set()


def _state(task: str) -> str:
    return read(f"{task}/stat").rpartition(") ")[2][:1]


def wait_for_the_host() -> None:
    """Before the clock starts, so that several scripts can start at one moment."""
    _say(f"{PREFIX}paused\n")
    with open(0, "rb", buffering=0, closefd=False) as commands:
        if not commands.readline():
            sys.exit(ABANDONED)


def _say(text: str) -> None:
    unwritten = text.encode()
    with suppress(OSError):  # envlag is gone, and the input says so too
        while unwritten:
            unwritten = unwritten[os.write(1, unwritten) :]
