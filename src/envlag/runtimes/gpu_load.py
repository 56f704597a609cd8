"""Reads a trial's GPUs from the host while it runs. What cannot be read is None, never zero."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from envlag.model.host import Gpu
from envlag.model.trial import GpuUsage
from envlag.runtimes.gpus import asked, nvml

_EVERY = 0.1  # faster than the driver's own period, so that a short-lived process is seen
_SAMPLING_SHARE = 0.005  # of one core, at most
_PATIENCE = 5  # a driver that has lost a card may never answer
# NVML's bits. The others say that the card is idle, or runs at the clocks that it was set to.
_SLOWDOWNS = {"power": 0x04 | 0x80, "heat": 0x20 | 0x40, "hardware": 0x08}


@dataclass(frozen=True)
class Reading:
    usage: GpuUsage
    """Its `at` is the clock's time."""
    processes: frozenset[int] | None


@dataclass
class Watch:
    gpu: Gpu
    readings: list[Reading] = field(default_factory=list)
    """From before the launch until after the end."""


@contextmanager
def watched(gpus: Sequence[Gpu]) -> Iterator[list[Watch]]:
    watches = [Watch(gpu) for gpu in gpus]
    if not watches:
        yield watches
        return
    begun, over = threading.Event(), threading.Event()
    watcher = threading.Thread(target=_watch, args=(watches, begun, over), daemon=True)
    watcher.start()
    try:
        begun.wait(_PATIENCE)
        yield watches
    finally:
        over.set()
        watcher.join(_PATIENCE)


def _watch(watches: Sequence[Watch], begun: threading.Event, over: threading.Event) -> None:
    import pynvml

    with suppress(pynvml.NVMLError), nvml():
        devices = [asked(pynvml.nvmlDeviceGetHandleByUUID, watch.gpu.uuid) for watch in watches]
        while True:
            is_last, before = over.is_set(), time.thread_time()
            for watch, device in zip(watches, devices, strict=True):
                if device is not None:
                    watch.readings.append(_read(device))
            begun.set()
            if is_last:
                break
            over.wait(max(_EVERY, min(2, (time.thread_time() - before) / _SAMPLING_SHARE)))
    begun.set()


def _read(device: Any) -> Reading:
    import pynvml

    rates = asked(pynvml.nvmlDeviceGetUtilizationRates, device)
    memory = asked(pynvml.nvmlDeviceGetMemoryInfo, device)
    milliwatts = asked(pynvml.nvmlDeviceGetPowerUsage, device)
    processes = asked(pynvml.nvmlDeviceGetComputeRunningProcesses, device)
    usage = GpuUsage(
        at=time.time(),
        busy=None if rates is None else rates.gpu / 100,
        memory=None if memory is None else memory.used,
        power=None if milliwatts is None else milliwatts / 1000,
        throttled=_slowdowns(device),
    )
    return Reading(usage, None if processes is None else frozenset(each.pid for each in processes))


def _slowdowns(device: Any) -> tuple[str, ...] | None:
    """Old drivers have only the second name, and new bindings may drop it."""
    import pynvml

    for name in ("nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"):
        if hasattr(pynvml, name) and (bits := asked(getattr(pynvml, name), device)) is not None:
            return tuple(reason for reason, mask in _SLOWDOWNS.items() if bits & mask)
    return None
