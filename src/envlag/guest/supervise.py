"""Launches the script once, times it, ends what it left behind and writes down what happened.

It shares the trial's CPU quota, so while the script runs it does as little as it can.
"""

from __future__ import annotations

import ctypes
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, Iterator

from . import limits, program
from .activation import activated, finding_cuda
from .course import ABANDONED, Course, wait_for_the_host
from .output import Output
from .profiler import Profiler
from .pythons import Pythons
from .ray_demands import unplaced
from .tree import idlest, signal_all, still_running

_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_SAMPLE_EVERY = 0.1
_SAMPLING_SHARE = 0.02  # of one core, at most


def main(out: str, *cores: str) -> None:
    if cores:
        os.sched_setaffinity(0, map(int, cores))
    with open(f"{out}/request.json") as file:
        request = json.load(file)
    with suppress(OSError):
        os.remove(f"{out}/request.json")  # it holds the values of `pass_env`
    with open(f"{out}/log", "wb", buffering=0) as log, open(f"{out}/numbers", "wb") as numbers:
        record = _Supervisor(request, out).run(log, numbers)
    if record["ended_by"] == "abandoned":
        sys.exit(ABANDONED)
    with suppress(OSError):  # the script may have removed the folder
        record["room"] = shutil.disk_usage(os.path.dirname(request["folder"])).free
    with open(f"{out}/record.json", "w") as file:
        json.dump(dict(record, limits=limits.seen()), file)


def _variables(request: dict[str, Any], out: str) -> dict[str, str]:
    variables = activated(dict(os.environ))
    variables = {**(finding_cuda(variables) if request["find_cuda"] else variables), **request["variables"]}
    if not os.access(variables.get("HOME", ""), os.W_OK) and "HOME" not in request["variables"]:
        variables["HOME"] = os.path.join(os.path.dirname(request["folder"]), ".home")
        os.makedirs(variables["HOME"], exist_ok=True)
    for piece in filter(None, variables.pop("ENVLAG_PIECES", "").split(os.pathsep)[::-1]):
        for name, part in (("LD_LIBRARY_PATH", "lib"), ("PYTHONPATH", "site"), ("PATH", "bin")):
            variables[name] = os.pathsep.join(filter(None, [f"{piece}/{part}", variables.get(name)]))
        if sys.executable.startswith(f"{piece}/"):
            variables["PATH"] = os.path.dirname(sys.executable) + os.pathsep + variables["PATH"]
    hook = os.path.join(os.path.dirname(os.path.abspath(__file__)), "hook")
    variables["PYTHONPATH"] = os.pathsep.join(
        filter(None, [hook, variables.get("PYTHONPATH"), request["adapter"]])
    )
    variables["ENVLAG_CHANNEL"] = f"{out}/channel"
    variables["ENVLAG_SUPERVISOR"] = str(os.getpid())
    variables["ENVLAG_PARAMS"] = json.dumps(request["params"])
    if "PYTHONPYCACHEPREFIX" in variables and not hasattr(sys, "pycache_prefix"):
        variables["PYTHONDONTWRITEBYTECODE"] = "1"  # Python 3.7 would write beside the source
    if request["checkout"]:
        copy, (working, tree) = os.path.realpath(request["folder"]), request["checkout"]
        inside = (os.path.normpath(os.path.join(copy, each)) for each in (tree, *request["imports"]))
        variables["ENVLAG_IMPORTS"] = "\n".join([copy, working, *inside])
    if request["unqueued"]:
        variables["ENVLAG_UNQUEUED"] = "1"
    if request["profile"]:
        variables["ENVLAG_EVIDENCE"] = "1"
    return variables


def _confine() -> None:
    if sys.platform == "linux":
        # Orphans then stay in our tree, where they are counted and ended.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        # Here and not through Docker, so that it holds in every runtime.
        ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        # If the host's memory runs out, the kernel then ends the trial and not the user's other work.
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")


@contextmanager
def _narrowed(request: dict[str, Any]) -> Iterator[None]:
    """A process that is started in this block keeps to a duet's core, or to the cores that are free."""
    core, free = request["core"], request["cores"]
    if not hasattr(os, "sched_getaffinity") or (core is None and not free):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, idlest(cores, free) if core is None else [cores[core % len(cores)]])
    yield
    os.sched_setaffinity(0, cores)


def _terminal() -> tuple[int, int]:
    import fcntl
    import termios

    reader, writer = os.openpty()
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))  # without a size, tqdm hides
    return reader, writer


def _named_pipe(path: str) -> int:
    os.mkfifo(path)
    return os.open(path, os.O_RDWR)


