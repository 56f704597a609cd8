"""Reports one process's BLAS and thread counts."""

from __future__ import annotations

import atexit
import os
import sys

from . import blas
from .channel import send

_bound: list[blas.Binding] = []


def note_numpy() -> None:
    """Call it as numpy finishes importing: a library loaded later can no longer take its calls."""
    try:
        _bound[:] = [blas.binding()]
    except (OSError, AttributeError, ImportError, KeyError):
        return  # an unusual numpy is still worth timing
    note(in_use=False)
    atexit.register(note)


def note(in_use: bool = True) -> None:
    if not _bound:
        return
    threads = getattr(sys.modules.get("torch"), "get_num_threads", None) if in_use else None
    worker = any(word.endswith("default_worker.py") for word in getattr(sys, "argv", [])[:1])
    send(
        "process",
        pid=os.getpid(),
        in_use=in_use,
        ray_worker=worker,
        ray_service=not worker and f"{os.sep}ray{os.sep}" in "".join(getattr(sys, "argv", [])[:1]),
        facts=dict(
            blas.describe(_bound[0], in_use),
            torch_threads=threads() if threads else None,
            omp_num_threads=os.environ.get("OMP_NUM_THREADS"),
        ),
    )
