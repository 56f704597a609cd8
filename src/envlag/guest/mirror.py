"""A private copy of the script's folder, so that it can write beside itself and change nothing."""

from __future__ import annotations

import os
import shutil
from collections import deque

_LARGEST_COPY = 64 * 1024**2
_MOST_BYTES = 256 * 1024**2
_MOST_ENTRIES = 5000
_NOT_THE_SCRIPTS = (".git", ".hg", ".tox", "node_modules")
_MARKS = ("pyvenv.cfg", "conda-meta", "run.json", ".made-by-envlag-turns")


def mirror(source: str, target: str) -> None:
    """Nearer files come first. What is large, or past the allowance, is a link to the read-only original."""
    bytes_left, entries_left = _MOST_BYTES, _MOST_ENTRIES
    folders = deque([(source, target)])
    while folders:
        original, copy = folders.popleft()
        try:
            entries = sorted(os.scandir(original), key=lambda entry: not entry.name.endswith(".py"))
        except OSError:
            if original == source:
                raise
            entries = None
        if entries is None or (original != source and len(entries) > entries_left):
            os.symlink(original, copy)
            continue
        os.makedirs(copy)
        for entry in entries:
            entries_left -= 1
            destination = os.path.join(copy, entry.name)
            if entry.name == "__pycache__" or target.startswith(entry.path + os.sep):
                continue
            if entry.is_symlink():
                os.symlink(_link_target(entry.path, source), destination)
            elif entry.is_dir() and not _is_machinery(entry):
                folders.append((entry.path, destination))
            elif _fits(entry, bytes_left, entries_left) and os.access(entry.path, os.R_OK):
                bytes_left -= entry.stat().st_size
                shutil.copyfile(entry.path, destination)
                os.chmod(destination, entry.stat().st_mode & 0o777 | 0o600)
            else:
                os.symlink(entry.path, destination)


def _link_target(link: str, source: str) -> str:
    target = os.readlink(link)
    absolute = os.path.normpath(os.path.join(os.path.dirname(link), target))
    inside = absolute.startswith(source + os.sep)
    return os.path.relpath(absolute, os.path.dirname(link)) if inside else absolute


def _is_machinery(folder: os.DirEntry[str]) -> bool:
    return folder.name in _NOT_THE_SCRIPTS or any(os.path.exists(f"{folder.path}/{mark}") for mark in _MARKS)


def _fits(entry: os.DirEntry[str], bytes_left: int, entries_left: int) -> bool:
    if not entry.is_file():
        return False
    # Python looks for a linked script's imports beside its target, so code is always copied.
    if entry.name.endswith(".py"):
        return True
    return entries_left > 0 and entry.stat().st_size <= min(_LARGEST_COPY, bytes_left)
