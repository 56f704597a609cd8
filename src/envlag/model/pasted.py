"""What an environment keeps of the paste that it was read from."""

from datetime import date

from envlag.model.frozen import Frozen

PROJECT_FORM = "project"
USUAL_MINOR = 11
"""Of the Python that a paste gets where nothing in it speaks for another."""


class PastedPackage(Frozen):
    name: str
    """Normalised."""
    version: str | None = None
    spec: str = ""
    """As it stands in `conda` or `pip`. Empty for one that is left out, or that another key stands for."""
    conda: bool = False
    build: str = ""
    built: date | None = None
    """The day that conda built it, where the paste shows that in place of a version."""


class Pasted(Frozen):
    """Locking may bend what a paste asks for, with a note. It never bends what a matrix lays over it."""

    trusted: bool = False
    """Whether its source packages may be built on the host."""
    forms: tuple[str, ...] = ()
    python: str | None = None
    requires_python: str = ""
    blas: str | None = None
    cuda: str | None = None
    packages: tuple[PastedPackage, ...] = ()
    warnings: tuple[str, ...] = ()
