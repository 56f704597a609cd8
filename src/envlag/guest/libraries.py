"""What an environment's compiled libraries really do. Each step loads some, and yields what it has learnt."""

from __future__ import annotations

import ctypes
import glob
import importlib
import os
import re
import sys
import time
from contextlib import suppress
from typing import Any, Iterator

from .hook.envlag_trial import blas
from .text import read

_SIZE = 256
_TIMING = 0.15
OPENMP = {"libgomp": "GNU", "libomp": "LLVM", "libiomp": "Intel"}
# Importing these packages takes seconds. Loading one library of each shows the runtime that it brings.
_OPENMP_USERS = {
    "torch": "torch/lib/libtorch_global_deps.so",
    "scikit-learn": "sklearn/utils/_openmp_helpers*.so",
    "xgboost": "xgboost/lib/libxgboost.so",
    "lightgbm": "lightgbm/lib/lib_lightgbm.so",
}


def numpy_and_openmp(installed: dict[str, Any]) -> Iterator[dict[str, Any]]:
    runtimes: dict[str, str] = {}
    if "numpy" in installed:
        yield from _numpy()
        runtimes = dict.fromkeys(_openmp_loaded(), "numpy")
    for package, pattern in _OPENMP_USERS.items():
        paths = [path for entry in sys.path for path in glob.glob(os.path.join(glob.escape(entry), pattern))]
        if package in installed and paths:
            with suppress(OSError):
                ctypes.CDLL(paths[0])
            for maker in _openmp_loaded():
                runtimes.setdefault(maker, package)
            yield {"openmp": runtimes}


def _numpy() -> Iterator[dict[str, Any]]:
    try:
        numpy = importlib.import_module("numpy")
    except Exception as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        yield {"numpy_error": f"{type(error).__name__}: {lines[-1] if lines else ''}"}
        return
    try:
        bound: blas.Binding | None = blas.binding()
    except (OSError, AttributeError, ImportError):
        bound = None
    if bound:
        # Before the first product, which a kernel that this CPU lacks would not survive.
        yield {"blas": dict(blas.describe(bound, False), role="driver")}
    matrix = numpy.ones((_SIZE, _SIZE))
    times: list[float] = []
    end = time.perf_counter() + _TIMING
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        matrix.dot(matrix)
        times.append(time.perf_counter() - start)
    yield {"gflops": 2 * _SIZE**3 / min(times) / 1e9}
    if bound:
        yield {"blas": dict(blas.describe(bound, True), role="driver")}


def _openmp_loaded() -> list[str]:
    """By maker. The map holds real paths, so conda's link from one runtime's name to another counts once."""
    names = re.findall(r"/(libgomp|libomp|libiomp)5?[-.][^/\n]*$", read("/proc/self/maps"), re.MULTILINE)
    return sorted({OPENMP[name] for name in names})


def pure_python(installed: dict[str, Any]) -> Iterator[dict[str, Any]]:
    tests: dict[str, tuple[str, Any]] = {
        "protobuf": ("google.protobuf.internal.api_implementation", lambda module: module.Type() == "python"),
        "msgpack": ("msgpack", lambda module: module.Packer.__module__.endswith("fallback")),
        "pyyaml": ("yaml", lambda module: not module.__with_libyaml__),
    }
    found = []
    for package, (module, is_pure) in tests.items():
        # A package that does not import is broken, which is not this question.
        with suppress(Exception):
            if package in installed and is_pure(importlib.import_module(module)):
                found.append(package)
    yield {"pure_python": found}
