"""For a package that is a cause: the release that made it slow, and the newest that is known to be fast."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from envlag.differences import slots
from envlag.differences.mixes import Mixes
from envlag.differences.slots import Locked
from envlag.jobs.why import commits
from envlag.jobs.why.coupling import Groups, is_met
from envlag.jobs.why.search.confirm import Confirmed
from envlag.jobs.why.search.ledger import Mix
from envlag.jobs.why.search.releases import as_fast, first_slow, speed_of
from envlag.jobs.why.trials import MixTrials
from envlag.locking import releases
from envlag.measure.session import Side
from envlag.model.errors import BuildFailed, OutOfBudget, Unsolvable
from envlag.model.explanation import Cause, Releases
from envlag.model.lock import CondaPackage, Lock, Package, PypiPackage

_MOST_MOVED = 30
_COMPILING_SHARE, _LEAST_COMPILING = 0.1, 60.0
"""Of the budget, and in seconds: how long the search may spend on releases that have no wheel."""


@dataclass
class ReleaseSearch:
    trials: MixTrials
    mixes: Mixes
    groups: Groups
    side: Callable[[Mix], Side]
    fast_cost: float
    kept: Mix
    """What the fix leaves of the slow side."""
    fixed: Locked = field(init=False)
    """That mix, with the releases that have been pinned in it."""

    def __post_init__(self) -> None:
        self.fixed, self._fixed_side = self.mixes.mix(self.groups.expand(self.kept)), self.side(self.kept)
        self.commits: list[Cause] = []
        """Found in the clone that `--source` names."""
        self._pins: list[str] = []
        self._compiled: set[str] = set()
        self._passed_over: set[str] = set()
        self._patience = max(_LEAST_COMPILING, _COMPILING_SHARE * self.trials.session.budget)

    def ends(self, key: str) -> list[str]:
        """The two sides' releases, where this difference has any to search."""
        change = self.mixes.changes[key]
        slot, sides = min(change.slots, default=""), (self.mixes.fast, self.mixes.slow)
        ends = [slots.version(side.slots[slot]) for side in sides if slot in side.slots]
        return ends if change.kind.has_releases and len(set(map(parse, ends)) - {None}) == 2 else []

    def of(self, confirmed: Confirmed, key: str) -> Releases | None:
        with self.trials.session.interruptible():
            return self._boundary(confirmed, key) if self.ends(key) else None
        return None

    def _boundary(self, confirmed: Confirmed, key: str) -> Releases | None:
        change, plan = self.mixes.changes[key], self.trials.session.plan
        name, slot, ends = change.difference.name, min(change.slots), self.ends(key)
        packages = [side.slots[slot] for side in (self.mixes.fast, self.mixes.slow)]
        # The confirmation has two mixes that differ in this cause alone, and they are the two ends.
        arms = {arm.role: arm for arm in confirmed.arms if arm.key in (None, key)}
        without, holding = arms["left_out"], arms["fast_with"]
        if "alone" in arms and arms["alone"].ratio > holding.ratio / without.ratio:
            without, holding = arms["fast"], arms["alone"]
        costs = self.fast_cost * without.ratio, self.fast_cost * holding.ratio
        taken = self.groups.expand(holding.mix)
        bracket = Releases(last_fast=ends[0], first_slow=ends[1], exact=False, pinned=ends[0])

        def mix_with(version: str) -> Locked:
            if version in ends:
                return self.mixes.mix(self.groups.expand((without, holding)[ends.index(version)].mix))
            return versions.mix(version)

        def traced(found: Releases) -> Releases:
            if plan.source and not self.commits:
                self.commits += commits.in_source(self.trials, change.difference, found, mix_with)
            return found

        if any(getattr(package, "origin", "") == "local" for package in packages):
            return traced(bracket)
        self.trials.session.progress.say(f"Looking for the first slow release of {name} ...")
        try:
            versions = self._versions(slot, self.mixes.mix(taken))
        except (BuildFailed, Unsolvable):
            return traced(bracket)

        def launch(version: str) -> float | None:
            if version in ends:
                return self.trials.cost(self.side((without, holding)[ends.index(version)].mix), "release")
            return launch_from_slow_source(version)

        def launch_from_slow_source(version: str) -> float | None:
            return self.trials.cost(self._side(taken, versions, version, f"{name} {version}"), "release")

        # The releases between come from the slow side's source, which may itself be what is slow.
        two_sources = type(packages[0]) is not type(packages[1])
        if two_sources and speed_of(launch_from_slow_source, ends[0], *costs, seed=plan.seed) != "fast":
            return None
        boundary = first_slow(launch, versions.between(ends[0], ends[1]), *costs, seed=plan.seed)
        newest = versions.published[-1] if plan.newest and versions.published else None
        untried = self._passed_over | {key for key, seconds in self._compiling() if seconds >= self._patience}
        unusable = tuple(version for version in boundary.unusable if f"{name} {version}" not in untried)
        found = bracket.but(
            last_fast=boundary.last_fast,
            first_slow=boundary.first_slow,
            exact=boundary.exact and unusable == boundary.unusable,
            unusable=unusable,
            newest=newest,
            newest_speed=speed_of(launch, newest, *costs, seed=plan.seed) if newest else None,
        )
        return traced(found if two_sources else self._pinned(found, name, slot, costs[1] / costs[0]))

    def _versions(self, slot: str, mix: Locked) -> "Versions":
        with self.trials.session.progress.step(f"Listing the releases of {mix.slots[slot].name}", quiet=True):
            return Versions(self.mixes, slot, mix)

    def _side(self, taken: frozenset[str], versions: "Versions", version: str, release: str) -> Side:
        """Once compiling has had its share of the budget, a release that needs more is passed over."""

        def make() -> Locked:
            mix = versions.mix(version)
            built = {package.identity for package in (*self.mixes.fast.lock.pypi, *self.mixes.slow.lock.pypi)}
            if any(package.is_source and package.identity not in built for package in mix.lock.pypi):
                if sum(seconds for _, seconds in self._compiling()) >= self._patience:
                    self._passed_over.add(release)
                    raise Unsolvable("It has no wheel, and no time is left for building from source.")
                self._compiled.add(release)
            return mix

        return self.trials.mix(taken, make, release, self._patience)

    def _compiling(self) -> list[tuple[str | None, float]]:
        return [
            (mix.release, mix.seconds) for mix in self.trials.tried.values() if mix.release in self._compiled
        ]

    def _pinned(self, found: Releases, name: str, slot: str, gap: float) -> Releases:
        """Tries those that look fast in the fix itself, newest first, against the fast side's release."""
        plan, own = self.trials.session.plan, found.pinned or ""
        hopeful = {found.last_fast, found.newest if found.newest_speed == "fast" else None} - {own}
        taken, sides = self.groups.expand(self.kept), {own: self._fixed_side}

        def launch(version: str) -> float | None:
            return self.trials.cost(sides[version], "release")

        with suppress(OutOfBudget, BuildFailed, Unsolvable):
            versions = self._versions(slot, self.fixed)
            for version in sorted(filter(None, hopeful), key=Version, reverse=True):
                pins = [*self._pins, f"{name} {version}"]
                sides[version] = self._side(taken, versions, version, ", ".join(pins))
                is_fast, ratio = as_fast(launch, version, own, min(plan.min_gap, gap**0.25), seed=plan.seed)
                if is_fast is False and version == found.last_fast:
                    found = found.but(last_fast_ratio=ratio)
                if is_fast and Version(version) > Version(own):
                    self.fixed, self._fixed_side, self._pins = versions.mix(version), sides[version], pins
                    return found.but(pinned=version)
        return found


class Versions:
    """A mix with another release of one package."""

    def __init__(self, mixes: Mixes, slot: str, mix: Locked) -> None:
        self._mixes, self._slot, self._mix = mixes, slot, mix
        package = mix.slots[slot]
        self._builds: dict[str, CondaPackage] = {}
        if isinstance(package, CondaPackage):
            builds = releases.conda_releases(package.name, mix.lock, mixes.sources)
            self._builds = {build.version: build for build in builds}
            self.published = [text for text in self._builds if parse(text)]
        else:
            self.published = releases.releases(package.name, mixes.sources)

    def between(self, fast: str, slow: str) -> list[str]:
        """From the one to the other, both included. The slow one may be the older."""
        low, high = sorted([Version(fast), Version(slow)])
        inside = sorted((text for text in self.published if low < Version(text) < high), key=Version)
        return [fast, *(inside if Version(fast) < Version(slow) else reversed(inside)), slow]

    def mix(self, version: str) -> Locked:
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
        return Locked(self._mix.environment, self._mixes.holding(lock, packages))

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
