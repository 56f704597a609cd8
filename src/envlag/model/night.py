"""A night: what one `nightly` found in each cell. It is small, since `history` reads years of them."""

from datetime import date, datetime
from typing import Literal

from envlag.model.difference import KindName
from envlag.model.explanation import Cause
from envlag.model.frozen import Frozen
from envlag.model.host import Host, RuntimeName
from envlag.model.run import Metric
from envlag.model.verdict import Verdict

Status = Literal[
    "first",  # there was no accepted lock, so tonight's was timed and accepted
    "unchanged",  # tonight's lock is the accepted one, and was only timed
    "same",
    "faster",
    "inconclusive",
    "not_repeated",  # slower once, but not on fresh trials, so no alarm
    "regression",  # slower twice, and not known before: the alarm
    "known",  # slower, as on an earlier night
    "broken",
    "skipped",
]
SLOWER: tuple[Status, ...] = ("regression", "known")
Changed = tuple[KindName, str, str | None, str | None]
"""A difference's kind, name and two sides. Years of nights hold a million, which as models take seconds."""


class ScenarioNight(Frozen):
    scenario: str
    status: Status
    code: str = ""
    """A digest of the scenario's code and settings. Costs under different digests cannot be compared."""
    verdict: Verdict | None = None
    """Tonight's lock against the accepted one. Where a `slower` was repeated, it is the repeat's."""
    accepted_cost: float | None = None
    """The accepted lock's median, measured tonight. A step in it points at the host."""
    cost: float | None = None
    """The median of tonight's lock."""
    unit: str = "s"
    """Of both costs: an outcome's `unit`, or `bytes`."""
    causes: tuple[Cause, ...] = ()
    """Confirmed tonight or, for a known regression, on an earlier night."""
    fix: tuple[str, ...] = ()
    """Commands that undo the causes, such as `pip install "scipy==1.14.1"`."""
    since: date | None = None
    """The night on which a known regression was first seen, also where a new one lies on top of it."""
    further: Verdict | None = None
    """Tonight's lock against the lock of that known regression."""
    reason: str = ""
    """Whole sentences: why it is broken or skipped, or has no cause. Its first line stands alone."""
    notes: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    """The folders of the runs behind it, in order, relative to the night's. Retention may remove them."""

    @property
    def standing(self) -> Status:
        """A `slower` that the repeat neither bore out nor refuted is still open."""
        is_open = self.status == "not_repeated" and self.verdict and self.verdict.word == "inconclusive"
        return "inconclusive" if is_open else self.status


class CellNight(Frozen):
    cell: str
    key: str = ""
    """What ties its nights together: its name, unless that hides its values. Early records have none."""
    host: Host | None = None
    """The one that measured all of it. None where none did."""
    runtime: RuntimeName | None = None
    accepted: str | None = None
    """The identity of the accepted lock that was timed. On a first night it is tonight's."""
    lock: str | None = None
    """The identity of tonight's. None where the cell did not resolve."""
    differences: tuple[Changed, ...] = ()
    """Every one from the accepted lock. Early records have only `changes`."""
    changes: tuple[str, ...] = ()
    """The same as text to show, such as `scipy 1.14.1 -> 1.15.0`. The state's records leave it out."""
    scenarios: tuple[ScenarioNight, ...] = ()
    """All of the matrix's. Where the whole cell is broken or skipped, each of them is."""
    problem: str = ""
    """Why the whole cell is broken or skipped. Its first line stands alone."""
    notes: tuple[str, ...] = ()
    launches: int = 0
    seconds: float = 0.0
    """Wall time, builds included."""


class Night(Frozen):
    format: Literal[1] = 1
    matrix: str
    started: datetime
    as_of: date | None = None
    """The past night that it replays."""
    shard: tuple[int, int] | None = None
    """I of N. Each shard is a night of its own, with only its cells."""
    metric: Metric = "time"
    complete: bool = True
    """False where it was interrupted."""
    seconds: float = 0.0
    folder: str = ""
    """The name of its folder under the results folder, which holds `report.html` and the runs."""
    cells: tuple[CellNight, ...] = ()

    @property
    def day(self) -> date:
        return self.as_of or self.started.date()

    @property
    def launches(self) -> int:
        return sum(cell.launches for cell in self.cells)

    def having(self, *statuses: Status) -> list[tuple[CellNight, ScenarioNight]]:
        pairs = ((cell, each) for cell in self.cells for each in cell.scenarios)
        return [(cell, each) for cell, each in pairs if each.status in statuses or each.standing in statuses]
