"""Reads the script's output: keeps a log of bounded size, and watches for its numbers and its end."""

from __future__ import annotations

import math
import os
import re
from contextlib import suppress
from typing import BinaryIO, Callable

_HEAD = _TAIL = 512 * 1024
_LONGEST_LINE = 64 * 1024
_MOST_NUMBERS = 100_000
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_RAY_PREFIX = re.compile(r"^\([^()]*pid=\d+[^()]*\) ")
_FRAME = re.compile(r' +File ".*", line \d')
_WARNING = re.compile(r":\d+: \w*Warning: ")
_NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d*)?|\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class Output:
    def __init__(
        self, log: BinaryIO, number: str | None, until: str | None, count: int, enough: Callable[[], None]
    ) -> None:
        self._log, self._enough = log, enough
        self._number = re.compile(number) if number else None
        self._until = re.compile(until) if until else None
        self._size = 0
        self._quoting = ""
        self._tail = bytearray()
        self._watching = bool(number or until)
        self.lines_wanted = count if until else 0
        self._numbers: list[float] = []
        self.matches = 0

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
        for match in self._number.finditer(line) if self._number else ():
            text = match.group(1 if match.re.groups else 0) or ""
            found = _NUMBER.search(text)
            if found and math.isfinite(float(found.group().replace(",", ""))):
                self._count(float(found.group().replace(",", "")))
        if self._until and self._until.search(line):
            self.lines_wanted -= 1
            if not self.lines_wanted:
                self._watching = False  # what follows depends on how fast the script can be ended
                self._enough()

    def _count(self, number: float) -> None:
        """Of a flood, the first and a fair sample of the rest are kept."""
        if self.matches < _MOST_NUMBERS:
            self._numbers.append(number)
        else:
            import random

            place = 1 + int(random.random() * self.matches)
            if place < _MOST_NUMBERS:
                self._numbers[place] = number
        self.matches += 1

    def number(self) -> float | None:
        """The first of several is warm-up."""
        if not self._numbers:
            return None
        import statistics  # here, since most trials have no use for it and it is slow to load

        return statistics.median(self._numbers[1:] or self._numbers)
