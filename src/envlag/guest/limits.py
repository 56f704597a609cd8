"""The limits that a trial really has, read from inside it."""

from __future__ import annotations

import os

from .tree import read

_NO_LIMIT = 2**60


def _number(text: str) -> int | None:
    return int(text) if text.strip().isdigit() and int(text) < _NO_LIMIT else None


def seen() -> dict[str, float | None]:
    cgroup = "/sys/fs/cgroup"
    quota, _, period = read(f"{cgroup}/cpu.max").partition(" ")
    allowed = _number(quota or read(f"{cgroup}/cpu/cpu.cfs_quota_us"))
    every = _number(period or read(f"{cgroup}/cpu/cpu.cfs_period_us"))
    shm = os.statvfs("/dev/shm") if os.path.isdir("/dev/shm") else None
    return {
        "cpus": allowed / every if allowed and every else None,
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "memory": _number(read(f"{cgroup}/memory.max") or read(f"{cgroup}/memory/memory.limit_in_bytes")),
        "shm": shm and shm.f_blocks * shm.f_frsize,
    }
