"""A lock's packages by the names under which two locks are compared."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from packaging.utils import canonicalize_name

from envlag.locking.specs import spec_name
from envlag.model.environment import CONDA_BLAS, Environment
from envlag.model.lock import CondaPackage, Lock, Package, PypiPackage
from envlag.model.matrix import Cell

PYTHON = frozenset({"conda:python", "conda:python_abi", "conda:cpython", "conda:python-gil"})
_BLAS = re.compile(
    r"lib(c?blas|lapacke?|openblas)|(open)?blas(-devel)?|blis|(no|one)?mkl(-(devel|include|license))?"
)
_CUDA = re.compile(r"cuda-version|cudatoolkit")


@dataclass(frozen=True)
class Locked:
    """An environment with its exact packages."""

    environment: Environment
    lock: Lock
    commit: str | None = None
    """That of its code, if the code is not the working tree's."""

    @classmethod
    def of(cls, cell: Cell, lock: Lock) -> Self:
        return cls(cell.environment, lock, cell.revision.commit if cell.revision else None)

    @cached_property
    def slots(self) -> dict[str, Package]:
        return slots(self.lock)


def slot_name(package: Package) -> str:
    """A Python distribution has its PyPI name wherever it comes from, and anything else `conda:NAME`."""
    if not isinstance(package, CondaPackage):
        return package.name
    if not package.provides or package.name == "python":
        return f"conda:{package.name}"
    return (
        package.name if package.name in package.provides else min(package.provides, key=lambda n: (len(n), n))
    )


def slots(lock: Lock) -> dict[str, Package]:
    found: dict[str, Package] = {}
    for package in reversed(lock.packages):
        name = slot_name(package)
        found[f"conda:{package.name}" if name in found else name] = package
    return dict(reversed(found.items()))


def version(package: Package) -> str:
    """As PyPI spells it, where it has a spelling there."""
    if isinstance(package, CondaPackage):
        return package.provides.get(slot_name(package), package.version)
    return package.version


def blas_slots(*locks: Lock) -> frozenset[str]:
    """The BLAS packages, and the libraries that nothing else needs on any of these sides."""
    packages = [package for lock in locks for package in lock.conda]
    needed_by: dict[str, set[str]] = {}
    for package in packages:
        for spec in package.depends:
            needed_by.setdefault(spec_name(spec), set()).add(package.name)
    libraries = {package.name for package in packages} - {p.name for p in packages if p.provides}
    names = {name for name in libraries if _BLAS.fullmatch(name)}
    while more := {name for name in libraries - names if name in needed_by and needed_by[name] <= names}:
        names |= more
    return frozenset(f"conda:{name}" for name in names)


def cuda_slots(*locks: Lock) -> frozenset[str]:
    return frozenset(f"conda:{p.name}" for lock in locks for p in lock.conda if _CUDA.fullmatch(p.name))


def numpy_source(lock: Lock) -> str | None:
    """`conda`, `pip` or `none`: the BLAS decides which build of numpy there is."""
    return "conda" if lock.blas in CONDA_BLAS else lock.blas


def same_slot(one: Package | None, other: Package | None) -> bool:
    return _same_build(one, other) if one and other else one is other


def _same_build(one: Package, other: Package) -> bool:
    """A package that was found installed has no hash to go by."""
    if isinstance(one, CondaPackage) and isinstance(other, CondaPackage):
        return (one.name, one.version, one.build) == (other.name, other.version, other.build)
    if isinstance(one, PypiPackage) and isinstance(other, PypiPackage):
        if (one.content or other.content) and one.identity != other.identity:
            return (one.version, one.content) == (other.version, other.content)
        return one.identity == other.identity if one.sha256 and other.sha256 else one.version == other.version
    return False


def name_in(spec: str) -> str:
    """Of a requirement, a conda spec, or a local wheel or project."""
    if spec.startswith("/"):
        return canonicalize_name(re.split(r"-\d|\[", spec.rstrip("/").rpartition("/")[2])[0])
    return canonicalize_name(re.split(r"[^\w.-]", spec, maxsplit=1)[0])
