"""A verdict, and the comparison that it settles."""

from typing import Literal

from envlag.model.frozen import Frozen
from envlag.model.trial import Method

Word = Literal["slower", "faster", "same", "inconclusive"]


class Verdict(Frozen):
    word: Word
    ratio: float
    """Cost over the baseline's cost, so above 1 is always worse."""
    interval: tuple[float, float] | None
    """None after a single round."""
    confidence: float | None
    """The interval's level, such as 0.99."""
    rounds: int
    final: bool
    """No further round can change it: it is decided, or the last look has passed."""
    within: float | None = None
    """Where it is inconclusive: a margin at which it would be `same`, if a small one will do."""


class Comparison(Frozen):
    scenario: str
    metric: str
    """`time`, `memory`, `startup` or `phase:NAME`."""
    baseline: str
    candidate: str
    verdict: Verdict
    notes: tuple[str, ...] = ()
    """What must be read beside the verdict, such as a busy host."""
    method: Method = "whole"
    """That of its last round."""
    samples: int | None = None
    """The pairs of steps or launches in its rounds. None is one in each."""
    contended: bool = False
    """Other programs took cores from work that uses several, so it may not hold on a quiet host."""
    cores: int | None = None
    """Both sides were given only so many, since other programs had the rest."""
