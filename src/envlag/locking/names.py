"""Where conda and PyPI name the same thing differently."""

import re

from packaging.utils import canonicalize_name

TORCH_FAMILY = ("torch", "torchvision", "torchaudio")
FRAMEWORKS = (*TORCH_FAMILY, "tensorflow", "jaxlib")
BLAS_PACKAGES = re.compile(r"(lib)?(c?blas|lapacke?|openblas|blis)(-devel)?|(no)?mkl(-.*)?")

_DISTRIBUTIONS = {
    "brotli-python": "brotli",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "pytables": "tables",
    "python-graphviz": "graphviz",
    "python-tzdata": "tzdata",
    "python-xxhash": "xxhash",
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "ray-core": "ray",
    "tensorflow-base": "tensorflow",
    "tensorflow-gpu": "tensorflow",
}


def distribution(conda_name: str) -> str:
    """The normalised name on PyPI, supposing that it is a Python package."""
    name = canonicalize_name(conda_name)
    return _DISTRIBUTIONS.get(name, name)
