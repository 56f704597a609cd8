"""A history: each scenario in each cell, over the nights. It is worked out from them, and never stored.

Years of nights make 100,000 points, so these are plain classes and nothing is validated twice.
"""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

from envlag.model.explanation import Cause
from envlag.model.host import Host, RuntimeName
from envlag.model.night import Status
from envlag.model.run import Metric

MarkKind = Literal["cause", "step", "host", "accepted", "code", "packages", "problem"]


class Mark(NamedTuple):
    kind: MarkKind
    texts: tuple[str, ...]


class Machine(NamedTuple):
    """What must be equal before two times may be compared."""

    host: str
    runtime: RuntimeName | None

    def __str__(self) -> str:
        return f"{self.host[:6]} ({self.runtime})"


@dataclass(slots=True)
class Visit:
    """What a cell's scenarios share on one night."""

    day: date
    when: float
    """Its start by the clock, which for a replayed night is long after `day`."""
    folder: str
    machine: Machine | None
    host: Host | None
    accepted: str | None
    marks: tuple[Mark, ...]
    slot: int = 0
    """The night's place in `History.days`."""


@dataclass(slots=True)
class Point:
    visit: Visit
    status: Status
    code: str
    ratio: float | None
    interval: tuple[float, float] | None
    accepted_cost: float | None
    cost: float | None
    unit: str
    causes: tuple[Cause, ...]
    fix: tuple[str, ...]
    since: date | None
    own_marks: tuple[Mark, ...]

    @property
    def marks(self) -> tuple[Mark, ...]:
        return self.own_marks + self.visit.marks


class Stretch(NamedTuple):
    """Nights on which one machine ran one accepted lock and one code at one speed."""

    first: Point
    last: Point
    cost: float


class Step(NamedTuple):
    at: Point
    before: float
    after: float
    host_changes: tuple[str, ...]
    """Those of about that night. They are suspects, not causes."""


@dataclass
class Trend:
    cell: str
    scenario: str
    metric: Metric
    points: list[Point] = field(default_factory=list)
    stretches: list[Stretch] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class History:
    matrix: str
    days: list[date]
    """One for each night. Shards make one night together, and a day that was run again has several."""
    first: int
    """The slot from which nights are shown."""
    trends: list[Trend]
    hosts: dict[Machine, Host]
    """Each as it was last seen."""
    unread: int = 0
    """Nights whose records are damaged."""

    @property
    def nights(self) -> int:
        return len(self.days) - self.first
