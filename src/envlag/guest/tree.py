"""The processes below this one: their CPU and memory, and signals to all of them.

Without /proc only totals are known, and a signal reaches only the script's process group.
"""

from __future__ import annotations

import os
import re
import resource
import sys
import time
from contextlib import suppress
from typing import Callable, NamedTuple

from .text import read

_TICK = os.sysconf("SC_CLK_TCK")
_PAGE = os.sysconf("SC_PAGE_SIZE")
_MOST_POINTS = 240
_MOST_SWEEPS = 10
_GRACE, _GLANCE = 0.3, 0.05
# These do none of the script's work, and some take seconds to notice that it has gone.
_HELPERS = re.compile(
    r"(resource|semaphore)_tracker|multiprocessing\.forkserver|torch_shm_manager|_inductor/compile_worker"
    r"|^ray::|/ray/(core|_private|dashboard|autoscaler|workers)/|/ray/\w*(monitor|reaper)\.py"
)


class Process(NamedTuple):
    pid: int
    parent: int
    born: int
    cpu: float
    resident: int
    state: str


def descendants() -> list[Process]:
    children: dict[int, list[Process]] = {}
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        fields = read(f"/proc/{name}/stat").rpartition(")")[2].split() if name.isdigit() else None
        if fields:
            cpu = (int(fields[11]) + int(fields[12])) / _TICK
            resident = int(fields[21]) * _PAGE
            process = Process(int(name), int(fields[1]), int(fields[19]), cpu, resident, fields[0])
            children.setdefault(process.parent, []).append(process)
    found = children.pop(os.getpid(), [])
    for process in found:
        found.extend(children.pop(process.pid, []))
    return found


def signal_all(number: int, group: int, spare: int | None = None) -> set[int]:
    """Returns those that it reached. A process may start another just before the signal arrives."""
    with suppress(OSError):
        os.killpg(group, number)
    reached: set[int] = set()
    for _ in range(_MOST_SWEEPS):
        new = {process.pid for process in descendants() if process.pid != spare} - reached
        if not new:
            break
        signal_each(number, new)
        reached |= new
    return reached


def signal_each(number: int, pids: set[int]) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def still_running(spare: int | None) -> list[str]:
    """The names of the processes that outlive the script by more than a moment."""
    give_up = time.monotonic() + _GRACE
    while True:
        helpers, commands = {spare}, []
        for process in descendants():
            command = read(f"/proc/{process.pid}/cmdline")
            if helpers & {process.pid, process.parent} or _HELPERS.search(command):
                helpers.add(process.pid)
            elif process.state != "Z" and command:
                commands.append(command)
        if not commands or time.monotonic() > give_up:
            return sorted(map(_name, commands))
        time.sleep(0.01)


def _name(command: str) -> str:
    """The program, and an interpreter's script or module. Other arguments may hold anything."""
    program, *arguments = command.split("\0")
    name = os.path.basename(program)
    script = next((word for word in arguments if word == "-c" or not word.startswith("-")), "")
    return f"{name} {os.path.basename(script)}".strip() if re.match(r"python|(ba)?sh$", name) else name


def host_busy_seconds() -> float | None:
    return _busy_seconds().get("cpu")


def idlest(cores: list[int], count: int) -> list[int]:
    before = _busy_seconds()
    time.sleep(_GLANCE)
    used = {name: seconds - before.get(name, 0) for name, seconds in _busy_seconds().items()}
    return sorted(cores, key=lambda core: used.get(f"cpu{core}", 0))[:count]


def _busy_seconds() -> dict[str, float]:
    """Of `cpu`, the whole host, and of `cpu0` and so on. Time that a hypervisor gave to others counts."""
    rows = (line.split() for line in read("/proc/stat").splitlines() if line.startswith("cpu"))
    return {row[0]: sum(map(int, row[1:4] + row[6:9])) / _TICK for row in rows}


def _share(process: Process) -> int:
    """Pages that several processes map, such as Ray's object store, are split among them."""
    for line in read(f"/proc/{process.pid}/smaps_rollup").splitlines():
        if line.startswith("Pss:"):
            return int(line.split()[1]) * 1024
    return process.resident if os.path.exists(f"/proc/{process.pid}/smaps") and not _ROLLUP else 0


_ROLLUP = os.path.exists("/proc/self/smaps_rollup")


class Tree:
    def __init__(self, script: int, running: Callable[[], float]) -> None:
        self._running = running
        self.alive, self._exact, self._gone = {script}, {script: 0.0}, 0.0
        self._cpu: dict[tuple[int, int], float] = {}
        self._points = [(0.0, 0.0, 0)]
        self.memory = 0

    def sample(self) -> list[Process]:
        processes = descendants()
        if processes:
            self.alive = {process.pid for process in processes}
            self._cpu.update(((process.pid, process.born), process.cpu) for process in processes)
            self.memory = sum(map(_share, processes)) if len(processes) > 1 else processes[0].resident
            self._points.append((self._running(), sum(self._cpu.values()), self.memory))
        return processes

    def cpu_so_far(self, pids: set[int] | None = None) -> float | None:
        """Of `pids`, or of the processes last sampled. Their clocks are exact, and quicker than /proc."""
        if sys.platform != "linux":
            return None
        for pid in self._exact.keys() | (pids or self.alive):
            try:
                self._exact[pid] = time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid(3)
            except OSError:
                self._gone += self._exact.pop(pid, 0)
        return self._gone + sum(self._exact.values())

    def cpu(self) -> float:
        """The kernel's total misses children whose parent never waits, and samples miss the last moments."""
        total = resource.getrusage(resource.RUSAGE_CHILDREN)
        return max(total.ru_utime + total.ru_stime, sum(self._cpu.values()))

    def peak_memory(self) -> int:
        """One process's own peak is exact, so it catches a spike between two samples."""
        largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        largest *= 1 if sys.platform == "darwin" else 1024
        return max(largest, *(memory for _, _, memory in self._points))

    def usage(self) -> list[dict[str, float]]:
        step = -(-len(self._points) // _MOST_POINTS)
        usage = []
        for first in range(0, len(self._points) - 1, step):
            points = self._points[first : first + step + 1]
            (began, cpu_before, _), (at, cpu, _) = points[0], points[-1]
            cores = round((cpu - cpu_before) / max(at - began, 1 / _TICK), 2)
            usage.append({"at": round(at, 3), "cores": cores, "memory": max(p[2] for p in points[1:])})
        return usage
