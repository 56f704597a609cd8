"""A matrix, with its axes expanded into cells."""

from pathlib import Path

from envlag.model.environment import Environment
from envlag.model.frozen import Frozen
from envlag.model.scenario import Scenario


class Revision(Frozen):
    """A commit of the user's repository."""

    repository: Path
    commit: str
    project: str = "."
    """The project's folder in it."""
    has_own_environment: bool = True
    """False where the user gave one for all commits. The rest say how its own is read."""
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    cpu_builds: bool = False


class Cell(Frozen):
    name: str
    """Unique in its run, and short enough to head a column."""
    environment: Environment
    axes: dict[str, str] = {}
    """Axis key -> this cell's value, as text."""
    revision: Revision | None = None
    """Where its code comes from, if not from the working tree."""


class Matrix(Frozen):
    name: str
    description: str = ""
    path: Path | None = None
    cells: tuple[Cell, ...]
    """The baseline is the first."""
    scenarios: tuple[Scenario, ...]
    budget: float | None = None
    """Seconds of measuring, where the command line gives none."""
    pairs: dict[str, tuple[str, ...]] = {}
    """Scenario name -> the only cells that it is meant for. Any other scenario is meant for all."""
    comparisons: int | None = None
    """Where this is a part of a larger matrix, how many the whole holds. The error rate allows for all."""

    def pairs_up(self, scenario: str, cell: str) -> bool:
        return scenario not in self.pairs or cell in self.pairs[scenario]
