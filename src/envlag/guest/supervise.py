"""Launches the script once, times it, ends what it left behind and writes down what happened.

It shares the trial's CPU quota, so while the script runs it does as little as it can.
"""

from __future__ import annotations

import ctypes
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from . import limits
from .activation import activated, finding_cuda
from .mirror import mirror
from .output import Output
from .profiler import Profiler
from .ray_demands import unplaced
from .text import read
from .tree import Tree, host_busy_seconds, kill_all, still_running

_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_SAMPLE_EVERY = 0.1
_SAMPLING_SHARE = 0.02  # of one core, at most


def main(out: str) -> None:
    with open(f"{out}/request.json") as file:
        request = json.load(file)
    mirror(request["source"], request["folder"])
    with open(f"{out}/log", "wb", buffering=0) as log:
        record = _Launch(request, out).run(log)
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
    hook = os.path.join(os.path.dirname(os.path.abspath(__file__)), "hook")
    variables["PYTHONPATH"] = os.pathsep.join(
        filter(None, [hook, variables.get("PYTHONPATH"), request["adapter"]])
    )
    variables["ENVLAG_CHANNEL"] = f"{out}/channel"
    variables["ENVLAG_SUPERVISOR"] = str(os.getpid())
    variables["ENVLAG_PARAMS"] = json.dumps(request["params"])
    if "PYTHONPYCACHEPREFIX" in variables and not hasattr(sys, "pycache_prefix"):
        variables["PYTHONDONTWRITEBYTECODE"] = "1"  # Python 3.7 would write beside the source
    if request["profile"]:
        variables["ENVLAG_EVIDENCE"] = "1"
    return variables


class _Launch:
    def __init__(self, request: dict[str, Any], out: str) -> None:
        self._request, self._out = request, out
        self._over = threading.Event()
        self._first = threading.Lock()
        self._profiler: Profiler | None = None
        self._unplaced = ""
        self._parent = os.getppid()

    def run(self, log: Any) -> dict[str, Any]:
        request = self._request
        if sys.platform == "linux":
            # Orphans then stay in our tree, where they are counted and ended.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            # Here and not through Docker, so that it holds in both runtimes.
            ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
            # If the host's memory runs out, the kernel then ends the trial and not the user's other work.
            with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
                score.write("1000")
        variables = _variables(request, self._out)
        # A script that we end would lose what it had buffered for a pipe. On a terminal it buffers lines.
        reader, writer = os.openpty() if request["until"] or request["duration"] else os.pipe()
        output = Output(
            log, request["number"], request["until"], request["count"], lambda: self._end("until")
        )
        throttled = limits.throttled()
        self._busy, own_cpu = host_busy_seconds(), time.process_time()
        began, self._start = time.time(), time.perf_counter()
        self._script = subprocess.Popen(
            [sys.executable, *request["arguments"]],
            cwd=request["folder"],
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=writer,
            stderr=writer,
            start_new_session=True,
        )
        os.close(writer)
        tree = Tree(self._start)
        if request["profile"]:
            self._profiler = Profiler(request["profiler"], self._script.pid, self._out)
        reading = threading.Thread(target=output.read, args=(reader,), daemon=True)
        sampling = threading.Thread(target=self._sample, args=(tree,), daemon=True)
        reading.start()
        sampling.start()
        exit_code = self._wait()
        self._end("exit")
        sampling.join()
        own_cpu = time.process_time() - own_cpu
        by_itself = self._ended_by == "exit"
        left = still_running(self._profiler.pid if self._profiler else None) if by_itself else []
        self._clear_up()
        exit_at, *missing = (read(f"{self._out}/channel.{self._script.pid}") or "?\0").split("\0")[:-1]
        reading.join(5)
        output.close()
        return {
            "ended_by": self._ended_by,
            "exit_code": exit_code,
            "began": began,
            "wall": self._wall,
            "pid": self._script.pid,
            "number": output.number(),
            "matches": output.matches,
            "exit_at": "" if not by_itself else None if exit_at == "?" else exit_at,
            "missing_imports": missing,
            "left_running": left,
            "unplaced": self._unplaced,
            "lines_wanted": output.lines_wanted,
            "cpu": tree.cpu(),
            "others_cpu": None if self._busy is None else max(0, self._busy - tree.cpu() - own_cpu),
            "throttled": None if throttled is None else (limits.throttled() or throttled) - throttled,
            "peak_memory": tree.peak_memory(),
            "usage": tree.usage(),
            "libraries": sorted(self._profiler.libraries) if self._profiler else [],
        }

    def _wait(self) -> int:
        while True:
            pid, status = os.wait()
            if pid == self._script.pid:
                return os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)

    def _end(self, why: str) -> None:
        now = time.perf_counter()
        if not self._first.acquire(blocking=False):
            return
        self._ended_by, self._wall = why, now - self._start
        busy = host_busy_seconds()
        self._busy = None if busy is None or self._busy is None else busy - self._busy
        self._over.set()
        if why != "exit":
            kill_all(self._script.pid, spare=self._profiler.pid if self._profiler else None)

    def _sample(self, tree: Tree) -> None:
        request = self._request
        limit, why = min((request["deadline"], "deadline"), (request["duration"] or float("inf"), "for"))
        pause = _SAMPLE_EVERY
        while not self._over.wait(max(0, min(pause, self._start + limit - time.perf_counter()))):
            before = time.process_time()
            processes = tree.sample()
            if self._profiler:
                self._profiler.look_at(processes)
            pause = max(_SAMPLE_EVERY, min(2, (time.process_time() - before) / _SAMPLING_SHARE))
            if request["memory"] and tree.memory > request["memory"]:
                self._end("memory")
            if os.getppid() != self._parent:  # envlag was killed, and no namespace ends the trial with it
                self._end("deadline")
            if time.perf_counter() - self._start >= limit:
                if why == "deadline":
                    self._unplaced = unplaced(process.pid for process in processes)
                self._end(why)

    def _clear_up(self) -> None:
        if self._profiler:
            self._profiler.finish()
        give_up = time.monotonic() + 10
        with suppress(ChildProcessError):
            while time.monotonic() < give_up:
                kill_all(self._script.pid)
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
                time.sleep(0.005)
