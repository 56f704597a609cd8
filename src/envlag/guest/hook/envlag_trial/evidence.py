"""In a profiled launch, reports the modules that a process imports and the variables that it reads."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any

from .channel import send

_PR_SET_PTRACER = 0x59616D61
_seen: set[tuple[str, str]] = set()


def _once(kind: str, name: str) -> None:
    if (kind, name) not in _seen:
        _seen.add((kind, name))
        send(kind, name=name)


class _Imports:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        _once("module", name.partition(".")[0])


def watch() -> None:
    if sys.platform == "linux":
        # Under Yama only an ancestor may attach unless told otherwise, and the profiler is a sibling.
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(-1), 0, 0, 0)
    sys.meta_path.insert(0, _Imports())
    variables: Any = type(os.environ)
    read = variables.__getitem__

    def read_and_note(self: Any, key: Any) -> Any:
        if isinstance(key, str) and sys._getframe(1).f_code.co_name not in ("__iter__", "copy"):
            frame: Any = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in (
                "os",
                "collections.abc",
                "_collections_abc",
            ):
                frame = frame.f_back
            _once("variable", f"{key}={str(frame.f_globals.get('__name__')).partition('.')[0]}")
        return read(self, key)

    variables.__getitem__ = read_and_note
