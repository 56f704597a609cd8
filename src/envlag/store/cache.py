"""The one cache that all runs share. Everything in it can be made again."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from envlag.model.errors import BadInput
from envlag.store import room

FINISHED = ".finished"
"""In an environment's folder, once it is whole."""
_MARK = ".made-by-envlag"


def root() -> Path:
    return Path(os.environ.get("ENVLAG_CACHE") or user_cache_path("envlag")).expanduser().absolute()


def folder(name: str) -> Path:
    path = root() / name
    try:
        path.mkdir(parents=True)
        (root() / f"{_MARK}-{Path(name).parts[0]}").touch()
    except FileExistsError:
        pass
    except OSError as error:
        if room.is_lack_of_room(error):
            raise room.full(root()) from error
        raise BadInput(
            f"Cannot write the cache at {root()}: {error.strerror}.", "Set ENVLAG_CACHE to a folder of yours."
        ) from error
    return path


def entries(name: str, pattern: str) -> list[Path]:
    """None in a cache that cannot be read, which `folder` explains once it is needed."""
    try:
        return list((root() / name).glob(pattern))
    except OSError:
        return []


def own_folders() -> list[Path]:
    """Those that envlag made. ENVLAG_CACHE may name a folder that holds other things too."""
    names = (mark.name.removeprefix(f"{_MARK}-") for mark in entries("", f"{_MARK}-*"))
    return sorted(root() / name for name in names if name and (root() / name).is_dir())


@contextmanager
def exclusive(name: str, *, wait: bool = True) -> Iterator[None]:
    """Keeps other processes out of one part of the cache. Without `wait`, it may raise TimeoutError."""
    with FileLock(folder("turns") / f"{name}.lock", timeout=-1 if wait else 0):
        yield
