"""Which files and requirements fit a Python on a platform."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property

from packaging import tags
from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from envlag.locking.platforms import system_and_machine, system_version
from envlag.model.lock import PypiPackage

SOURCE_SUFFIXES = (".tar.gz", ".zip", ".tgz", ".tar.bz2")
_LEGACY = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_NO_BLAS = ("setup-args=-Dblas=none", "setup-args=-Dlapack=none", "setup-args=-Dallow-noblas=true")


@dataclass(frozen=True)
class IndexFile:
    """A file on an index."""

    name: str
    version: str
    address: str
    sha256: str = ""
    size: int = 0
    yanked: bool = False
    requires_python: str = ""
    uploaded: date | None = None


@dataclass(frozen=True)
class Target:
    python: str
    """The full version."""
    platform: str

    @property
    def python_minor(self) -> str:
        return ".".join(self.python.split(".")[:2])

    @cached_property
    def system(self) -> tuple[int, int]:
        return system_version(self.platform)

    @property
    def uv_platform(self) -> str:
        system, machine = system_and_machine(self.platform)
        return f"{machine}-manylinux_2_{self.system[1]}" if system == "linux" else f"{machine}-apple-darwin"

    @property
    def uv_variables(self) -> dict[str, str]:
        """uv's name for a Mac leaves the version out."""
        return {"MACOSX_DEPLOYMENT_TARGET": f"{self.system[0]}.0"} if "apple" in self.uv_platform else {}

    @property
    def markers(self) -> dict[str, str]:
        system, machine = system_and_machine(self.platform)
        return {
            "implementation_name": "cpython",
            "implementation_version": self.python,
            "os_name": "posix",
            "platform_machine": "arm64" if self.platform == "osx-arm64" else machine,
            "platform_python_implementation": "CPython",
            "platform_release": "0",
            "platform_system": system.title(),
            "platform_version": "",
            "python_full_version": self.python,
            "python_version": self.python_minor,
            "sys_platform": system,
            "extra": "",
        }

    def applies(self, marker: Marker | None) -> bool:
        try:
            return marker is None or marker.evaluate(self.markers)
        except (ValueError, KeyError):
            return False

    def allows(self, requires_python: str) -> bool:
        try:
            return SpecifierSet(requires_python).contains(self.python, prereleases=True)
        except InvalidSpecifier:
            return True

    def rank(self, filename: str) -> int | None:
        """Lower is better, and any wheel beats source. None for a file that cannot be used."""
        order = _tag_order(self, self.system)
        if filename.endswith(SOURCE_SUFFIXES):
            return len(order) + (not filename.endswith(".tar.gz"))
        try:
            found = parse_wheel_filename(filename)[3]
        except InvalidWheelFilename:
            return None
        return min((order[tag] for tag in found if tag in order), default=None)

    def best(self, files: Iterable[IndexFile]) -> IndexFile | None:
        ranked = [(rank, file) for file in files if (rank := self.rank(file.name)) is not None]
        return max(ranked, key=lambda pair: (-pair[0], _build_tag(pair[1].name)))[1] if ranked else None


def _build_tag(filename: str) -> tuple[()] | tuple[int, str]:
    return parse_wheel_filename(filename)[2] if filename.endswith(".whl") else ()


@cache
def _tag_order(target: Target, version: tuple[int, int]) -> dict[tags.Tag, int]:
    system, machine = system_and_machine(target.platform)
    if system == "linux":
        families = [
            family
            for minor in range(version[1], 4, -1)
            for family in (f"manylinux_2_{minor}", _LEGACY.get(minor))
        ]
        platforms = [f"{family}_{machine}" for family in (*families, "linux") if family]
    else:
        platforms = list(tags.mac_platforms(version, target.markers["platform_machine"]))
    major, minor = (int(part) for part in target.python.split(".")[:2])
    interpreter = f"cp{major}{minor}"
    abi = f"{interpreter}m" if (major, minor) < (3, 8) else interpreter
    supported = [
        *tags.cpython_tags((major, minor), [abi], platforms),
        *tags.compatible_tags((major, minor), interpreter, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(supported))}


def without_blas(numpy: PypiPackage) -> PypiPackage:
    # Before Meson, numpy has no such settings, and does without when the builder holds no BLAS.
    uses_meson = Version(numpy.version).release >= (1, 26)
    return numpy.but(build_settings=_NO_BLAS if uses_meson else ())
