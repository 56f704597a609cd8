"""Reads the script's output: keeps a log of bounded size, and watches for its numbers, marks and end."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Any, BinaryIO, Callable

_HEAD = _TAIL = 512 * 1024
_LONGEST_LINE = 64 * 1024
_ALL_KEPT = 1024**2
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_RAY_PREFIX = re.compile(r"^\([^()]*pid=\d+[^()]*\) ")
_FRAME = re.compile(r' +File ".*", line \d')
_WARNING = re.compile(r":\d+: \w*Warning: ")


class _Kept:
    """Lines for the host to read. Of a flood, a fair sample, in which each says how many it stands for."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, 0

    def add(self, line: str) -> None:
        weight = 2 ** (self._size // _ALL_KEPT)
        if weight > 1:
            from random import random  # here, since it is slow to load

            if random() * weight >= 1:
                return
        with suppress(OSError):
            self._size += self._file.write(f"{weight} {line}\n".encode())


class Output:
    def __init__(
        self, log: BinaryIO, numbers: BinaryIO, request: dict[str, Any], mark: Callable[[bool], None]
    ) -> None:
        """`mark` is called at each line that marks progress, with whether it is the last one wanted."""
        self._log, self._mark = log, mark
        self._number, self._nearly, self._until = (
            re.compile(request[key]) if request[key] else None for key in ("number", "nearly", "until")
        )
        self._marks = [re.compile(pattern) for pattern in request["marks"]]
        self._matched, self._nearly_matched = _Kept(numbers), _Kept(numbers)
        self._size = 0
        self._quoting = ""
        self._tail = bytearray()
        self._watching = bool(self._marks)
        self.lines_wanted = request["count"] if self._until else 0

    def read(self, descriptor: int) -> None:
        """Until the last writer is gone."""
        partial = b""
        while True:
            try:
                chunk = os.read(descriptor, 65536)
            except OSError:  # how a terminal says that it has ended
                chunk = b""
            self._keep(chunk)
            if self._watching:
                # Progress bars end their lines with a carriage return alone.
                text = partial[-_LONGEST_LINE:] + (chunk or b"\n").replace(b"\r", b"\n")
                *lines, partial = text.split(b"\n")
                for line in lines:
                    if line and self._watching:
                        self._watch(_ESCAPES.sub("", line.decode(errors="replace")))
            if not chunk:
                return

    def _keep(self, chunk: bytes) -> None:
        room = max(0, _HEAD - self._size)
        if room:
            with suppress(OSError):  # a full disk must not stop the reading, or the script would block
                self._log.write(chunk[:room])
        self._size += len(chunk)
        self._tail += chunk[room:]
        del self._tail[:-_TAIL]

    def close(self) -> None:
        dropped = self._size - _HEAD - len(self._tail)
        if dropped > 0:
            self._log.write(b"\n[%d bytes left out]\n" % dropped)
        self._log.write(self._tail)

    def _is_quoted(self, line: str) -> bool:
        """Tracebacks and warnings quote the source, which holds the very words that the script prints."""
        line = _RAY_PREFIX.sub("", line)
        indented, after = line.startswith(" "), self._quoting
        # Plain searches first: the script waits whenever it prints faster than this reads.
        if "Traceback (most recent call last)" in line or (indented and _FRAME.match(line)):
            self._quoting = "traceback"
        elif "Warning: " in line and _WARNING.search(line):
            self._quoting = "warning"
        elif not indented or after == "warning":
            self._quoting = ""
        return "traceback" in (after, self._quoting) or (after == "warning" and indented)

    def _watch(self, line: str) -> None:
        if self._is_quoted(line):
            return
        if self._number and self._number.search(line):
            self._matched.add(line)
        elif self._nearly and self._nearly.search(line):
            self._nearly_matched.add(line)
        if self._until and self._until.search(line):
            self.lines_wanted -= 1
            self._watching = self.lines_wanted != 0  # what follows depends on how fast it can be ended
        for pattern in self._marks:
            if pattern.search(line):
                self._mark(not self._watching)
                break
