"""A finding: something observed that hints at a cause, and the facts that findings are drawn from."""

from envlag.model.captured import CapturedHost
from envlag.model.frozen import Frozen
from envlag.model.trial import ProcessFacts, SeenLimits

_NAMED = 4


class Finding(Frozen):
    """Never proven: only `why` shows that something matters to a scenario."""

    id: str
    summary: str
    """What was observed, with its figures."""
    fix: str
    """Lines to paste into a shell. What is not a command is a comment."""
    cells: tuple[str, ...] = ()
    """In a run, those in which it was seen. The figures are the first one's."""
    scenario: str | None = None
    """The one whose trials show it."""

    @property
    def label(self) -> str:
        more = len(self.cells) - _NAMED
        cells = "; ".join(self.cells[:_NAMED]) + (f" and {more} more" if more > 0 else "")
        where = " in ".join(filter(None, (self.scenario, cells)))
        return f"{self.id} ({where})" if where else self.id


class Facts(Frozen):
    """What is known about one environment. A probe fills in all of it, and a text only some."""

    packages: dict[str, str | None] = {}
    """Python distributions: normalised name -> version."""
    conda: dict[str, str] = {}
    """Name -> build."""
    variables: dict[str, str] = {}
    limits: SeenLimits = SeenLimits()
    host: CapturedHost = CapturedHost()
    blas: ProcessFacts | None = None
    gflops: float | None = None
    """Of a small product of float64 matrices. A busy host lowers it a lot, and nothing raises it."""
    openmp: dict[str, str] = {}
    """The maker of each OpenMP runtime -> the package that brings it."""
    pure_python: tuple[str, ...] = ()
    """Packages that run without their compiled part."""
    uncompiled: tuple[str, ...] = ()
    """Packages with no bytecode, in folders that Python cannot write to."""
    cuda: str | None = None
    """What the frameworks were built for."""
    cpu_only: tuple[str, ...] = ()
    """Frameworks that were built for no GPU."""
    numpy_crash: str | None = None
    """The signal that ended numpy's first products."""
    unchecked: tuple[str, ...] = ()
    """Sentences on what could not be looked at."""
