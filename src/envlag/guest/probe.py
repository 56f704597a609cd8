"""Gathers the facts that `doctor` and `capture` work from. It changes nothing."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import signal
import sys
import sysconfig
import tempfile
import time
from typing import Any, Iterator, Mapping

from . import libraries, limits, machine, survey
from .text import read

_PATIENCE = 7.0  # seconds, which leaves `doctor` within ten
_AFFECTS_SPEED = re.compile(
    r"(OMP|KMP|GOMP|MKL|OPENBLAS|GOTO|BLIS|VECLIB|NUMEXPR|NUMBA|NPY|NUMPY|TF|XLA|JAX|TORCH|TORCHDYNAMO|PYTORCH"
    r"|ATEN|DNNL|ONEDNN|CUDA|CUDNN|CUBLAS|NCCL|RAY|RLLIB|TUNE|GRPC|MALLOC|MSGPACK|PROTOCOL_BUFFERS)_\w+"
    r"|PYTHON(OPTIMIZE|DEVMODE|MALLOC|TRACEMALLOC|ASYNCIODEBUG|UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|_GIL|_JIT)"
    r"|[A-Z]+_(NUM|MAX)_THREADS|GLIBC_TUNABLES|TOKENIZERS_PARALLELISM|NVIDIA_TF32_OVERRIDE"
)
_PRIVATE_OR_LOCAL = re.compile(
    r"(?i)KEY|TOKEN(?!IZERS)|SECRET|PASS|CREDENTIAL|AUTH|USER|HOST|ADDR|(^|_)(PIN|IP|PORT|ID|UID|NAME|NAMESPACE|VERSION)(_|$)"
)
_NUMBERS_OR_SWITCH = re.compile(r"(?i)-?\d{1,12}(\.\d{1,6})?(,\d{1,4})*|true|false|yes|no|on|off|")
# Any other variable that holds words could hold a name.
_HOLDS_WORDS = re.compile(
    r"OMP_(PROC_BIND|PLACES|WAIT_POLICY|SCHEDULE|STACKSIZE)|KMP_(AFFINITY|BLOCKTIME|HW_SUBSET|LIBRARY)"
    r"|GOMP_(CPU_AFFINITY|SPINCOUNT)|MKL_(THREADING_LAYER|INTERFACE_LAYER|ENABLE_INSTRUCTIONS|CBWR)"
    r"|OPENBLAS_CORETYPE|BLIS_ARCH_TYPE|NPY_(DIS|EN)ABLE_CPU_FEATURES|NUMBA_(THREADING_LAYER|CPU_FEATURES)"
    r"|(TF_)?XLA_FLAGS|TF_GPU_(THREAD_MODE|ALLOCATOR)|JAX_PLATFORMS|ATEN_CPU_CAPABILITY|(DNNL|ONEDNN)_MAX_CPU_ISA"
    r"|PYTORCH_(CUDA_)?ALLOC_CONF|CUDA_(MODULE_LOADING|DEVICE_ORDER)|CUBLAS_WORKSPACE_CONFIG|NCCL_(ALGO|PROTO)"
    r"|GRPC_POLL_STRATEGY|MALLOC_CONF|PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION|PYTHONMALLOC|GLIBC_TUNABLES"
)
# Flags that name a secret, a file or a folder are refused too, since a relative path has no slash.
_WORDS = re.compile(
    r"(?i)(?!.*(?:_to|_dir|_path|_file|_prefix|key|token|secret|password)[=:])"
    r"[A-Za-z0-9_ ,.:={}()\[\]-]{1,300}"
)


def main(out: str = "") -> None:
    """Writes to the file `out`, or without one runs as the script of a trial."""
    found = json.dumps(gather())
    if out:
        with open(out, "w") as file:
            file.write(found)
    else:
        __import__("envlag_trial").fact("probe", found)


def gather() -> dict[str, Any]:
    deadline = time.monotonic() + _PATIENCE
    contents = survey.contents()
    installed = contents["distributions"]
    steps = {
        "numpy": libraries.numpy_and_openmp(installed),
        "the compiled parts": libraries.pure_python(installed),
        "the GPUs": _gpus(),
    }
    running = {name: _Apart(step) for name, step in steps.items()}
    kept, withheld = shareable(os.environ)
    found: dict[str, Any] = {
        "survey": contents,
        "host": dict(machine.describe(), python_build=python_build(), preloaded=preloaded()),
        "limits": limits.seen(),
        "variables": kept,
        "withheld": withheld,
        "rocm": survey.torch_built_for("hip"),
        "all_conda_forge": survey.is_all_conda_forge(),
        "uncompiled": _uncompiled(installed),
        "stopped": {},
    }
    for name, step in running.items():
        learnt, ending = step.finish(deadline)
        found["host"].update(learnt.pop("host", {}))
        found.update(learnt)
        if ending:
            found["stopped"][name] = ending
    return found


def _gpus() -> Iterator[dict[str, Any]]:
    yield {"host": machine.gpus()}


class _Apart:
    """A step in a process of its own, since a library that is worth a finding may also crash or hang."""

    def __init__(self, step: Iterator[dict[str, Any]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._pid = os.fork() if hasattr(os, "fork") else None
        if self._pid is None:
            self._run(step)
        elif self._pid == 0:
            try:
                os.dup2(2, 1)  # what a library prints must not end up in a capture
                self._run(step)
                os._exit(0)
            finally:
                os._exit(1)

    def _run(self, step: Iterator[dict[str, Any]]) -> None:
        for learnt in step:
            self._file.write(json.dumps(learnt).encode() + b"\n")
            self._file.flush()

    def finish(self, deadline: float) -> tuple[dict[str, Any], str]:
        """What it learnt, and how it ended if that was too soon."""
        ending = _wait(self._pid, deadline) if self._pid else ""
        with self._file:
            self._file.seek(0)
            lines = self._file.read().split(b"\n")[:-1]
        return {key: value for line in lines for key, value in json.loads(line).items()}, ending


def _wait(pid: int, deadline: float) -> str:
    while True:
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended and os.WIFSIGNALED(status):
            return f"crashed with {signal.Signals(os.WTERMSIG(status)).name}"
        if ended:
            return "failed" if status else ""
        if time.monotonic() > deadline:
            os.kill(pid, signal.SIGKILL)
            return "took too long"
        time.sleep(0.01)


def python_build() -> str | None:
    flags = sysconfig.get_config_var("PY_CORE_CFLAGS") or sysconfig.get_config_var("CFLAGS") or ""
    return build_kind(hasattr(sys, "gettotalrefcount"), flags, sysconfig.get_config_var("CONFIG_ARGS"))


def build_kind(counts_references: bool, flags: str, configured: str | None = None) -> str | None:
    if counts_references:
        return "debug"
    last = re.findall(r"(?:^|\s)-O(\w*)", flags)[-1:]  # the compiler obeys the last
    if last in (["0"], ["g"]):
        return "unoptimised"
    signs = r"--enable-optimizations(?!=no)|-fprofile-(instr-)?use"
    # Debian, Apple and conda's older releases train their builds by recipes that leave no trace here.
    signs += r"|--prefix=/usr/?'|--enable-framework|-Wl,--sysroot=/'"
    return None if configured is None or re.search(signs, f"{configured} {flags}") else "no-pgo"


def _uncompiled(installed: dict[str, Any]) -> list[str]:
    """The distributions that have no bytecode, where Python cannot write it either."""
    if getattr(sys, "pycache_prefix", None):
        return []
    found = []
    for name, distribution in installed.items():
        modules = (
            os.path.join(entry, top, "__init__.py") for top in distribution["tops"] for entry in sys.path
        )
        module = next(filter(os.path.isfile, modules), None)
        if module and _is_read_only(module) and not os.path.exists(importlib.util.cache_from_source(module)):
            found.append(name)
    return sorted(found)


def _is_read_only(module: str) -> bool:
    folder = os.path.dirname(module)
    # root may write anywhere, and the others who use the install may not.
    return not os.access(folder, os.W_OK) or not os.stat(folder).st_mode & 0o222


def shareable(variables: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Those that affect speed and are known to be harmless to share, and the names of those withheld."""
    kept, withheld = {}, []
    for name, value in sorted(variables.items()):
        if not _AFFECTS_SPEED.fullmatch(name) or _PRIVATE_OR_LOCAL.search(name):
            continue
        if _NUMBERS_OR_SWITCH.fullmatch(value) or (_HOLDS_WORDS.fullmatch(name) and _WORDS.fullmatch(value)):
            kept[name] = value
        elif not re.search(r"_(\w*DIR|HOME|PATH|ROOT|FILE)$", name):
            withheld.append(name)
    return kept, withheld


def preloaded() -> list[str]:
    """The libraries' file names, since their folders may name a user."""
    listed = os.environ.get("LD_PRELOAD", "") + " " + re.sub("#.*", "", read("/etc/ld.so.preload"))
    return [os.path.basename(path) for path in re.findall(r"[^\s:]+", listed)]
