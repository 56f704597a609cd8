"""What threadpoolctl, `numpy.show_config()`, `nvidia-smi` and collect_env tell, wherever it stands."""

import re
from collections.abc import Sequence

from envlag.model.captured import CapturedHost
from envlag.model.environment import Blas
from envlag.pastes.passages import Line
from envlag.pastes.paste import ThreadPool

_POOL_FIELD = re.compile(
    r"""\b(user_api|internal_api|num_threads|prefix|filepath|version|threading_layer|architecture)"""
    r"""['"]?: *(?:'([^']*)'|"([^"]*)"|([^\s,}]+))"""
)
_HOST = {
    "driver": r"(?:Driver Version|Nvidia driver version) *: *(\d[\d.]+)",
    "driver_cuda": r"Driver Version.*CUDA Version: *(\d+\.\d+)",
    "system": r"^OS: *(\S.*)",
    "cpu": r"^Model name: *(\S.*)",
    "machine": r"^Architecture: *(\w+)$",
}
_GPU = re.compile(
    r"^\| +\d+ +(\S.*?) +(?:On|Off|WDDM|TCC) +\||^(?:GPU models and configuration: )?GPU \d+: ([^(]+)"
)
_OLD_SECTIONS: dict[str, Blas] = {
    "blas_mkl_info": "mkl",
    "blis_info": "blis",
    "openblas64__info": "pip",
    "openblas_info": "openblas",
    "accelerate_info": "accelerate",
}
_BUILT_WITH: dict[str, Blas] = {
    "scipy-openblas": "pip",
    "openblas64": "pip",
    "openblas": "openblas",
    "mkl": "mkl",
    "accelerate": "accelerate",
    "blis": "blis",
    "none": "none",
}


def matches(lines: Sequence[Line], pattern: str) -> list[Line]:
    """The first group of each match."""
    search = re.compile(pattern).finditer
    return [(number, match[1]) for number, text in lines for match in search(text)]


def thread_pools(lines: Sequence[Line]) -> list[tuple[int, ThreadPool]]:
    """As a Python list, as JSON, or as scikit-learn prints them."""
    records: list[tuple[int, dict[str, str]]] = []
    last = -2
    for number, text in lines:
        for part, piece in enumerate(text.split("{")):
            for key, *values in _POOL_FIELD.findall(piece):
                if part or number > last + 1 or key in records[-1][1]:
                    records.append((number, {}))
                records[-1][1][key], last, part = "".join(values), number, 0
    pools = []
    for number, fields in records:
        if "internal_api" in fields:
            threads = fields.pop("num_threads", "")
            known = {key: value for key, value in fields.items() if value not in ("None", "null")}
            count = int(threads) if re.fullmatch("[0-9]{1,6}", threads) else None
            pools.append((number, ThreadPool(**{"internal_api": ""} | known, num_threads=count)))
    return pools


def numpy_pool(pools: Sequence[tuple[int, ThreadPool]]) -> tuple[int, ThreadPool, Blas] | None:
    """The BLAS that numpy loaded. scipy's and torch's wheels bring their own."""
    for number, pool in pools:
        if re.search(r"numpy(?:\.libs|[\\/]+\.(?:dy)?libs)", pool.filepath):
            return number, pool, "pip"
    kinds: tuple[Blas, ...] = ("openblas", "mkl", "blis")
    outside = ((number, pool) for number, pool in pools if "-packages" not in pool.filepath)
    return next(((n, pool, kind) for n, pool in outside for kind in kinds if pool.internal_api == kind), None)


def configured_blas(lines: Sequence[Line]) -> tuple[int, Blas] | None:
    """conda-forge's numpy says only `blas`, whichever it calls, and that gives None."""
    for index, (number, text) in enumerate(lines):
        heading = text.strip("\"': {")
        if heading in _OLD_SECTIONS or heading == "blas":
            below = " ".join(text for _, text in lines[index + 1 : index + 9])
            if heading in _OLD_SECTIONS and below.startswith("libraries"):
                return number, _OLD_SECTIONS[heading]
            if heading == "blas" and (name := re.search(r"""\bname["']?: *["']?([\w-]+)""", below)):
                return next(((number, b) for key, b in _BUILT_WITH.items() if name[1].startswith(key)), None)
    return None


def host(lines: Sequence[Line], pool: ThreadPool | None) -> CapturedHost:
    fields: dict[str, object] = {
        key: found[0][1] for key, pattern in _HOST.items() if (found := matches(lines, pattern))
    }
    gpus = [match for _, text in lines if (match := _GPU.search(text))]
    fields["gpus"] = [m[1] for m in gpus if m[1]] or [m[2].strip() for m in gpus]
    if cores := matches(lines, r"^CPU\(s\): *([1-9][0-9]{0,4})$"):
        fields["cores"] = int(cores[0][1])
    if pool:
        fields |= {
            "blas": f"{pool.internal_api} {pool.version}".strip(),
            "blas_kernel": pool.architecture or None,
        }
    return CapturedHost.model_validate(fields)
