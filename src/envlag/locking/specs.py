"""Conda's specs and names, and their translation to and from pip's."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from envlag.model.lock import CondaPackage

if TYPE_CHECKING:
    from rattler import MatchSpec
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


def spec_name(spec: str) -> str:
    return re.split(r"[\s=<>!~\[;]", spec.split("[")[0].rpartition("::")[2].strip())[0].lower()


@cache
def parsed(spec: str) -> "MatchSpec":
    from rattler import MatchSpec

    return MatchSpec(spec, strict=False)


def satisfies(spec: str, package: CondaPackage) -> bool:
    from rattler import BuildString, PackageRecord

    if spec_name(spec) != package.name:
        return False
    build = BuildString(package.build or "0")
    return parsed(spec).matches(PackageRecord(package.name, package.version, build, 0, "noarch"))


def exactly(package: CondaPackage) -> str:
    return f"{package.name} =={package.version} {package.build}".strip()


def is_built_for_python(package: CondaPackage) -> bool:
    names = {package.name, *map(spec_name, package.depends)}
    return package.noarch != "python" and bool(names & {"python", "python_abi"})


def from_pip(name: str, specifiers: SpecifierSet) -> str:
    parts = (re.sub(r"^==(?=.*\*$)", "", str(part).replace("===", "==")) for part in specifiers)
    return f"{name} {','.join(sorted(parts))}".strip()


def to_pip(spec: str) -> SpecifierSet:
    """The versions that a conda spec allows. Any, where pip has no way to say it."""
    parts = (parsed(spec).version or "").split(",")
    try:
        return SpecifierSet(",".join(f"=={part}" if part[:1].isdigit() else part for part in parts))
    except InvalidSpecifier:
        return SpecifierSet()


def needed(roots: Iterable[str], packages: Sequence[CondaPackage], *, without: str) -> set[str]:
    """The names that `roots` lead to, never passing through the package `without`."""
    depends = {package.name: package.depends for package in packages}
    found, waiting = set(), list(roots)
    while waiting:
        if (name := waiting.pop()) in depends and name not in found and name != without:
            found.add(name)
            waiting += map(spec_name, depends[name])
    return found


def distribution(conda_name: str) -> str:
    """The normalised name on PyPI, supposing that it is a Python package."""
    name = canonicalize_name(conda_name)
    return _DISTRIBUTIONS.get(name, name)
