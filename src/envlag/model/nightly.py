"""What `nightly` remembers between nights, and one cell's work as data that can travel to another host."""

from datetime import date, datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime

from envlag.model.environment import Environment
from envlag.model.explanation import Cause
from envlag.model.frozen import Frozen, digest
from envlag.model.host import RuntimeName
from envlag.model.lock import Lock
from envlag.model.matrix import Cell, Matrix
from envlag.model.night import CellNight, ScenarioNight
from envlag.model.run import Metric
from envlag.model.scenario import Scenario


class Snapshot(Frozen):
    """A cell as it was on one night: its lock, and the settings that it was launched with."""

    format: Literal[1] = 1
    day: date
    environment: Environment
    lock: Lock

    @property
    def contents(self) -> str:
        """The same for all that share an image."""
        packages = sorted(package.identity for package in self.lock.packages)
        return digest(
            self.lock.platform, self.lock.python, packages, self.environment.base, *self.environment.apt
        )

    @property
    def identity(self) -> str:
        keys = {"existing", "env", "limits", "params", "network"}
        return digest(self.contents, self.environment.model_dump(include=keys, exclude_defaults=True))


class Known(Frozen):
    """A regression that has raised its alarm."""

    scenario: str
    metric: Metric
    code: str
    accepted: str
    """The identity of the lock that it is slower than. Accepting another ends it."""
    slow: Snapshot
    """As it was at the alarm, so that later slowdowns add up against it."""
    since: date
    causes: tuple[Cause, ...] = ()
    fix: tuple[str, ...] = ()
    night: str = ""
    """The name of the folder that holds its evidence."""


class Latest(Frozen):
    """What a cell's last night left for the next one, and for `--accept`."""

    format: Literal[1] = 1
    started: AwareDatetime
    day: date
    tonight: Snapshot | None = None
    """None where it did not resolve, build or run."""
    known: tuple[Known, ...] = ()
    measured: dict[Metric, AwareDatetime] = {}
    """When the night began that each metric's part of `known` comes from."""
    replayed: Snapshot | None = None
    """Of a replay since that night. Only `--accept` with its date takes it."""

    @property
    def is_replay(self) -> bool:
        return self.day < self.started.date()


class Renamed(Frozen):
    """For `history`: a cell whose early nights were recorded under a name that only gave its place."""

    format: Literal[1] = 1
    name: str
    key: str


class Image(Frozen):
    """An image, or a folder of the local runtime, that a night launched in."""

    format: Literal[1] = 1
    name: str
    runtime: RuntimeName
    host: str
    contents: str
    built: bool
    """Nightly built it, and did not find it there."""
    used: datetime


class NightPlan(Frozen):
    """Everything that resuming a night needs."""

    format: Literal[1] = 1
    started: datetime
    matrix: Matrix
    """With only this shard's cells."""
    state: Path
    """The folder of all matrices' states."""
    as_of: date | None = None
    shard: tuple[int, int] | None = None
    runtime: RuntimeName | None = None
    metric: Metric = "time"
    margin: float = 0.1
    budget: float

    @property
    def day(self) -> date:
        return self.as_of or self.started.date()


class CellJob(Frozen):
    cell: Cell
    """With the date of a replayed night already in its environment."""
    scenarios: tuple[Scenario, ...]
    day: date
    accepted: Snapshot | None = None
    known: tuple[Known, ...] = ()
    runtime: RuntimeName | None = None
    metric: Metric = "time"
    margin: float = 0.1
    budget: float
    """Seconds of trials, those already in `folder` included."""
    folder: Path
    """Its runs are made under it. Those that are there already are continued."""


class CellOutcome(Frozen):
    format: Literal[1] = 1
    record: CellNight
    tonight: Snapshot | None = None
    """None where it did not resolve, build or run, and so cannot be accepted."""
    known: tuple[Known, ...] = ()
    images: tuple[Image, ...] = ()
    spent: float = 0.0
    """Seconds of its budget."""
    wants: Literal["cause", "verdict"] | None = None
    """What more budget could still settle."""
    interrupted: bool = False
    host_fault: bool = False
    """A full disk or a lost engine cut it short, so a resumed night goes back to it."""


def unrun(job: CellJob, status: Literal["skipped", "broken"], reason: str) -> CellOutcome:
    scenarios = tuple(ScenarioNight(scenario=s.name, status=status, reason=reason) for s in job.scenarios)
    accepted = job.accepted.identity if job.accepted else None
    record = CellNight(cell=job.cell.name, accepted=accepted, scenarios=scenarios, problem=reason)
    return CellOutcome(record=record, known=job.known)
