"""Other releases and other Pythons, from which the search for causes makes its mixes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from envlag.locking import archives, child, index_settings, indexes, metadata
from envlag.locking.numpy_source import without_blas
from envlag.locking.specs import satisfies, spec_name
from envlag.locking.wheels import Target
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage, Lock, PypiPackage

__all__ = [
    "conda_releases",
    "pin_installed",
    "refitted",
    "release",
    "releases",
    "requirements",
    "satisfies",
    "spec_name",
]


def releases(name: str, environment: Environment) -> list[str]:
    """Ascending, final and not yanked, whatever their date."""
    files = indexes.files(canonicalize_name(name), index_settings.read(environment.indexes))
    versions = set()
    for text in {file.version for file in files if not file.yanked}:
        with suppress(InvalidVersion):
            versions.add(Version(text))
    return [str(version) for version in sorted(versions) if not version.is_prerelease]


def release(name: str, version: str, lock: Lock, environment: Environment) -> PypiPackage | None:
    """The best file for the lock's Python and platform: a wheel, or else the source."""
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
    from envlag.locking import conda_variants

    return child.call(conda_variants.releases, name, lock, environment)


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
        found = found or release(package.name, package.version, other, environment)
    # Compiling what was a wheel would change more than the Python: numpy would lose its BLAS.
    if found is None or (found.is_source and not package.is_source):
        raise Unsolvable(f"{package.name} {package.version} has no wheel for Python {other.python_minor}.")
    return found


def pin_installed(lock: Lock, environment: Environment) -> Lock:
    """Gives real files to the packages of an existing environment, where the same ones can be had."""
    if not any(p.name == "python" for p in lock.conda) or not all(p.sha256 for p in lock.conda):
        from envlag.locking import conda_variants

        lock = child.call(conda_variants.pinned, lock, environment)

    def pin(package: PypiPackage) -> PypiPackage:
        if package.origin != "installed":
            return package
        found = release(package.name, package.version, lock, environment)
        return found.model_copy(update={"version": package.version}) if found else package

    with ThreadPoolExecutor(4) as pool:
        return lock.model_copy(update={"pypi": tuple(pool.map(pin, lock.pypi))})
