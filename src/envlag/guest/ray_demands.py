"""What a script's Ray cluster is still waiting to place.

Ray raises nothing for an actor that does not fit, and its warning sits in a buffer that dies with the script.
Its monitor writes the demands down every few seconds.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Iterable

from .text import read

_STATUS = "======== Autoscaler status"
_LOGS = re.compile(r"(?:^|\0)--logs?[-_]dir=([^\0]+)")
_DEMAND = re.compile(r"^ (\{.*): \d+\+ pending (?:tasks/actors|placement groups)", re.MULTILINE)
_USE = re.compile(r"^ ([\d.]+)/([\d.]+) (CPU|GPU)\b", re.MULTILINE)


def unplaced(pids: Iterable[int]) -> str:
    folders = {folder for pid in pids for folder in _LOGS.findall(read(f"/proc/{pid}/cmdline"))}
    for folder in sorted(folders):
        with suppress(OSError), open(os.path.join(folder, "monitor.log"), "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 100_000))
            found = waiting(file.read().decode(errors="replace"))
            if found:
                return found
    return ""


def waiting(monitor_log: str) -> str:
    """Only demands that stood in both of the last two reports, since any actor is pending for a moment."""
    reports = monitor_log.split(_STATUS)[1:][-2:]
    if len(reports) < 2:
        return ""
    demands = [each for each in _DEMAND.findall(reports[1]) if each in _DEMAND.findall(reports[0])]
    if not demands:
        return ""
    use = [f"{float(used):g} of {float(total):g} {kind}s" for used, total, kind in _USE.findall(reports[1])]
    return " and ".join(demands[:3])[:300] + (f", with {' and '.join(use)} in use" if use else "")
