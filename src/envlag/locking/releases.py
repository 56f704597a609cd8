"""Other releases and other Pythons, from which the search for causes makes its mixes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from envlag.locking import archives, child, index_settings, indexes, metadata
from envlag.locking.platforms import conda_system
from envlag.locking.specs import exactly, is_built_for_python, needed, satisfies, spec_name
from envlag.locking.wheels import Target, without_blas
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage, Lock, PypiPackage

if TYPE_CHECKING:
    from envlag.locking.conda_solver import CondaSolver


def releases(name: str, environment: Environment) -> list[str]:
    """Ascending, final and not yanked, whatever their date."""
    files = indexes.files(canonicalize_name(name), index_settings.read(environment.indexes))
    versions = set()
    for text in {file.version for file in files if not file.yanked}:
        with suppress(InvalidVersion):
            versions.add(Version(text))
    return [str(version) for version in sorted(versions) if not version.is_prerelease]


def release(name: str, version: str, lock: Lock, environment: Environment) -> PypiPackage | None:
    """The best file for the lock's Python and platform: a wheel, or else the source.

    None for a package that the lock has from a path or an address: an index's may be a stranger's.
    """
    if any(package.name == canonicalize_name(name) and package.origin == "local" for package in lock.pypi):
        return None
    return _from_index(name, version, lock, environment)


def _from_index(name: str, version: str, lock: Lock, environment: Environment) -> PypiPackage | None:
    name, target = canonicalize_name(name), Target(lock.python, lock.platform)
    settings = index_settings.read(environment.indexes)
    files = [
        file for file in indexes.of_version(name, version, settings) if target.allows(file.requires_python)
    ]
    from_source = name == "numpy" and lock.blas == "none"
    if from_source:
        files = [file for file in files if not file.name.endswith(".whl")]
    best = target.best(file for file in files if not file.yanked) or target.best(files)
    if best is None:
        return None
    package = indexes.as_package(name, best, settings.connection)
    return without_blas(package) if from_source else package


def requirements(package: PypiPackage, lock: Lock, environment: Environment) -> list[Requirement]:
    """What it needs on the lock's Python and platform, without extras. Downloads it if need be."""
    if package.origin == "installed":
        return []
    archive = archives.fetch([package], environment, lambda done: None)[package.identity]
    target = Target(lock.python, lock.platform)
    return [wanted for wanted in metadata.read(archive).requirements if target.applies(wanted.marker)]


def conda_releases(name: str, lock: Lock, environment: Environment) -> list[CondaPackage]:
    """Ascending: of each version, the build that suits the lock best among those for its Python."""
    return child.call(_conda_releases, name, lock, environment)


def refitted(package: PypiPackage, other: Lock, environment: Environment) -> PypiPackage:
    """The file of the same version that an installer would pick for `other`'s Python. Raises Unsolvable.

    A pure wheel fits every Python, but some Pythons have a compiled one too, and would get that.
    """
    if package.origin == "local":
        fits = Target(other.python, other.platform).rank(package.filename) is not None
        found = package if fits else None
    else:
        theirs = (
            p for p in other.pypi if (p.name, p.version, p.origin) == (package.name, package.version, "index")
        )
        found = next((p for p in theirs if not p.build_settings), None)
        found = found or _from_index(package.name, package.version, other, environment)
    # Compiling what was a wheel would change more than the Python: numpy would lose its BLAS.
    if found is None or (found.is_source and not package.is_source):
        raise Unsolvable(f"{package.name} {package.version} has no wheel for Python {other.python_minor}.")
    return found


def pin_installed(lock: Lock, environment: Environment) -> Lock:
    """Gives real files to the packages of an existing environment, where the same ones can be had."""
    if not any(p.name == "python" for p in lock.conda) or not all(p.sha256 for p in lock.conda):
        lock = child.call(_pin_conda, lock, environment)

    def pin(package: PypiPackage) -> PypiPackage:
        if package.origin != "installed":
            return package
        found = release(package.name, package.version, lock, environment)
        return found.but(version=package.version) if found else package

    with ThreadPoolExecutor(4) as pool:
        return lock.but(pypi=tuple(pool.map(pin, lock.pypi)))


