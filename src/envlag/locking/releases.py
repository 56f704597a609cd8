"""Other releases and other Pythons, from which the search for causes makes its mixes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from envlag.locking import archives, child, index_settings, indexes, locks, metadata
from envlag.locking.downloads import stored_at
from envlag.locking.numpy_source import without_blas
from envlag.locking.preferences import Request
from envlag.locking.specs import satisfies, spec_name
from envlag.locking.wheels import Target
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from envlag.model.frozen import digest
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
    "with_python",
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


def with_python(lock: Lock, other: Lock, environment: Environment) -> Lock:
    """`lock`'s packages at the same versions, on `other`'s Python."""
    pythons = [[p.identity for p in side.conda if p.name == "python"] for side in (lock, other)]
    if lock.python == other.python and pythons[0] == pythons[1]:
        return lock

    def resolve() -> Lock:
        from envlag.locking import conda_variants

        conda = child.call(conda_variants.on_python, lock, other, environment)
        python = next(package.version for package in conda if package.name == "python")
        moved = lock.model_copy(update={"python": python, "conda": conda})
        with ThreadPoolExecutor(4) as pool:
            pypi = tuple(pool.map(lambda package: refitted(package, moved, other, environment), lock.pypi))
        return moved.model_copy(update={"pypi": pypi})

    sources = Request.of(environment.model_copy(update={"pip": ()})).sources
    key = digest(lock.model_dump(), other.model_dump(), sources)
    return locks.cached(f"{lock.platform}-python-{key}", resolve)


def refitted(package: PypiPackage, moved: Lock, other: Lock, environment: Environment) -> PypiPackage:
    """The same version for `moved`'s Python, as `other`'s file where it has one. Raises Unsolvable."""
    target = Target(moved.python, moved.platform)
    if package.filename and target.rank(package.filename) is not None:
        stored = archives.is_cached(package) and stored_at(package.sha256, package.filename)
        if not stored or target.allows(metadata.read(stored).requires_python):
            return package
    for theirs in other.pypi:
        same = (theirs.name, theirs.version) == (package.name, package.version)
        if same and theirs.filename and not theirs.build_settings:
            return theirs
    found = None if package.origin == "local" else release(package.name, package.version, moved, environment)
    # Compiling what was a wheel would change more than the Python: numpy would lose its BLAS.
    if found is None or (found.is_source and package.filename.endswith(".whl")):
        raise Unsolvable(f"{package.name} {package.version} has no wheel for Python {moved.python_minor}.")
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
