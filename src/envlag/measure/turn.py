"""One envlag at a time builds or measures on a host, whoever runs it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from envlag.model.errors import BadInput
from envlag.model.progress import Progress
from envlag.runtimes import leftovers

# Not under TMPDIR or the cache, which differ between the very processes that must meet here.
_FILE = "/tmp/envlag-turn"


@contextmanager
def host_turn(progress: Progress) -> Iterator[None]:
    path = os.environ.get("ENVLAG_TURN") or _FILE
    try:
        descriptor = _open(path)
    except OSError as error:
        raise BadInput(
            f"Cannot open {path}, where runs take turns: {error.strerror}.",
            "Set ENVLAG_TURN to a file that every envlag on this host can read.",
        ) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with progress.step("Waiting for another envlag on this host to finish"):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        leftovers.sweep(progress)  # the one that was waited for may have been killed
        yield
    finally:
        os.close(descriptor)


def _open(path: str) -> int:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, os.O_RDONLY)  # Linux refuses a plain O_CREAT on another user's file in /tmp
    os.fchmod(descriptor, 0o644)
    return descriptor
