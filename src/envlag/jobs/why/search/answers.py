"""What the search asks of its caller, and what it hands back."""

from collections.abc import Callable
from typing import Literal

from envlag.model.frozen import Frozen
from envlag.model.trial import Purpose
from envlag.model.verdict import Verdict

Mix = frozenset[str]
"""The keys taken from the slow side: none is the fast side, and all is the slow one."""

Launch = Callable[[Mix, Purpose], float | None]
"""One fresh trial's positive cost, or None where the mix does not install or run."""

LaunchRelease = Callable[[str], float | None]
"""The same for one release of a package. It is asked for the fast and the slow release too."""


class OutOfBudget(Exception):
    """Raised by a launch when the budget is spent or the user interrupts."""


class Gap(Frozen):
    status: Literal["gap", "no_gap", "reversed", "inconclusive"]
    pairs: tuple[tuple[float, float], ...]
    """(fast cost, slow cost), one per round."""
    verdict: Verdict | None
    """None where not even one round finished."""
    reason: str = ""
    """Why it is inconclusive, as a sentence."""


class Step(Frozen):
    mix: Mix
    purpose: Purpose
    cost: float | None


class Cause(Frozen):
    key: str
    carries: tuple[str, ...] = ()
    """Keys that it cannot be installed without, and that were not shown to matter themselves."""
    share: float
    """Of the gap, linear. The causes' shares add up to `explained`."""
    only_with: tuple[str, ...] = ()
    """The other causes without which it is not slow."""


Role = Literal["fast", "slow", "fast_with", "slow_without", "left_out", "alone", "control"]


class Arm(Frozen):
    """One mix of the confirmation. A mix that plays two roles is listed under each.

    `fast_with` and `slow_without` are about all the causes. `left_out` is `fast_with` less one cause,
    and `alone` is fast with one cause. A `control` is the other half of either comparison where no
    arm above is: what the cause carries, say.
    """

    role: Role
    key: str | None = None
    """The cause that a `left_out`, `alone` or `control` arm is about."""
    mix: Mix
    ratio: float
    """Cost over the fast side's."""
    rounds: int


Obstacle = Literal["budget", "spread", "unknown_mixes", "overlap", "unconfirmed"]


class Hunt(Frozen):
    outcome: Literal["found", "inconclusive"]
    causes: tuple[Cause, ...] = ()
    """Largest share first. Empty unless found."""
    explained: float = 0.0
    arms: tuple[Arm, ...] = ()
    """Empty unless found."""
    suspects: tuple[str, ...] = ()
    """Not confirmed and not cleared, likeliest first. Beside causes, they may hold the rest of the gap."""
    obstacle: Obstacle | None = None
    reason: str = ""
    """The obstacle as a sentence. Both are set only when inconclusive."""
    path: tuple[Step, ...] = ()
    """Every launch of the hunt, in order. The gap's launches are not in it."""


class Boundary(Frozen):
    last_fast: str
    first_slow: str
    unusable: tuple[str, ...] = ()
    """Releases between the two that do not install or run."""
    exact: bool
    """False where usable releases may lie between the two: the bracket is sure, but wider."""
    path: tuple[tuple[str, float | None], ...] = ()
    """Every launch, as (release, cost)."""


Speed = Literal["fast", "slow", "unknown"]
