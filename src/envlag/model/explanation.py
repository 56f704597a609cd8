"""What `why` concluded, and how it got there."""

from typing import Literal

from pydantic import FiniteFloat

from envlag.model.difference import Difference
from envlag.model.frozen import Frozen
from envlag.model.verdict import Verdict


class Releases(Frozen):
    """Where a package turned slow, going from the fast side's version to the slow side's."""

    last_fast: str
    first_slow: str
    exact: bool
    """False where usable releases may lie between the two."""
    unusable: tuple[str, ...] = ()
    """Releases between the two that do not install or run."""
    newest: str | None = None
    """The newest release, where it was asked about."""
    newest_speed: Literal["fast", "slow", "unknown"] | None = None
    last_fast_ratio: float | None = None
    """Its cost over the fast side's release's, where it is itself slower: the speed changes in steps."""
    pinned: str | None = None
    """The release in the fix: the newest that is known to be fast."""


class Commits(Frozen):
    """Two commits, as full hashes, between which code turned slow."""

    last_fast: str
    first_slow: str
    exact: bool
    """The one is the other's parent."""
    is_undone: bool = False
    """The fast one is the child: it made the code faster."""
    is_merge: bool = False
    subject: str = ""
    """The child's."""
    unusable: tuple[str, ...] = ()
    """Those between the two that do not run."""


class HostSpeed(Frozen):
    core: float | None
    """Loops of plain Python a second."""
    cores: int
    quota: float | None
    memory: float
    """Bytes copied a second."""
    disk: float
    """Bytes written and flushed a second."""
    steal: float
    """The share of its CPU time that a hypervisor kept back."""
    cpu: str
    features: tuple[str, ...]

    @property
    def usable(self) -> float:
        return min(self.cores, self.quota or self.cores)


class Split(Frozen):
    """A gap between two hosts. The two ratios multiply to it, and are None where no stack could be moved."""

    software: Verdict | None = None
    host: Verdict | None = None
    is_both_ways: bool = False
    speeds: tuple[HostSpeed, ...] = ()
    """The fast host's, and the slow one's."""
    used: float | None = None
    """The cores that the scenario keeps busy on the slow host."""

    @property
    def is_short_of_cores(self) -> bool:
        """The slow host has fewer, and the scenario uses nearly all of them."""
        usable = [each.usable for each in self.speeds]
        return bool(usable) and usable[1] < usable[0] and (self.used or 0) >= 0.7 * usable[1]


class Cause(Frozen):
    difference: Difference
    share: FiniteFloat
    """Of the gap in cost, linear."""
    share_interval: tuple[float, float] | None = None
    coupled: tuple[Difference, ...] = ()
    """Those that can only be installed with it, so that no mix can tell them apart from it."""
    carried: tuple[Difference, ...] = ()
    """Those that it cannot be installed without, and that were not shown to matter themselves."""
    only_with: tuple[Difference, ...] = ()
    """The other causes without which it is not slow."""
    undo_with: tuple[Difference, ...] = ()
    """The other causes that hide it. Each is slow alone, so only undoing them all helps."""
    releases: Releases | None = None
    commits: Commits | None = None
    brought: tuple[Difference, ...] = ()
    """Of a commit: the other causes, which are what it changed, or the package whose source it is."""


class Opposed(Frozen):
    """A difference that was confirmed to make the slow side faster."""

    difference: Difference
    ratio: float
    """Cost without it over cost with it."""


Role = Literal["fast", "slow", "fast_with", "slow_without", "left_out", "alone", "kept", "control"]
"""`fast_with` and `slow_without` are about all the causes. `left_out` is `fast_with` less one cause, `alone`
is the fast side with one, and `kept` is `slow_without` with one. A `control` is the other half of such a
comparison where no other arm is: what the cause carries, say."""


class Check(Frozen):
    """One arm of the confirmation."""

    role: Role
    cause: Difference | None = None
    """The one that a `left_out`, `alone` or `control` arm is about."""
    cell: str
    ratio: float
    """Cost over the fast side's."""
    interval: tuple[float, float] | None = None
    rounds: int


class TriedMix(Frozen):
    cell: str
    """The name that its trials carry."""
    taken: tuple[str, ...]
    """The keys of the differences that it takes from the slow side."""
    stage: str = ""
    """Which search it belongs to, where a run has several."""
    release: str | None = None
    """`NAME VERSION`, where it tries another release of a package."""
    problem: str = ""
    """Why it could not be built. Then it has no trials."""
    seconds: float = 0.0
    """To build and check it."""


class TriedMixes(Frozen):
    """Stored as they are named, so that a resumed run knows whose trials are whose."""

    format: Literal[1] = 1
    mixes: tuple[TriedMix, ...] = ()


class Lead(Frozen):
    """Why a difference was tried early. It proves nothing."""

    difference: Difference
    reasons: tuple[str, ...]


class Explanation(Frozen):
    outcome: Literal["found", "no_gap", "inconclusive"]
    reason: str = ""
    """Whole sentences: why there was no search, or what stood in its way."""
    gap: Verdict | None = None
    """The best estimate, from every round of the two sides."""
    differences: int = 0
    causes: tuple[Cause, ...] = ()
    """Largest share first. Each was confirmed."""
    explained: float = 0.0
    explained_interval: tuple[float, float] | None = None
    remainder: Verdict | None = None
    """The slow side with the causes undone, against the fast side. None where they are one and the same."""
    opposed: tuple[Opposed, ...] = ()
    checks: tuple[Check, ...] = ()
    suspects: tuple[Difference, ...] = ()
    """Neither confirmed nor cleared, likeliest first."""
    unswappable: tuple[str, ...] = ()
    """What differs, or may, and cannot be put in a mix."""
    host_differences: tuple[str, ...] | None = None
    """Where two captures show no gap here: how their own hosts differ."""
    commands: tuple[str, ...] = ()
    """To paste on the slow side."""
    fix: str | None = None
    """The name, in the run's folder, of the slow environment with only the causes undone."""
    leads: tuple[Lead, ...] = ()
    mixes: tuple[TriedMix, ...] = ()
    """In the order first tried. The two sides are not among them."""
    split: Split | None = None
    between: tuple[str, str] | None = None
    """The two that `checks` speak of, where they are not the run's sides."""

    def scaled(self, share: float, gap: Verdict) -> "Explanation":
        """Of a search within a larger `gap`, of which it had this share."""
        causes = [each.but(share=each.share * share, share_interval=None) for each in self.causes]
        whole = {"explained": self.explained * share, "explained_interval": None, "remainder": None}
        return self.but(gap=gap, **({"causes": causes, **whole} if share < 1 else {}))
