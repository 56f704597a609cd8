"""What a paste says, before anything is changed to make it run here."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from envlag.model.captured import CapturedHost
from envlag.model.environment import Blas
from envlag.model.errors import BadInput

MAX_PACKAGES = 5000
MINORS = range(7, 20)
"""Of the Pythons that a lock may take."""
Installer = Literal["pip", "conda"]


class NoPackages(BadInput):
    """No reader found a package in the text."""


@dataclass(frozen=True)
class Listed:
    """One package."""

    name: str
    """Normalised. Empty for an address that does not name its package."""
    version: str | None
    """None for a range, and where the text gives none."""
    line: int
    installer: Installer
    spec: str
    """A requirement or a conda spec, never with an address or a channel."""
    build: str = ""
    channel: str = ""
    marker: str = ""
    address: str = ""
    """The path or the address that it was installed from, where that was no index."""
    built: date | None = None
    """When conda built it, which `pip freeze` shows in place of the version."""


@dataclass(frozen=True)
class PackageSource:
    """A place to download from."""

    kind: Literal["index", "page of links", "channel"]
    address: str
    line: int


@dataclass
class Listing:
    """The output of one command, or one file."""

    form: str
    line: int
    partial: bool = False
    """Known to show only some of the packages."""
    is_lock: bool = False
    """A lock or project file names many Pythons and platforms, so its lines are no clue to either."""
    is_labelled: bool = False
    """Its names come from labels, as in `PyTorch: 2.1`, which people also type from memory."""
    doubtful: bool = False
    """It may be a few lines of code or of a log."""
    packages: list[Listed] = field(default_factory=list)
    sources: list[PackageSource] = field(default_factory=list)
    includes: list[tuple[int, str]] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    requires_python: str = ""
    platform: str = ""
    """The one that was picked, of a lock that holds a list for each."""
    remarks: list[tuple[int, str]] = field(default_factory=list)
    lines: set[int] = field(default_factory=set)
    """Those that it accounts for."""


@dataclass(frozen=True)
class ThreadPool:
    """One library in threadpoolctl's output."""

    internal_api: str
    user_api: str = ""
    prefix: str = ""
    filepath: str = ""
    version: str = ""
    architecture: str = ""
    threading_layer: str = ""
    num_threads: int | None = None


@dataclass(frozen=True)
class Paste:
    forms: tuple[str, ...]
    packages: tuple[Listed, ...]
    twins: tuple[Listed, ...]
    """Those that one of `packages` stands for under another name, as `torch` does for `pytorch`."""
    python: str | None
    requires_python: str
    blas: Blas | None
    cuda: str | None
    """What the packages were built for. The driver's is in `host`."""
    platform: str | None
    """In conda's spelling, or only `win`, `osx` or `linux`."""
    host: CapturedHost
    thread_pools: tuple[ThreadPool, ...]
    variables: dict[str, str]
    sources: tuple[PackageSource, ...]
    warnings: tuple[str, ...]

    @property
    def versions(self) -> dict[str, str | None]:
        """By normalised name. Where conda and pip both hold a package, pip's is the one imported."""
        ordered = sorted(self.packages, key=lambda each: (each.version is not None, each.installer == "pip"))
        return dict(sorted({each.name: each.version for each in ordered if each.name}.items()))
