"""How busy the host's GPUs are during a trial. What cannot be read is None, never zero."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from statistics import fmean

from envlag.model.trial import Outcome

Reading = tuple[float, float]
"""The clock's time, and the share of the last moment in which the busiest GPU ran a kernel."""

_EVERY = 0.25  # the driver's own period is 1/6 s to 1 s


@contextmanager
def watched(gpus: int) -> Iterator[list[Reading]]:
    readings: list[Reading] = []
    if not gpus:
        yield readings
        return
    over = threading.Event()
    watcher = threading.Thread(target=_watch, args=(readings, over), daemon=True)
    watcher.start()
    try:
        yield readings
    finally:
        over.set()
        watcher.join(1)


def _watch(readings: list[Reading], over: threading.Event) -> None:
    """Reads every GPU, since NVML need not number them as CUDA does. One that is mute ends the readings."""
    import pynvml

    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            devices = [pynvml.nvmlDeviceGetHandleByIndex(i) for i in range(pynvml.nvmlDeviceGetCount())]
            while devices and not over.wait(_EVERY):
                busiest = max(pynvml.nvmlDeviceGetUtilizationRates(device).gpu for device in devices)
                readings.append((time.time(), busiest / 100))
        finally:
            pynvml.nvmlShutdown()


def busy(readings: Sequence[Reading], began: float, outcome: Outcome) -> float | None:
    start, end = outcome.steady_span or (0, outcome.wall)
    during = [share for at, share in readings if start <= at - began <= end]
    return round(fmean(during), 3) if during else None
