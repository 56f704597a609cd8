"""Existing images and interpreters cannot be changed, so their mixes are made from rebuilt copies."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from envlag.differences.kinds import changes
from envlag.differences.mixes import Mixes
from envlag.differences.slots import Locked
from envlag.jobs.why.originals import Original, portable
from envlag.locking import releases
from envlag.locking.downloads import stored_at
from envlag.model.difference import Difference
from envlag.model.lock import PypiPackage
from envlag.model.progress import Progress
from envlag.model.stack import Stack
from envlag.model.survey import Profile, Survey
from envlag.runtimes import surveys
from envlag.runtimes.trials import Ready

_SHOWN = 6


@dataclass(frozen=True)
class Swaps:
    """What can be swapped between the two sides, and what cannot."""

    mixes: Mixes
    originals: Mapping[str, Difference]
    """By key, as the user's two sides have them."""
    unswappable: tuple[str, ...] = ()
    rebuilt: bool = False
    edges: Sequence[tuple[str, str]] = ()
    launchable: Callable[[Locked, Collection[str]], Ready] | None = None
    """Of a mix and the keys that it takes, where mixes are made of pieces of the two `stacks`."""
    stacks: Sequence[Stack] = ()

    def shown(self, keys: Iterable[str]) -> tuple[Difference, ...]:
        """As the originals differ. A copy's nearest Python is not theirs, nor are its libraries."""
        own = (self.mixes.changes[key] for key in keys)
        return tuple(
            filter(None, (change.kind.in_originals(change.difference, self.originals) for change in own))
        )


def swaps(fast: Original, slow: Original, platform: str, progress: Progress) -> Swaps:
    """`platform` is the one that copies are built for."""
    found = changes(fast.locked, slow.locked)
    originals = {change.difference.key: _with_versions(change.difference, fast, slow) for change in found}
    existing = fast.locked.environment.existing
    if existing == slow.locked.environment.existing:
        # One image can show other packages under other variables, but only the variables can be swapped.
        return Swaps(
            Mixes(fast.locked, slow.locked, [c for c in found if not (c.slots and existing)]), originals
        )
    libraries = system_libraries((fast.name, slow.name), (fast.evidence.profile, slow.evidence.profile))
    if not any(change.slots for change in found) and fast.variables == slow.variables:
        known = {p.name for p in fast.locked.lock.pypi if p.content}
        local = (line for side in (fast, slow) for line in direct_installs(side.name, side.survey, known))
        return Swaps(Mixes(fast.locked, slow.locked, found), originals, (*local, *libraries))
    with progress.step("Looking up the installed packages"):
        (one, lacks), (other, lacks_too) = (
            replica(s.name, _for(platform, s.locked), s.survey, s.ready.place.variables, _wheels(s))
            for s in (fast, slow)
        )
    return Swaps(
        Mixes(one, other, changes(one, other)), originals, (*lacks, *lacks_too, *libraries), rebuilt=True
    )


def _with_versions(difference: Difference, fast: Original, slow: Original) -> Difference:
    """What `apt` lists is not locked, so only the images know its versions."""
    if difference.kind != "system":
        return difference
    before, after = (
        value and side.stack.installed.get(difference.name, value)
        for value, side in ((difference.before, fast), (difference.after, slow))
    )
    return difference.but(before=before, after=after)


def _wheels(side: Original) -> list[PypiPackage]:
    """Of its editable and local packages, where they can be packed."""
    local = (p for p in side.locked.lock.pypi if p.origin == "installed" and p.content)
    packed = (surveys.wheel_of(side.ready, p, side.survey.distributions[p.name]) for p in local)
    return list(filter(None, packed))


def _for(platform: str, side: Locked) -> Locked:
    """On another platform the same releases come from the index, since conda's builds are not the same."""
    if side.lock.platform == platform:
        return side
    found = [
        PypiPackage(name=n, version=v, origin="installed") for n, v in sorted(side.lock.distributions.items())
    ]
    return replace(side, lock=side.lock.but(platform=platform, conda=(), pypi=found))


def replica(
    name: str,
    side: Locked,
    survey: Survey,
    image_variables: Mapping[str, str],
    wheels: Sequence[PypiPackage] = (),
) -> tuple[Locked, tuple[str, ...]]:
    """The copy, and what it lacks. Raises Unsolvable where not even its Python can be had."""
    environment = side.environment
    if not environment.existing:
        return side, ()
    direct = [p for p in side.lock.pypi if survey.distributions[p.name].direct]
    from_index = side.lock.but(pypi=tuple(p for p in side.lock.pypi if p not in direct))
    lock = releases.pin_installed(from_index, environment)
    lock = lock.but(pypi=(*lock.pypi, *wheels))
    lost = [package for package in lock.packages if not package.sha256]
    left_out = [*direct_installs(name, survey, [wheel.name for wheel in wheels])]
    left_out += [f"{p.name} {p.version} in {name}: that build is not published" for p in lost]
    left_out += [f"the copy of {name}: {note}" for note in lock.notes]
    conda, pypi = (tuple(p for p in packages if p.sha256) for packages in (lock.conda, lock.pypi))
    blas = lock.blas
    if any(package.name == "numpy" for package in pypi) and blas != "pip":
        calls = survey.numpy and (survey.numpy.library or survey.numpy.blas)
        left_out.append(f"the BLAS of numpy in {name}: it calls {calls}, which no package list gives")
        blas = "pip"
    if preloaded := image_variables.get("LD_PRELOAD"):
        left_out.append(f"LD_PRELOAD in {name}: {preloaded}")
    lock = lock.but(conda=conda, pypi=pypi)
    lock = lock.but(blas=blas if "numpy" in lock.distributions else None)
    variables = portable(image_variables) | environment.env
    copy = environment.but(
        existing=None, apt=(), env=variables, pip=[str(stored_at(p.sha256, p.filename)) for p in wheels]
    )
    return Locked(copy, lock), tuple(left_out)


def direct_installs(name: str, survey: Survey, but: Collection[str]) -> tuple[str, ...]:
    return tuple(
        f"{package} {found.version} in {name}: installed from a local file or an address"
        for package, found in sorted(survey.distributions.items())
        if found.direct and not found.by_conda and package not in but
    )


def system_libraries(names: tuple[str, str], profiles: tuple[Profile, Profile]) -> tuple[str, ...]:
    """The libraries outside site-packages that only one side loads."""
    loaded = [
        {path for path in profile.libraries if path.startswith("lib") and "/" not in path}
        for profile in profiles
    ]
    found = []
    for name, own, other in zip(names, loaded, loaded[::-1], strict=True):
        if other and (only := sorted(own - other)):
            more = f" and {len(only) - _SHOWN} more" if len(only) > _SHOWN else ""
            found.append(f"system libraries that only {name} loads: {', '.join(only[:_SHOWN])}{more}")
    return tuple(found)
