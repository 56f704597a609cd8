"""Reads a trial's GPUs from the host, and tells whether it used them. What is unknown is None.

The driver numbers processes as the host does or as the container does, by its version. So the trial's
own are told from others by time alone: they come after the launch, and are gone at the end.

So another process that comes and goes within one trial is taken for the trial's own. One that only draws,
such as a desktop, is not listed, and its load counts in the figures. Use is the share of the time in which
any kernel ran, which the driver averages over up to a second, and memory is that of the whole card.
"""

import math
import re
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import fmean
from typing import Any, TypeVar

from envlag.model.environment import Environment
from envlag.model.host import Gpu
from envlag.model.trial import GpuTrace, GpuUsage, Outcome
from envlag.runtimes.gpus import asked, nvml
from envlag.runtimes.outcomes import Record

Value = TypeVar("Value")

_EVERY = 0.1  # faster than the driver's own period, so that a short-lived process is seen
_SAMPLING_SHARE = 0.005  # of one core, at most
_PATIENCE = 5  # a driver that has lost a card may never answer
# NVML's bits. The others say that the card is idle, or runs at the clocks that it was set to.
_SLOWDOWNS = {"power": 0x04 | 0x80, "heat": 0x20 | 0x40, "hardware": 0x08}
_MOST_POINTS = 240
_PERIOD = 1.0  # the driver's figure for use looks back over at most this many seconds
_LONGEST_GAP = 1.0
_LEAST_CONTEXT = 16 * 1024**2  # far less than a CUDA context takes
RAN_ON_CPU = "It was given a GPU and ran on the CPU"
_FIX = "To keep GPUs visible but unused, set `params: {gpus: 0}` in its environment."


@dataclass(frozen=True)
class GpuReading:
    usage: GpuUsage
    """Its `at` is the clock's time."""
    processes: frozenset[int] | None
    cpu: float
    """The seconds that it took to read."""


@dataclass
class Watch:
    gpu: Gpu
    readings: list[GpuReading] = field(default_factory=list)
    """From before the launch until after the end."""

    def without_pauses(self, record: Record) -> "Watch":
        """On the script's own clock. In a pause the card is idle, or another side's."""
        timed = ((each, *record.running(each.usage.at)) for each in list(self.readings))
        kept = [
            replace(each, usage=each.usage.but(at=record.began + seconds))
            for each, seconds, is_paused in timed
            if not is_paused
        ]
        return Watch(self.gpu, kept)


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


def _read(device: Any) -> GpuReading:
    import pynvml

    before = time.thread_time()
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
    pids = None if processes is None else frozenset(each.pid for each in processes)
    return GpuReading(usage, pids, time.thread_time() - before)


def _slowdowns(device: Any) -> tuple[str, ...] | None:
    """Old drivers have only the second name, and new bindings may drop it."""
    import pynvml

    for name in ("nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"):
        if hasattr(pynvml, name) and (bits := asked(getattr(pynvml, name), device)) is not None:
            return tuple(reason for reason, mask in _SLOWDOWNS.items() if bits & mask)
    return None


def with_gpus(outcome: Outcome, watches: Sequence[Watch], began: float) -> Outcome:
    start, end = outcome.steady_span or (0, outcome.wall)
    steady = (_during(watch.readings, began, start, end) for watch in watches)
    means = (_mean(reading.usage.busy for reading in readings) for readings in steady)
    return outcome.but(
        gpus=tuple(_trace(watch, outcome, began) for watch in watches),
        gpu_busy=max(_known(means), default=None),
    )


def is_meant_to_use_gpus(environment: Environment) -> bool:
    """A capture only tells how many its host had."""
    return bool(environment.limits.gpus and environment.params.get("gpus") != 0) and not environment.captured


