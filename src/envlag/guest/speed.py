"""Measures a host in two seconds: a core, the memory, the disk, and what its hypervisor keeps back."""

from __future__ import annotations

import json
import os
import time
from typing import Callable

from . import limits, machine
from .text import read

_MIB = 1024**2


def _per_second(work: Callable[[], object], seconds: float) -> float:
    start, count = time.perf_counter(), 0
    while count < 2 or time.perf_counter() < start + seconds:
        work()
        count += 1
    return count / (time.perf_counter() - start)


def _ticks() -> list[int]:
    return [int(word) for word in read("/proc/stat").split()[1:9]] or [0] * 8


def _write(block: bytes) -> None:
    with open("written", "wb", buffering=0) as file:
        file.write(block)
        os.fsync(file.fileno())


def main() -> None:
    """Runs as the script of a trial, in its folder."""
    before = _ticks()
    core = _per_second(lambda: sum(number * number for number in range(20_000)), 1)
    user, nice, system, _, _, _, _, stolen = (now - then for now, then in zip(_ticks(), before))
    source, target = bytearray(b"x") * (128 * _MIB), bytearray(b"y") * (128 * _MIB)
    block = os.urandom(4 * _MIB)
    seen, described = limits.seen(), machine.describe()
    found = {
        "core": core,
        "cores": seen["cores"],
        "quota": seen["cpus"],
        "memory": len(source) * _per_second(lambda: memoryview(target).__setitem__(slice(None), source), 0.4),
        "disk": len(block) * _per_second(lambda: _write(block), 0.4),
        "steal": stolen / max(1, user + nice + system + stolen),
        "cpu": described["cpu"],
        "features": described["features"],
    }
    __import__("envlag_trial").fact("speed", json.dumps(found))
