"""Which packages go in which layer, and a layer's archive."""

import io
import os
import stat
import tarfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from posixpath import dirname

_WORTH_SHARING = 5 * 1024**2
_DATE = 1_577_836_800  # any fixed one, so that the same files give the same layer


def shared_stages(own: Mapping[str, int], others: Sequence[Collection[str]]) -> list[frozenset[str]]:
    """The growing sets of packages under an image. `own` maps its packages to their sizes.

    Packages are grouped by the images that hold them. The group that saves most goes lowest, and only
    the images that hold it too can share what comes above it.
    """
    stages: list[frozenset[str]] = []
    below: frozenset[str] = frozenset()
    sharers = [frozenset(other) for other in others if set(other) != own.keys()]
    while sharers:
        rest = own.keys() - below
        groups = {frozenset(i for i, other in enumerate(sharers) if package in other) for package in rest}
        options = [
            (frozenset(rest).intersection(*(sharers[i] for i in group)), group) for group in groups if group
        ]
        worthwhile = [option for option in options if sum(own[key] for key in option[0]) >= _WORTH_SHARING]
        if not worthwhile:
            break
        packages, group = max(
            worthwhile,
            key=lambda option: (len(option[1]), sum(own[key] for key in option[0]), min(option[0])),
        )
        below |= packages
        stages.append(below)
        sharers = [sharers[i] for i in group]
    return [stage for stage in stages if stage != own.keys()]


def to_remove(gone: Iterable[str], staying: Iterable[str]) -> list[str]:
    """The fewest paths whose removal takes all of `gone` and none of `staying`.

    An empty folder left behind would still import, as a namespace package.
    """
    kept = {""}
    for path in staying:
        while path not in kept:
            kept.add(path)
            path = dirname(path)
    removed = set()
    for path in gone:
        if path not in kept:
            while dirname(path) not in kept:
                path = dirname(path)
            removed.add(path)
    return sorted(removed)


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Folder:
    mode: int


Entry = str | bytes | Link | Folder
"""A file on the host, a file's content, a symbolic link or an empty folder."""


def write_archive(path: Path, entries: Mapping[str, Entry]) -> None:
    """Everything in it is root's and readable by all, whatever the host's user and umask."""
    folders = {""}
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:

        def add(name: str, entry: Entry) -> None:
            if (parent := dirname(name)) not in folders:
                add(parent, Folder(0o755))
            if isinstance(entry, Folder):
                folders.add(name)
            _add(tar, name, entry)

        for name in sorted(entries):
            add(name, entries[name])


def _add(tar: tarfile.TarFile, name: str, entry: Entry) -> None:
    header = tarfile.TarInfo(name)
    header.mtime = _DATE
    if isinstance(entry, str):
        status = os.lstat(entry)
        if stat.S_ISREG(status.st_mode):
            header.size, header.mode = status.st_size, 0o755 if status.st_mode & 0o111 else 0o644
            with open(entry, "rb") as file:
                tar.addfile(header, file)
            return
        entry = Link(os.readlink(entry)) if stat.S_ISLNK(status.st_mode) else Folder(0o755)
    if isinstance(entry, bytes):
        header.size = len(entry)
        tar.addfile(header, io.BytesIO(entry))
    elif isinstance(entry, Link):
        header.type, header.linkname, header.mode = tarfile.SYMTYPE, entry.target, 0o777
        tar.addfile(header)
    else:
        header.type, header.mode = tarfile.DIRTYPE, entry.mode
        tar.addfile(header)
