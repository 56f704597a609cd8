"""What a thread's claim can read from a trial."""

import math
from statistics import fmean

from envlag.model.trial import Outcome

PLAIN = ("time", "memory", "startup", "gpu", "gpu-memory", "blas")
NAMED = ("phase", "seconds", "work", "gpu", "fact")
"""Written `KIND:NAME`."""


def may_be_text(metric: str) -> bool:
    return metric == "blas" or metric.startswith("fact:")


def text(outcome: Outcome, metric: str) -> str | None:
    if metric == "blas":
        return " and ".join(sorted({process.blas for process in outcome.processes})) or None
    return outcome.facts.get(metric.removeprefix("fact:"))


def number(outcome: Outcome, metric: str) -> float | None:
    kind, _, name = metric.partition(":")
    if kind == "gpu" and name:
        return max((gpu.busy[name] for gpu in outcome.gpus if name in gpu.busy), default=None)
    if kind == "gpu":
        return outcome.gpu_busy
    if kind == "gpu-memory":
        peaks = [gpu.peak_memory for gpu in outcome.gpus]
        return sum(filter(None, peaks)) if peaks and None not in peaks else None
    if kind == "fact":
        try:
            value = float(outcome.facts.get(name, ""))
        except ValueError:
            return None
        return value if math.isfinite(value) else None
    if kind in ("seconds", "work"):
        found = (p.seconds if kind == "seconds" else p.work for p in outcome.phases if p.name == name)
        known = [each for each in found if each is not None]
        return fmean(known) if known else None
    return outcome.value(metric)


def unit(outcome: Outcome, metric: str) -> str:
    return outcome.unit if metric.partition(":")[0] in ("time", "phase") else fixed_unit(metric)


def fixed_unit(metric: str) -> str:
    """Nothing where it is the scenario's to choose."""
    units = {"startup": "s", "seconds": "s", "memory": "bytes", "gpu-memory": "bytes", "gpu": "share"}
    return units.get(metric.partition(":")[0], "")
