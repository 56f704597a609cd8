"""A lock's packages by the names under which two locks are compared."""

import re

from envlag.locking.specs import spec_name
from envlag.model.lock import CondaPackage, Lock, Package

PYTHON = frozenset({"conda:python", "conda:python_abi", "conda:cpython", "conda:python-gil"})
_BLAS = re.compile(
    r"lib(c?blas|lapacke?|openblas)|(open)?blas(-devel)?|blis|(no|one)?mkl(-(devel|include|license))?"
)
_CUDA = re.compile(r"cuda-version|cudatoolkit")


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
