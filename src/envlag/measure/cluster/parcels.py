"""The files that travel with a job, and how their paths change on the way."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from envlag.locking import direct
from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.quantities import format_size
from envlag.model.scenario import Scenario
from envlag.store import cache
from envlag.store.runs import results_folder

MOST_BYTES, MOST_FILES = 100 * 1024**2, 10_000
_MACHINERY = (".git", ".hg", ".tox", "node_modules", "__pycache__")
_MARKS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int


Entry = File | str | None
"""A file, a link's target, or a folder."""
Parcel = Mapping[str, Entry]
"""By path."""


class Packer:
    """Reads each file once, so that every job of a run gets the same code."""

    def __init__(self) -> None:
        self._read: dict[tuple[Path, str], Parcel | None] = {}

    def scenario(self, scenario: Scenario) -> Parcel:
        fix = "Give the script a folder of its own, and its data as `mounts`."
        # A working folder that is too large stays behind, since the script may need nothing of it.
        around = self._parcel(scenario.root, "scenario") or {}
        return {**around, **self._needed(scenario.folder, "scenario", fix)}

    def packages(self, environment: Environment) -> Parcel:
        """Its local wheels, archives and projects."""
        places = (Path(found.place) for text in environment.pip if (found := _local(text)))
        parcels = [
            self._needed(place, "package", "Put it on an index that the hosts reach.") for place in places
        ]
        return {path: entry for parcel in parcels for path, entry in parcel.items()}

    def mount(self, source: str) -> Parcel | None:
        """None where it is too large, and each host needs its own."""
        return self._parcel(Path(source), "mount")

    def _needed(self, place: Path, kind: str, fix: str) -> Parcel:
        if (parcel := self._parcel(place, kind)) is None:
            most = f"{format_size(MOST_BYTES)} or {MOST_FILES:,} files"
            raise BadInput(f"{place} is too large to send to the cluster: it holds over {most}.", fix)
        return parcel

    def _parcel(self, place: Path, kind: str) -> Parcel | None:
        if (place, kind) not in self._read:
            try:
                self._read[place, kind] = _within_limits(place, _paths(place, kind))
            except OSError as error:
                raise BadInput(
                    f"Cannot read {error.filename}, to send it to the cluster: {error.strerror}."
                ) from error
        return self._read[place, kind]


def still_there(environment: Environment) -> Environment:
    """Without the local packages and mounts that have been removed since."""
    pip = tuple(
        text for text in environment.pip if not (found := _local(text)) or os.path.exists(found.place)
    )
    mounts = {source: target for source, target in environment.mounts.items() if os.path.exists(source)}
    return environment.but(pip=pip, mounts=mounts)


def _local(requirement: str) -> direct.Direct | None:
    return direct.parse(requirement) if requirement.startswith("/") else None


def _paths(place: Path, kind: str) -> Iterator[Path]:
    yield place
    if kind == "package" and place.is_dir():
        yield from (place / name for name in direct.project_files(place))
        return
    left_out = (results_folder(), cache.root())

    def is_machinery(folder: Path) -> bool:
        marked = any(os.path.exists(folder / mark) for mark in _MARKS)
        return marked or folder.name in _MACHINERY or folder in left_out

    for parent, folders, files in os.walk(place):
        if kind == "scenario":
            folders[:] = [name for name in folders if not is_machinery(Path(parent, name))]
        yield from (Path(parent, name) for name in (*folders, *files))


def _within_limits(place: Path, paths: Iterable[Path]) -> Parcel | None:
    listed, size = [], 0
    for path in paths:
        listed.append(path)
        size += path.stat().st_size if path.is_file() else 0
        if size > MOST_BYTES or len(listed) > MOST_FILES:
            return None
    return {str(path): _entry(path, place) for path in listed if _is_ordinary(path)}


def _is_ordinary(path: Path) -> bool:
    return path.is_symlink() or path.is_file() or path.is_dir()


def _entry(path: Path, place: Path) -> Entry:
    if path.is_symlink() and path != place:
        target, home = Path(os.path.realpath(path)), place.resolve()
        if target.is_relative_to(home):
            return os.path.relpath(target, path.parent.resolve())
        if not path.is_file():
            return str(target)
    return None if path.is_dir() else File(path.read_bytes(), path.stat().st_mode & 0o777)


def unpack(parcel: Parcel, root: Path) -> None:
    # Links come last, so that nothing is written through one.
    for name, entry in sorted(parcel.items(), key=lambda item: isinstance(item[1], str)):
        path = root / name.lstrip("/")
        (path if entry is None else path.parent).mkdir(parents=True, exist_ok=True)
        if isinstance(entry, File):
            path.write_bytes(entry.content)
            path.chmod(entry.mode | 0o600)
        elif entry and not os.path.lexists(path):
            path.symlink_to(entry)


@dataclass(frozen=True)
class Site:
    """A job's place on a node. A path there is the driver's behind a prefix, so that it maps back as text."""

    scratch: Path
    home: Path
    """The job's folder on the driver."""
    own_mounts: frozenset[str] = frozenset()
    """Those that were too large to send."""

    @property
    def given(self) -> Path:
        return self.scratch / "given"

    @property
    def folder(self) -> Path:
        """What the job writes here goes back to the driver."""
        return Path(f"{self.scratch}/made{self.home}")

    def scenario(self, scenario: Scenario) -> Scenario:
        above = scenario.working_folder and Path(f"{self.given}{scenario.working_folder}")
        return scenario.but(folder=Path(f"{self.given}{scenario.folder}"), working_folder=above)

    def environment(self, environment: Environment) -> Environment:
        pip = tuple(f"{self.given}{text}" if _local(text) else text for text in environment.pip)
        mounts = {
            source if source in self.own_mounts else f"{self.given}{source}": target
            for source, target in environment.mounts.items()
        }
        return environment.but(pip=pip, mounts=mounts)

    def for_driver(self, content: bytes) -> bytes:
        for prefix in (self.given, self.scratch / "made"):
            content = content.replace(os.fsencode(prefix), b"")
        return content

    def made(self) -> Parcel:
        """By path inside `folder`."""
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {
            str(file.relative_to(self.folder)): File(
                self.for_driver(file.read_bytes()), file.stat().st_mode & 0o777
            )
            for file in files
        }