def _solver(lock: Lock, environment: Environment) -> "CondaSolver":
    """It knows no date, since a mix takes packages from two."""
    from envlag.locking.conda_solver import CondaSolver  # only ever in a child process

    return CondaSolver(environment.channels, lock.platform, cuda=lock.cuda)


def _conda_releases(name: str, lock: Lock, environment: Environment) -> list[CondaPackage]:
    present = {package.name: package for package in lock.conda}
    abi = f"0_cp{lock.python_minor.replace('.', '')}{'m' if lock.python_minor == '3.7' else ''}"
    system, version = conda_system(lock.platform)
    given = {
        "python": CondaPackage(name="python", version=lock.python, build="0_cpython"),
        "python_abi": CondaPackage(name="python_abi", version=lock.python_minor, build=abi),
        system: CondaPackage(name=system, version=version, build="0"),
        "__cuda": CondaPackage(name="__cuda", version=lock.cuda or "0", build="0"),
    }
    given |= {key: present[key] for key in given.keys() & present.keys()}

    def fits(package: CondaPackage) -> bool:
        if not lock.cuda and "__cuda" in map(spec_name, package.depends):
            return False
        return all(satisfies(s, given[spec_name(s)]) for s in package.depends if spec_name(s) in given)

    def suitability(package: CondaPackage) -> tuple[bool, int]:
        known = [spec for spec in (*package.depends, *package.constrains) if spec_name(spec) in present]
        unmet = sum(not satisfies(spec, present[spec_name(spec)]) for spec in known)
        unmet += sum(spec_name(spec) not in present | given for spec in package.depends)
        return name in present and package.sha256 == present[name].sha256, -unmet

    found = _solver(lock, environment).find([name])
    # Another channel's package of that name may be a stranger's.
    locked = {present[name].channel} & {p.channel for p in found} if name in present else set()
    builds = (package for package in found if fits(package) and locked <= {package.channel})
    best = [max(reversed(list(group)), key=suitability) for _, group in groupby(builds, lambda p: p.version)]
    return [package.but(provides=_provides(package, present.get(name))) for package in best]


def _provides(package: CondaPackage, locked: CondaPackage | None) -> dict[str, str]:
    """Inferred from the locked build, since looking inside would download every old release."""
    if locked is None:
        is_python = package.noarch == "python" or is_built_for_python(package)
        return {package.name: package.version} if is_python else {}
    return (
        locked.provides
        if locked.version == package.version
        else dict.fromkeys(locked.provides, package.version)
    )


def _pin_conda(lock: Lock, environment: Environment) -> Lock:
    solver = _solver(lock, environment)
    found = solver.find([exactly(package) for package in lock.conda if package.build and not package.sha256])
    files = {(package.name, package.version, package.build): package for package in solver.described(found)}
    conda = tuple(p if p.sha256 else files.get((p.name, p.version, p.build), p) for p in lock.conda)
    if any(package.name == "python" for package in conda):
        return lock.but(conda=conda)
    offered = {package.version for package in solver.find([f"python={lock.python_minor}"])}
    for version in sorted(offered, key=lambda v: (abs(_patch(v) - _patch(lock.python)), -_patch(v))):
        with suppress(Unsolvable):
            added = solver.solve([f"python =={version}"], keep=[p for p in conda if p.sha256])
            names = needed(["python"], added, without="pip") - {package.name for package in conda}
            conda += solver.described([package for package in added if package.name in names])
            note = f"Python is conda's {version}, in place of the {lock.python} that was installed."
            return lock.but(conda=conda, python=version, notes=(*lock.notes, note))
    return lock.but(conda=conda)


def _patch(version: str) -> int:
    digits = "".join(version.split(".")[2:3])
    return int(digits) if digits.isdigit() else 0
