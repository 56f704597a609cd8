"""What a scenario may call to read its parameters and report its phases. Outside a trial it does nothing."""

from __future__ import annotations

import json
import os
import sys
import time

from .channel import mark, send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["Phase", "fact", "note_process", "params", "phase"]


_ACCOUNT = "/proc/thread-self/schedstat"


def params() -> dict[str, Any]:
    """The scenario's defaults, overridden by the environment's `params`."""
    found: dict[str, Any] = json.loads(os.environ.get("ENVLAG_PARAMS", "{}"))
    return found


def _clock() -> float:
    """Beside another side on one core, it stands still while this thread waits for that core."""
    if "ENVLAG_UNQUEUED" not in os.environ or not os.path.exists(_ACCOUNT):
        return time.perf_counter()
    while True:
        with open(_ACCOUNT, "rb", buffering=0) as account:
            before, now = account.read().split()[1], time.perf_counter()
            account.seek(0)
            if account.read().split()[1] == before:
                return now - int(before) / 1e9


def _wait_for_the_gpu() -> None:
    """torch only queues a GPU's work, which would otherwise count towards whichever phase reads it."""
    cuda: Any = sys.modules.get("torch.cuda")
    is_open = "ENVLAG_CHANNEL" in os.environ and getattr(cuda, "is_initialized", bool)()
    if is_open and not getattr(cuda, "is_current_stream_capturing", bool)():  # waiting would break a capture
        cuda.synchronize()


class Phase:
    """Times a block. One whose `work` is set by its end is steady, and counts towards the cost."""

    def __init__(self, name: str, work: float | None, unit: str) -> None:
        self.name, self.work, self.unit = name, work, unit

    def __enter__(self) -> Phase:
        _wait_for_the_gpu()
        self._start, self._clock = time.time(), _clock()
        return self

    def __exit__(self, kind: object, *rest: object) -> None:
        if not kind:
            _wait_for_the_gpu()
        seconds = _clock() - self._clock
        work = None if kind or self.work is None else float(self.work)
        send("phase", name=self.name, start=self._start, seconds=seconds, work=work, unit=self.unit)
        if work or self.name == "warm-up":
            mark(work or 0.0)


def phase(name: str, work: float | None = None, unit: str = "step") -> Phase:
    return Phase(name, work, unit)


def fact(name: str, value: object) -> None:
    """Records something about the trial, such as its device."""
    send("fact", name=name, value=str(value))


def note_process() -> None:
    """Records this process's thread counts now. Call it in a worker, which never exits on its own."""
    from .process import note

    note()
