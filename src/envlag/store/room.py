"""Tells a full disk from the failures that it causes."""

import errno
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from envlag.model.errors import DiskFull

_NEXT_TO_NOTHING = 1024**2


def is_lack_of_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def full(place: Path | str | None) -> DiskFull:
    return DiskFull(
        f"The disk of {place} is full." if place else "A disk is full.",
        "Make room, perhaps with `envlag clean`, or move ENVLAG_CACHE, ENVLAG_RESULTS or TMPDIR.",
    )


@contextmanager
def explained(place: Path | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_lack_of_room(error):
            raise full(place or error.filename) from error
        raise


def check(folder: Path) -> None:
    """For after a failure, since other programs report a full disk in their own words or not at all."""
    check_left(shutil.disk_usage(folder).free, folder)


def check_left(free: int, place: Path | str) -> None:
    if free < _NEXT_TO_NOTHING:
        raise full(place)


def check_said(complaint: str, place: Path | str) -> None:
    """For a program that frees the room again as it fails."""
    if re.search("no space left on device|disk quota exceeded", complaint, re.IGNORECASE):
        raise full(place)