def _started(function: Any, *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


class _Supervisor:
    def __init__(self, request: dict[str, Any], out: str) -> None:
        self._request, self._out = request, out
        self._profiler: Profiler | None = None
        self._unplaced = ""

    def run(self, log: BinaryIO, numbers: BinaryIO) -> dict[str, Any]:
        request = self._request
        _confine()
        start, variables = program.lay_out(request), _variables(request, self._out)
        words = program.words(request, start, variables, self._out)
        # Beside the script's folder, since a named pipe does not work in every mount.
        pipes = variables["ENVLAG_MARKS"] = os.path.join(os.path.dirname(request["folder"]), ".marks")
        phases = _named_pipe(pipes)
        turns = _named_pipe(f"{pipes}.turn") if request["turns"] else None
        # Unless it has a terminal, a script buffers its lines: they come late, or never if we end it.
        reader, writer = _terminal() if request["until"] or request["duration"] else os.pipe()
        if request["turns"] and request["marks"]:
            variables["PYTHONUNBUFFERED"] = "1"  # a terminal would change what it prints
        output = Output(log, numbers, request, lambda is_last: course.mark(None, is_last))
        if request["core"] is not None:
            wait_for_the_host()
        with _narrowed(request):
            throttled, own_cpu = limits.throttled(), time.process_time()
            course = self._course = Course(request["turns"], request["crowded"])
            script = self._script = subprocess.Popen(
                words,
                cwd=start,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=writer,
                stderr=writer,
                start_new_session=True,
            )
        os.close(writer)
        if request["profile"]:
            self._profiler = Profiler(request["profiler"], script.pid, self._out, request["profile"])
        spare = self._profiler.pid if self._profiler else None
        course.follow(script.pid, spare)
        pythons = self._pythons = Pythons(self._out, script.pid, request["command"])
        reading, sampling = _started(output.read, reader), _started(self._sample)
        marking = _started(self._mark_phases, phases, turns)
        exit_code = self._wait()
        course.end("exit")
        sampling.join()
        own_cpu = time.process_time() - own_cpu
        by_itself = course.ended_by == "exit"
        left = still_running(course.spare) if by_itself else []
        self._clear_up()
        os.write(phases, b"\n")
        reading.join(5)
        marking.join(5)
        output.close()
        course.send_marks()
        ended_at = course.began + course.running() + sum(length for _, length in course.pauses)
        pythons.check(ended_at, by_itself and not exit_code)
        exit_at, missing = pythons.notes()
        tree = course.tree
        return {
            "ended_by": course.ended_by,
            "exit_code": exit_code,
            "began": course.began,
            "wall": course.running(),
            "pauses": course.pauses,
            "pid": pythons.main(ended_at),
            "exit_at": "" if not by_itself else None if exit_at == "?" else exit_at,
            "missing_imports": missing,
            "left_running": left,
            "unplaced": self._unplaced,
            "lines_wanted": output.lines_wanted,
            "cpu": tree.cpu(),
            "main_cpu": course.main_cpu,
            "idle": None if course.queued is None else course.idle(),
            "queued": course.queued,
            "others_cpu": None if course.busy is None else max(0, course.busy - tree.cpu() - own_cpu),
            "throttled": None if throttled is None else (limits.throttled() or throttled) - throttled,
            "peak_memory": tree.peak_memory(),
            "usage": tree.usage(),
            "libraries": sorted(self._profiler.libraries) if self._profiler else [],
            "profiler_left_at": self._profiler.left_at if self._profiler else None,
        }

    def _wait(self) -> int:
        while True:
            # The kernel's account of the script goes as soon as it is waited for.
            ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT) if sys.platform == "linux" else None
            if ended and ended.si_pid == self._script.pid:
                self._course.end("exit")
            with suppress(ChildProcessError):  # another thread waits for the profiler too
                pid, status = os.waitpid(ended.si_pid if ended else -1, 0)
                if pid == self._script.pid:
                    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)

    def _mark_phases(self, phases: int, turns: int | None) -> None:
        """Until an empty line. In turns the script waits for an answer, so no pause falls inside a phase."""
        with open(phases, "rb", closefd=False) as lines:
            for work in iter(lines.readline, b"\n"):
                self._course.mark(float(work))
                if turns:
                    os.write(turns, b".")

    def _sample(self) -> None:
        request, course = self._request, self._course
        limit, why = min((request["deadline"], "deadline"), (request["duration"] or float("inf"), "for"))
        pause = _SAMPLE_EVERY
        while course.rest(max(0, min(pause, limit - course.running()))):
            before = time.process_time()
            processes = course.tree.sample()
            course.working = self._pythons.working(processes)
            if self._profiler:
                self._profiler.look_at(processes, course.running())
                course.spare = self._profiler.pid
            pause = max(_SAMPLE_EVERY, min(2, (time.process_time() - before) / _SAMPLING_SHARE))
            if request["memory"] and course.tree.memory > request["memory"]:
                course.end("memory")
            if course.running() >= limit:
                if why == "deadline":
                    self._unplaced = unplaced(process.pid for process in processes)
                course.end(why)

    def _clear_up(self) -> None:
        if self._profiler:
            self._profiler.detach()
        give_up = time.monotonic() + 10
        with suppress(ChildProcessError):
            while time.monotonic() < give_up:
                signal_all(signal.SIGKILL, self._script.pid)
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
                time.sleep(0.005)
