"""One envlag at a time builds or measures on a host, whoever runs it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from envlag.model.progress import Progress

# Not under TMPDIR or the cache, which differ between the very processes that must meet here.
_FILE = "/tmp/envlag-turn"


@contextmanager
def host_turn(progress: Progress) -> Iterator[None]:
    try:
        descriptor = os.open(_FILE, os.O_RDONLY)  # Linux refuses O_CREAT on another user's file in /tmp
    except FileNotFoundError:
        descriptor = os.open(_FILE, os.O_RDONLY | os.O_CREAT)
        os.fchmod(descriptor, 0o644)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with progress.step("Waiting for another envlag on this host to finish"):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
