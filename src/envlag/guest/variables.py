"""Picks the variables that affect speed. Only what is known to be harmless to share gets through."""

from __future__ import annotations

import re
from typing import Mapping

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


def shareable(variables: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Those to record, and the names of those that may affect speed but whose values must not be shown."""
    kept, withheld = {}, []
    for name, value in sorted(variables.items()):
        if not _AFFECTS_SPEED.fullmatch(name) or _PRIVATE_OR_LOCAL.search(name):
            continue
        if _NUMBERS_OR_SWITCH.fullmatch(value) or (_HOLDS_WORDS.fullmatch(name) and _WORDS.fullmatch(value)):
            kept[name] = value
        elif not re.search(r"_(\w*DIR|HOME|PATH|ROOT|FILE)$", name):
            withheld.append(name)
    return kept, withheld + ["LD_PRELOAD"] * bool(variables.get("LD_PRELOAD"))
