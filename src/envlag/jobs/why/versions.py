"""A mix with another release of one package, for finding where it turned slow."""

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from envlag.differences import slots
from envlag.differences.changes import Side
from envlag.differences.mixes import Mixes
from envlag.jobs.why.coupling import is_met
from envlag.locking import releases
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage, Lock, Package, PypiPackage

_MOST_MOVED = 30


class Versions:
    def __init__(self, mixes: Mixes, slot: str, slow_mix: Side) -> None:
        """`slow_mix` holds the slow release."""
        self._mixes, self._slot, self._mix = mixes, slot, slow_mix
        package = slow_mix.slots[slot]
        self._builds: dict[str, CondaPackage] = {}
        if isinstance(package, CondaPackage):
            builds = releases.conda_releases(package.name, slow_mix.lock, mixes.sources)
            self._builds = {build.version: build for build in builds}
            self.published = [text for text in self._builds if parse(text)]
        else:
            self.published = releases.releases(package.name, mixes.sources)

    def between(self, fast: str, slow: str) -> list[str]:
        """From the one to the other, both included. The slow one may be the older."""
        low, high = sorted([Version(fast), Version(slow)])
        inside = sorted((text for text in self.published if low < Version(text) < high), key=Version)
        return [fast, *(inside if Version(fast) < Version(slow) else reversed(inside)), slow]

    def mix(self, version: str) -> Side:
        """Other packages move only where this release cannot be installed with them. Raises Unsolvable."""
        lock, packages = self._mix.lock, dict(self._mix.slots)
        packages[self._slot] = self._builds.get(version) or self._release(self._slot, version, lock)
        moved = [self._slot]
        for slot in moved:
            package = packages[slot]
            needs = (
                releases.requirements(package, lock, self._mixes.sources)
                if isinstance(package, PypiPackage)
                else []
            )
            for requirement in needs:
                name = canonicalize_name(requirement.name)
                if is_met(requirement, self._mixes.holding(lock, packages).distributions):
                    continue
                if name in moved or len(moved) > _MOST_MOVED or (name == "numpy" and lock.blas != "pip"):
                    raise Unsolvable(f"{package.name} {package.version} needs {requirement}.")
                packages[name] = self._meeting(requirement, lock)
                moved.append(name)
        return Side(self._mix.environment, self._mixes.holding(lock, packages))

    def _release(self, name: str, version: str, lock: Lock) -> Package:
        if found := releases.release(name, version, lock, self._mixes.sources):
            return found
        raise Unsolvable(f"{name} {version} has no file for Python {lock.python_minor}.")

    def _meeting(self, requirement: Requirement, lock: Lock) -> Package:
        """One side's version if it will do, or else the release nearest to them."""
        name = canonicalize_name(requirement.name)
        sides = self._mixes.fast, self._mixes.slow
        known = [slots.version(side.slots[name]) for side in sides if name in side.slots]
        fitting = list(requirement.specifier.filter(known))
        if not fitting:
            fitting = list(requirement.specifier.filter(releases.releases(name, self._mixes.sources)))
            newest_known = max(filter(None, map(parse, known)), default=None)
            older = [text for text in fitting if not newest_known or Version(text) <= newest_known]
            fitting = older[::-1] or fitting
        for version in fitting:
            if found := releases.release(name, version, lock, self._mixes.sources):
                return found
        raise Unsolvable(f"No release meets {requirement} on Python {lock.python_minor}.")


def parse(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None
