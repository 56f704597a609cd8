"""The limits that a process really has, read from inside it."""

from __future__ import annotations

import os
import re

from .text import read

_NO_LIMIT = 2**60


def _number(text: str) -> int | None:
    return int(text) if text.strip().isdigit() and int(text) < _NO_LIMIT else None


def _groups(controller: str, root: str) -> list[str]:
    """Its control group and those above it. A container sees only the top one, which is its own."""
    listed = read(f"{root}/proc/self/cgroup")
    own = re.search(rf"^\d+:(?:\w+,)*{controller}(?:,\w+)*:(.*)", listed, re.MULTILINE)
    top = f"{root}/sys/fs/cgroup/{controller}" if own else f"{root}/sys/fs/cgroup"
    own = own or re.search(r"^0::(.*)", listed, re.MULTILINE)
    parts = [part for part in (own.group(1) if own else "").split("/") if part]
    return ["/".join([top, *parts[:depth]]) for depth in range(len(parts), -1, -1)]


def _quotas(root: str) -> list[tuple[float, str]]:
    """Cores, and the group that sets them. The tightest comes first."""
    found = []
    for group in _groups("cpu", root):
        quota, _, period = read(f"{group}/cpu.max").partition(" ")
        allowed = _number(quota or read(f"{group}/cpu.cfs_quota_us"))
        every = _number(period or read(f"{group}/cpu.cfs_period_us"))
        if allowed and every:
            found.append((allowed / every, group))
    return sorted(found)


def seen(root: str = "") -> dict[str, float | None]:
    quotas = _quotas(root)
    memory = (
        _number(read(f"{group}/memory.max") or read(f"{group}/memory.limit_in_bytes"))
        for group in _groups("memory", root)
    )
    shm = os.statvfs("/dev/shm") if os.name == "posix" and os.path.isdir("/dev/shm") else None
    return {
        "cpus": quotas[0][0] if quotas else None,
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "memory": min(filter(None, memory), default=None),
        "shm": shm and shm.f_blocks * shm.f_frsize,
    }


def throttled(root: str = "") -> float | None:
    """Seconds so far, summed over cores, for which the quota held work back. None without a quota."""
    for _, group in _quotas(root):
        match = re.search(r"^throttled_(usec|time) (\d+)", read(f"{group}/cpu.stat"), re.MULTILINE)
        if match:
            return int(match.group(2)) / (1e6 if match.group(1) == "usec" else 1e9)
    return None
