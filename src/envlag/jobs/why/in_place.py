"""Mixes that are launched on either side as it is, with pieces of the other's stack in front of its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from envlag.differences import stacks
from envlag.differences.kinds import changes
from envlag.differences.mixes import Mixes
from envlag.differences.packages import OnePackage
from envlag.differences.settings import Base, Setting, System
from envlag.differences.slots import Locked
from envlag.jobs.why import coupling
from envlag.jobs.why.originals import Original
from envlag.jobs.why.replicas import Swaps
from envlag.model.errors import BuildFailed
from envlag.runtimes.runtime import GUEST_PARENT
from envlag.runtimes.trials import Ready
from envlag.store import cache


def swaps(fast: Original, slow: Original) -> Swaps | None:
    """None where that offers nothing. `base` stands for whatever the pieces leave."""
    sides = fast, slow
    settings = [
        change
        for change in changes(fast.locked, slow.locked)
        if isinstance(change.kind, Setting) and not isinstance(change.kind, System)
    ]
    is_moved = any(side.host for side in sides)
    if is_moved and not any(isinstance(change.kind, Base) for change in settings):
        settings.append(Base().change("base", fast.name, slow.name))
    if not any(isinstance(change.kind, Base) for change in settings):
        return None
    if not is_moved and (fast.is_far or slow.is_far or {side.survey.system for side in sides} != {"Linux"}):
        return None
    try:
        seen = [stacks.Seen(side.stack, side.survey, side.locked.environment) for side in sides]
    except BuildFailed:
        return None
    empty = cache.folder("empty")
    are_contained = all(side.ready.runtime.paths(empty, empty).guest == GUEST_PARENT for side in sides)
    found = {
        each.change.difference.key: each
        for each in stacks.swaps(seen[0], seen[1], can_mount=are_contained and not is_moved)
    }
    if not found and not is_moved:
        return None

    def launchable(mix: Locked, taken: Collection[str]) -> Ready:
        at = int("base" in taken)
        foreign = [swap.pieces for key, swap in found.items() if (key in taken) != at]
        swapped = [(sides[1 - at].copy_of(pieces[1 - at]), pieces[at]) for pieces in foreign]
        return sides[at].launchable(mix.environment, swapped)

    listed = [*(swap.change for swap in found.values()), *settings]
    return Swaps(
        Mixes(fast.locked, slow.locked, listed),
        {change.difference.key: change.difference for change in listed},
        launchable=launchable,
        edges=[edge for edge in _edges(fast, slow) if found.keys() >= set(edge)],
        stacks=(fast.stack, slow.stack),
    )


def _edges(fast: Original, slow: Original) -> Sequence[coupling.Edge]:
    """What the packages declare."""
    one, other = (
        replace(each.locked, lock=each.locked.lock.but(blas=None, python=fast.locked.lock.python))
        for each in (fast, slow)
    )
    packages = [change for change in changes(one, other) if isinstance(change.kind, OnePackage)]
    return coupling.edges(Mixes(one, other, packages), (fast.survey, slow.survey))
