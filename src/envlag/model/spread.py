"""A run that is spread over a cluster. Each part is a run of its own, on one host."""

from typing import Literal

from envlag.model.frozen import Frozen
from envlag.model.run import Run


class Part(Frozen):
    format: Literal[1] = 1
    scenario: str
    cell: str
    """The candidate, or the matrix's only cell."""
    host: str
    """Its name."""


class Measured(Frozen):
    part: Part
    folder: str
    """Relative to the whole run's."""
    run: Run
