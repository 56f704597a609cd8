"""The files through which a trial's processes report, apart from the script's own output."""

from __future__ import annotations

import json
import os

_PATH = os.environ.get("ENVLAG_CHANNEL")
_MARKS = os.environ.get("ENVLAG_MARKS")
MAX_BYTES = 16 * 1024**2


def send(kind: str, **fields: object) -> None:
    if not _PATH:
        return
    line = json.dumps(dict(fields, kind=kind)) + "\n"
    try:
        # One appending write, so that lines from different processes never mix.
        descriptor = os.open(_PATH, os.O_WRONLY | os.O_APPEND)
    except OSError:
        return
    try:
        if kind in ("phase", "fact") and os.fstat(descriptor).st_size + len(line) > MAX_BYTES:
            raise RuntimeError(
                f"This trial's phases and facts pass the limit of {MAX_BYTES // 1024**2} MiB."
                " Put one phase around a whole loop, and keep facts short."
            )
        os.write(descriptor, line.encode())
    finally:
        os.close(descriptor)


def mark(work: float) -> None:
    """Says that a steady phase has ended. The second pipe exists only where sides take turns."""
    if not _MARKS:
        return
    try:
        with open(_MARKS, "r+b", buffering=0) as marks:
            marks.write(b"%r\n" % work)
        with open(_MARKS + ".turn", "r+b", buffering=0) as turns:
            turns.read(1)
    except OSError:
        return
