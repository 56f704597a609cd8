"""A lock: an environment as exact packages with hashes, for one platform. It holds no addresses."""

from datetime import date
from typing import Literal

from envlag.model.environment import Blas
from envlag.model.frozen import Frozen


class CondaPackage(Frozen):
    name: str
    version: str
    build: str
    channel: str = ""
    """The channel's name. With the next three it is empty where the package was found installed."""
    subdir: str = ""
    filename: str = ""
    sha256: str = ""
    size: int = 0
    noarch: Literal["python", "generic"] | None = None
    depends: tuple[str, ...] = ()
    constrains: tuple[str, ...] = ()
    provides: dict[str, str] = {}
    """The Python distributions in it: normalised name -> version."""

    @property
    def identity(self) -> str:
        return f"conda:{self.name}={self.version}={self.build}#{self.sha256}"


class PypiPackage(Frozen):
    name: str
    """Normalised."""
    version: str
    origin: Literal["index", "local", "installed"] = "index"
    """`local`: one of the environment's paths or addresses. `installed`: found in an existing environment."""
    filename: str = ""
    """A wheel, or a source archive whose wheel is built on first use."""
    sha256: str = ""
    size: int = 0
    build_settings: tuple[str, ...] = ()
    """`KEY=VALUE` settings for the build backend of a source archive."""
    content: str = ""
    """A hash of its files, where it was found installed and came from no index."""
    goes_first: bool = False
    """It is a side's own project, so it is imported before the copy of it in the working folder."""

    @property
    def is_source(self) -> bool:
        return self.origin != "installed" and not self.filename.endswith(".whl")

    @property
    def identity(self) -> str:
        variant = "".join(self.build_settings) + "#first" * self.goes_first
        return f"pypi:{self.name}={self.version}#{self.sha256 or self.content}{variant}"


Package = CondaPackage | PypiPackage


class Lock(Frozen):
    format: Literal[1] = 1
    platform: str
    """In conda's spelling, such as `linux-64`."""
    python: str
    """The full version."""
    blas: Blas | None = None
    """What numpy should call. None without numpy, or where that is not known."""
    cuda: str | None = None
    resolved: date | None = None
    """Nothing in the lock was published after this day."""
    conda: tuple[CondaPackage, ...] = ()
    pypi: tuple[PypiPackage, ...] = ()
    notes: tuple[str, ...] = ()
    """What the user would not guess from the environment, such as a wheel in place of a conda package."""

    @property
    def packages(self) -> tuple[Package, ...]:
        return self.conda + self.pypi

    @property
    def python_minor(self) -> str:
        return ".".join(self.python.split(".")[:2])

    @property
    def distributions(self) -> dict[str, str]:
        """Every Python distribution, from either source: normalised name -> version."""
        provided = {name: version for package in self.conda for name, version in package.provides.items()}
        return provided | {package.name: package.version for package in self.pypi}
