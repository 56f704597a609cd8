"""Which differences cannot be taken without which, from what the packages themselves declare."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from envlag.differences import slots
from envlag.differences.mixes import Mixes
from envlag.differences.slots import Locked
from envlag.locking.specs import satisfies, spec_name
from envlag.locking.wheels import Target
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage
from envlag.model.survey import Survey

Edge = tuple[str, str]
"""Taking the first difference from the slow side means taking the second too."""


@dataclass(frozen=True)
class Groups:
    """Differences that need one another are one group, under the key of its likeliest member."""

    members: dict[str, tuple[str, ...]]
    """Likeliest first, both the groups and within each."""
    requires: dict[str, frozenset[str]]

    def expand(self, groups: frozenset[str]) -> frozenset[str]:
        return frozenset(key for group in groups for key in self.members[group])


def group(ranked: Sequence[str], edges: Sequence[Edge]) -> Groups:
    direct: dict[str, set[str]] = {key: set() for key in ranked}
    for key, needed in edges:
        direct[key].add(needed)
    reach = {}
    for key in ranked:
        found, waiting = {key}, [key]
        while waiting:
            new = direct[waiting.pop()] - found
            found |= new
            waiting += new
        reach[key] = found
    members = {key: tuple(k for k in ranked if k in reach[key] and key in reach[k]) for key in ranked}
    leads = [key for key in ranked if members[key][0] == key]
    requires = {lead: frozenset(members[key][0] for key in reach[lead]) - {lead} for lead in leads}
    return Groups({lead: members[lead] for lead in leads}, requires)


def edges(mixes: Mixes, surveys: tuple[Survey, Survey]) -> list[Edge]:
    """`surveys` are the fast and the slow side's."""
    found = []
    for side, other, survey in ((mixes.fast, mixes.slow, surveys[0]), (mixes.slow, mixes.fast, surveys[1])):
        for slot in side.slots:
            if (key := mixes.owner(slot)) is None:
                continue
            needs = {*_unmet(mixes, slot, side, other, survey), *_unfit(mixes, slot, side, other)}
            # What a fast package needs may change only once the package itself has.
            found += [
                (key, need) if side is mixes.slow else (need, key) for need in needs if need and need != key
            ]
    return sorted(set(found))


def _unmet(mixes: Mixes, slot: str, side: Locked, other: Locked, survey: Survey) -> Iterator[str | None]:
    """The differences that break this package if they come from the other side."""
    package = side.slots[slot]
    if isinstance(package, CondaPackage):
        broken = set(_unmet_conda(package, side, other))
        if mixes.numpy_follows_blas and slot == "numpy":
            broken = {need for need in broken if mixes.owner(need) != "blas"}
        if side.lock.python_minor != other.lock.python_minor:
            broken -= slots.PYTHON  # another build of the same version serves that Python
        yield from map(mixes.owner, broken)
    elif distribution := survey.distributions.get(slot):
        for requirement in _applying(distribution.requires, _extras(side).get(slot, ()), side):
            name = canonicalize_name(requirement.name)
            # The user's own pins record a choice, not a need. Heeding them would hide whose change it was.
            if (package.goes_first or package.content) and any(
                each.operator == "==" for each in requirement.specifier
            ):
                requirement = Requirement(name)
            if is_met(requirement, side.lock.distributions) and not is_met(
                requirement, other.lock.distributions
            ):
                yield mixes.owner(name)


def _unmet_conda(package: CondaPackage, side: Locked, other: Locked) -> Iterator[str]:
    ours = {held.name: slot for slot, held in side.slots.items() if isinstance(held, CondaPackage)}
    theirs = {held.name: (slot, held) for slot, held in other.slots.items() if isinstance(held, CondaPackage)}
    for spec in package.depends + package.constrains:
        name = spec_name(spec)
        if name in theirs:
            if not satisfies(spec, theirs[name][1]):
                yield theirs[name][0]
        elif spec in package.depends and name in ours and ours[name] not in other.slots:
            yield ours[name]


def _unfit(mixes: Mixes, slot: str, side: Locked, other: Locked) -> Iterator[str]:
    """The same, where this version has no build for the other side's Python or BLAS."""
    for key, python, blas in (("python", other, side), ("blas", side, other)):
        try:
            if key in mixes.changes and mixes.owner(slot) != key:
                mixes.fit(slot, side, python, blas)
        except Unsolvable:
            yield key


def is_met(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(canonicalize_name(requirement.name))
    try:
        return version is not None and requirement.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return True


def _applying(texts: Sequence[str], extras: Sequence[str], side: Locked) -> Iterator[Requirement]:
    markers = Target(side.lock.python, side.lock.platform).markers
    for text in texts:
        with suppress(ValueError):  # old releases have requirements that nothing parses any more
            requirement = Requirement(text)
            marker = requirement.marker
            if not marker or any(marker.evaluate(markers | {"extra": extra}) for extra in ("", *extras)):
                yield requirement


def _extras(side: Locked) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in side.environment.pip:
        with suppress(InvalidRequirement):
            requirement = Requirement(text)
            found.setdefault(canonicalize_name(requirement.name), []).extend(requirement.extras)
    return found