def failed_if_on_cpu(outcome: Outcome, watches: Sequence[Watch], began: float) -> Outcome:
    device = outcome.facts.get("device", "")
    if outcome.ending != "done" or re.search("cuda|gpu", device, re.IGNORECASE):
        return outcome
    if re.search(r"\bcpu\b", device, re.IGNORECASE):
        evidence = f"it recorded its device as {device}"
    elif watches and all(_is_untouched(watch.readings, began, outcome.wall) for watch in watches):
        evidence = "no process came onto the card, and the card's memory in use did not rise"
    else:
        return outcome
    reason = f"{RAN_ON_CPU}: {evidence}. Check that `cuda` is set. {_FIX}"
    return outcome.but(ending="failed", reason=reason, cost=None)


def _is_untouched(readings: Sequence[GpuReading], began: float, wall: float) -> bool:
    """Only on a whole record. The list of processes is no proof alone, as WSL 2 may leave it empty."""
    during = _during(readings, began, 0, wall)
    if not during or (before := _before(readings, began)) is None:
        return False
    moments = [began, *(reading.usage.at for reading in during), began + wall]
    if any(later - earlier > _LONGEST_GAP for earlier, later in pairwise(moments)):
        return False
    if before.processes is None or (level := before.usage.memory) is None:
        return False
    return all(
        reading.processes is not None
        and reading.processes <= before.processes
        and reading.usage.memory is not None
        and reading.usage.memory < level + _LEAST_CONTEXT
        for reading in during
    )


def _trace(watch: Watch, outcome: Outcome, began: float) -> GpuTrace:
    readings = list(watch.readings)
    during, before = _during(readings, began, 0, outcome.wall), _before(readings, began)
    steady = _during(readings, began, *(outcome.steady_span or (0, outcome.wall)))
    level = before.usage.memory if before else None
    peak = max(_known(reading.usage.memory for reading in during), default=None)
    within: dict[str, list[float | None]] = {}
    for phase in outcome.phases:
        # Earlier readings still look back into the phase before.
        inside = _during(readings, began, phase.start + _PERIOD, phase.start + phase.seconds)
        within.setdefault(phase.name, []).extend(reading.usage.busy for reading in inside)
    return GpuTrace(
        uuid=watch.gpu.uuid,
        name=watch.gpu.name,
        usage=_thinned([reading.usage for reading in during], began),
        busy={name: mean for name, shares in within.items() if (mean := _mean(shares)) is not None},
        peak_memory=None if peak is None or level is None else max(0, peak - level),
        throttled=_mean(map(bool, _known(reading.usage.throttled for reading in steady))),
        others=_others(before, during, readings[-1]) if readings else None,
        sampling=round(sum(reading.cpu for reading in during), 4),
    )


def _others(before: GpuReading | None, during: Sequence[GpuReading], after: GpuReading) -> int | None:
    if before is None or before.processes is None:
        return None
    seen = {pid for reading in during for pid in reading.processes or ()}
    is_over = not during or after is not during[-1]
    return len(before.processes | (seen & (after.processes or set()) if is_over else set()))


def _thinned(points: Sequence[GpuUsage], began: float) -> tuple[GpuUsage, ...]:
    stride = math.ceil(len(points) / _MOST_POINTS) or 1
    thinned = []
    for stretch in (points[i : i + stride] for i in range(0, len(points), stride)):
        slowdowns = _known(point.throttled for point in stretch)
        thinned.append(
            GpuUsage(
                at=round(stretch[-1].at - began, 3),
                busy=_mean(point.busy for point in stretch),
                memory=max(_known(point.memory for point in stretch), default=None),
                power=_mean(point.power for point in stretch),
                throttled=tuple(sorted({why for each in slowdowns for why in each})) if slowdowns else None,
            )
        )
    return tuple(thinned)


def _before(readings: Sequence[GpuReading], began: float) -> GpuReading | None:
    return readings[0] if readings and readings[0].usage.at < began else None


def _during(readings: Sequence[GpuReading], began: float, start: float, end: float) -> list[GpuReading]:
    return [reading for reading in readings if start <= reading.usage.at - began <= end]


def _known(values: Iterable[Value | None]) -> list[Value]:
    return [value for value in values if value is not None]


def _mean(values: Iterable[float | None]) -> float | None:
    return round(fmean(known), 3) if (known := _known(values)) else None
