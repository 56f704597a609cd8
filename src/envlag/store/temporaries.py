"""Folders and images that must not outlive their command, even one that is killed outright.

Each has a note in the cache, locked for as long as its process lives. An unlocked note is a leftover.
"""

import fcntl
import json
import os
import platform
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from envlag.model.errors import BuildFailed
from envlag.store import cache, room

_NOTES, _PREFIX = "temporaries", "envlag-note-"
Kind = Literal["folder", "unfinished", "image", "unpacking"]


@dataclass(frozen=True)
class Note:
    kind: str
    name: str
    file: Path
    descriptor: int

    def close(self, *, settled: bool = True) -> None:
        """One that is not `settled` is left for the next command."""
        if settled:
            self.file.unlink(missing_ok=True)
        os.close(self.descriptor)


def note(kind: Kind, name: str) -> Note:
    """Call it before the thing is made."""
    while True:
        descriptor, file = tempfile.mkstemp(prefix=_PREFIX, dir=cache.folder(_NOTES))
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.fstat(descriptor).st_nlink:
            break
        os.close(descriptor)  # another command took it for a leftover before it was locked
    made = Note(kind, name, Path(file), descriptor)
    try:
        os.write(descriptor, json.dumps([kind, name, _address(made.file)]).encode())
    except OSError as error:
        made.close()
        if room.is_lack_of_room(error):
            raise room.full(cache.root()) from error
        raise
    return made


def abandoned() -> Iterator[Note]:
    for file in cache.entries(_NOTES, f"{_PREFIX}*"):
        try:
            descriptor = os.open(file, os.O_RDWR)
        except OSError:  # settled since, or another user's
            continue
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.fstat(descriptor).st_nlink:
                raise FileNotFoundError(file)
            kind, name, address = json.loads(file.read_bytes())
        except OSError:
            os.close(descriptor)
        except (ValueError, TypeError):
            Note("", "", file, descriptor).close()
        else:
            if address == _address(file):
                yield Note(kind, name, file, descriptor)
            else:
                os.close(descriptor)


def _address(file: Path) -> str:
    """The lock of a note in a copied cache, or of another host's, may say nothing of its process."""
    return f"{platform.node()}:{file.resolve()}"


@contextmanager
def folder(parent: Path | None = None, prefix: str = "envlag-") -> Iterator[Path]:
    """Private, and by default among the system's temporary files."""
    path = (parent or Path(tempfile.gettempdir()).resolve()) / f"{prefix}{secrets.token_urlsafe(6)}"
    with making(path):
        path.mkdir(0o700)
        yield path
        remove(path)


@contextmanager
def making(path: Path, kind: Kind = "folder") -> Iterator[None]:
    """The folder stays only if the block comes to its end."""
    pending = note(kind, str(path))
    try:
        try:
            yield
        except (BuildFailed, OSError) as error:
            if room.is_lack_of_room(error):
                raise room.full(path.parent) from error
            room.check(path.parent)
            raise
    except BaseException:
        remove(path)
        pending.close()
        raise
    pending.close()


def remove(path: Path) -> None:
    # A mark that calls the folder finished goes first, in case this is cut short too.
    for mark in path.glob(".*"):
        with suppress(OSError):
            mark.unlink()
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # a script may leave folders that are read-only
        for parent, names, _ in os.walk(path):
            for inner in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
