"""A run: what one command set out to do, what it launched and what it concluded."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from envlag.model.advice import Advice, Wishes
from envlag.model.difference import Difference
from envlag.model.explanation import Explanation
from envlag.model.finding import Finding
from envlag.model.frozen import Frozen
from envlag.model.host import Host, RuntimeName
from envlag.model.lock import Lock
from envlag.model.matrix import Matrix
from envlag.model.survey import Profile
from envlag.model.thread import Inference, Judgement, Thread
from envlag.model.trial import Method, Trial
from envlag.model.verdict import Comparison

Metric = Literal["time", "memory"]
Task = Literal["run", "compare", "why", "repro", "advise", "nightly"]


class Plan(Frozen):
    """Everything that resuming needs."""

    format: Literal[1] = 1
    task: Task
    envlag: str
    """The version that made the run."""
    started: datetime
    runtime: RuntimeName
    matrix: Matrix
    metric: Metric = "time"
    margin: float = 0.1
    budget: float
    """Seconds of measuring."""
    seed: int
    sources: dict[str, str] = {}
    """Scenario name -> digest of its code."""
    min_gap: float = 1.25
    """For `why`: the gap that `no_gap` rules out."""
    newest: bool = False
    """For `why`: also try the newest release of a package that is a cause."""
    source: Path | None = None
    """For `why`: a clone in which to look for the commit, where a package's release is a cause."""
    method: Method | None = None
    """None leaves the choice to envlag."""
    same_work: bool = False
    """The user vouches that the sides do the same work."""
    thread: Thread | None = None
    """For `repro`: the claims and their ranges, as they stood before the first launch."""
    wishes: Wishes = Wishes()
    """For `advise`."""


class Problem(Frozen):
    """A cell, or a scenario in a cell, that was skipped or failed."""

    name: str
    reason: str
    """Its first line stands alone. The end of a log may follow."""
    cell: str | None = None
    scenario: str | None = None


class Result(Frozen):
    format: Literal[1] = 1
    complete: bool = True
    """False where the run was interrupted."""
    seconds: float = 0.0
    """Wall time, builds included."""
    comparisons: tuple[Comparison, ...] = ()
    """In the plan's metric."""
    also_compared: tuple[Comparison, ...] = ()
    """The other metrics, from the same rounds."""
    differences: dict[str, tuple[Difference, ...]] = {}
    """Candidate -> everything in which it differs from the baseline."""
    also_changed: dict[str, tuple[Difference, ...]] = {}
    """Candidate -> those of its differences that no axis asked for."""
    skipped: tuple[Problem, ...] = ()
    failed: tuple[Problem, ...] = ()
    unequal: tuple[Problem, ...] = ()
    """Sides that were not compared, since one did less work. `cell` is the candidate."""
    out_of_budget: bool = False
    """More budget could change the answer."""
    notices: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    explanation: Explanation | None = None
    """Of `why`, whose first cell is the fast side and whose second is the slow one."""
    claims: tuple[Judgement, ...] = ()
    """Of `repro`, with its controls and remedies."""
    supported: tuple[Inference, ...] = ()
    """The sentences of the thread's explanation that `claims` bear out."""
    advice: Advice | None = None
    """Of `advise`, whose one cell is the starting point."""


class Run(Frozen):
    plan: Plan
    host: Host
    locks: dict[str, Lock]
    """By cell name."""
    trials: tuple[Trial, ...]
    result: Result
    profiles: dict[str, Profile] = {}
    """By cell name."""

    @property
    def sides(self) -> tuple[str, str]:
        """The names of the first cell and the last: for `why`, the fast side and the slow one."""
        return self.plan.matrix.cells[0].name, self.plan.matrix.cells[-1].name
