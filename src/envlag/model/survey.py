"""What was observed in an environment: its contents at rest, and a scenario's use of them."""

from typing import Literal

from envlag.model.frozen import Frozen
from envlag.model.trial import ProcessFacts


class Distribution(Frozen):
    version: str
    requires: tuple[str, ...] = ()
    tops: tuple[str, ...] = ()
    """Its files and folders at the top of site-packages."""
    direct: bool = False
    """Installed from a path or an address, so an index's file of the same version may differ."""
    by_conda: bool = False
    content: str = ""
    """Of a direct one: a hash of its files, if they were found."""
    editable: str = ""
    """The folder that it is imported from."""
    folder: str = ""
    """The one with its metadata, where it has `content`."""


class InstalledConda(Frozen):
    name: str
    version: str
    build: str
    depends: tuple[str, ...] = ()
    provides: tuple[str, ...] = ()


class Survey(Frozen):
    python: str
    system: str
    machine: str
    distributions: dict[str, Distribution]
    conda: tuple[InstalledConda, ...] = ()
    cuda: str | None = None
    """What torch was built for."""
    tensorflow_cuda: str | None = None
    """What TensorFlow was built for, or `cpu`. None where it does not say."""
    numpy_error: str | None = None
    numpy: ProcessFacts | None = None


class Profile(Frozen):
    """From one profiled launch, over all of its processes."""

    format: Literal[1] = 1
    modules: tuple[str, ...] = ()
    """Top-level names that were imported."""
    variables: dict[str, tuple[str, ...]] = {}
    """Names that Python code looked up -> the top-level modules that did."""
    libraries: tuple[str, ...] = ()
    mapped: tuple[str, ...] = ()
    """The full paths of those, and of the programs."""
    stacks: dict[str, float] = {}
    """Frames from the outermost, joined by `;` -> seconds."""
    extent: float = 1.0
    """The share of the launch, from its start, that the stacks cover."""
    missing: str = ""
    """Why there are no stacks."""
