"""A private copy of the working folder, so that a script can write in it and change nothing.

It is made for every launch, so data is neither copied nor walked: it is a link to the read-only original.
"""

from __future__ import annotations

import os
import shutil
from collections import deque
from itertools import islice

_MIB = 1024**2
_NOT_THE_SCRIPTS = (".git", ".hg", ".tox", "node_modules")
_MARKS = ("pyvenv.cfg", "conda-meta", "run.json", ".made-by-envlag-turns")


class _Allowance:
    def __init__(self, largest: int, size: int, entries: int) -> None:
        self.largest, self.size, self.entries = largest, size, entries

    def weight(self, entries: list[os.DirEntry[str]]) -> int:
        sizes = (entry.stat().st_size for entry in entries if entry.is_file(follow_symlinks=False))
        return sum(size for size in sizes if size <= self.largest)

    def set_aside(self, folder: str) -> _Allowance | None:
        """All that the folder needs, if that much is left."""
        needed, waiting = _Allowance(self.largest, 0, 0), [folder]
        while waiting:
            entries = _listed(waiting.pop(), self.entries - needed.entries)
            if entries is None:
                return None
            needed.size += self.weight(entries)
            needed.entries += len(entries)
            if needed.size > self.size:
                return None
            waiting += [entry.path for entry in entries if _is_opened(entry)]
        self.size -= needed.size
        self.entries -= needed.entries
        return needed

    def pays_for(self, file: os.DirEntry[str]) -> bool:
        if not file.is_file() or not os.access(file.path, os.R_OK):
            return False
        # Python looks for a linked script's imports beside its target, so code is always copied.
        if file.name.endswith(".py"):
            return True
        if self.entries < 0 or file.stat().st_size > min(self.largest, self.size):
            return False
        self.size -= file.stat().st_size
        return True


def mirror(source: str, target: str, own: str) -> None:
    """`own` is the script's folder, relative to `source`. What `target` holds already stays."""
    home = os.path.normpath(os.path.join(source, own))
    _copy(home, source, target, _Allowance(64 * _MIB, 256 * _MIB, 5000))
    if home != source:
        _copy(source, source, target, _Allowance(64 * _MIB, 64 * _MIB, 1000), done=home)


def offer(folder: str, to: str, but_for_code: bool = False) -> None:
    """Links in `to` whatever only `folder` holds, so that a relative path meant for either is found."""
    for entry in list(os.scandir(folder)):
        link = os.path.join(to, entry.name)
        is_code = entry.name.endswith(".py") or os.path.exists(f"{entry.path}/__init__.py")
        if (but_for_code and is_code) or (to + os.sep).startswith(entry.path + os.sep):
            continue
        if not os.path.lexists(link):
            os.symlink(os.path.relpath(entry.path, to), link)
        elif entry.is_dir(follow_symlinks=False) and os.path.isdir(link) and not os.path.islink(link):
            offer(entry.path, link, but_for_code)


def _copy(top: str, source: str, target: str, whole: _Allowance, done: str = "") -> None:
    """A folder in `top` that does not fit as a whole is data, and gets only crumbs, nearer files first."""
    crumbs = _Allowance(_MIB, 4 * _MIB, 200)
    folders = deque([(top, whole)])
    while folders:
        original, left = folders.popleft()
        copy = os.path.normpath(os.path.join(target, os.path.relpath(original, source)))
        if original == top or os.path.isdir(copy):
            entries: list[os.DirEntry[str]] | None = list(os.scandir(original))
        else:
            # A script may add to a folder of old runs, however large they are.
            is_near = os.path.dirname(original) == top
            entries = _listed(original, max(left.entries, whole.entries * is_near))
        if entries is None:
            os.symlink(original, copy)
            continue
        os.makedirs(copy, exist_ok=True)
        if original == top and whole.weight(entries) > whole.size:
            left = _Allowance(_MIB, 4 * _MIB, whole.entries)
        there, below = set(os.listdir(copy)), []
        for entry in sorted(entries, key=lambda entry: (not entry.name.endswith(".py"), entry.name)):
            left.entries -= 1
            destination = os.path.join(copy, entry.name)
            if entry.name == "__pycache__" or entry.path == done or target.startswith(entry.path + os.sep):
                continue
            if entry.name in there:
                below += [entry.path] * entry.is_dir()
            elif entry.is_symlink():
                os.symlink(_link_target(entry.path, source), destination)
            elif _is_opened(entry):
                below.append(entry.path)
            elif left.pays_for(entry):
                shutil.copyfile(entry.path, destination)
                os.chmod(destination, entry.stat().st_mode & 0o777 | 0o600)
            else:
                os.symlink(entry.path, destination)
        folders += [(each, (whole.set_aside(each) or crumbs) if original == top else left) for each in below]


def _listed(folder: str, most: int) -> list[os.DirEntry[str]] | None:
    """None where it holds more, or cannot be read."""
    try:
        with os.scandir(folder) as listing:
            entries = list(islice(listing, max(0, most) + 1))
    except OSError:
        return None
    return entries if len(entries) <= max(0, most) else None


def _link_target(link: str, source: str) -> str:
    target = os.readlink(link)
    absolute = os.path.normpath(os.path.join(os.path.dirname(link), target))
    inside = absolute.startswith(source + os.sep)
    return os.path.relpath(absolute, os.path.dirname(link)) if inside else absolute


def _is_opened(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and is_own_folder(entry.path)


def is_own_folder(path: str) -> bool:
    """It is no repository's history, environment or stored run."""
    if os.path.basename(path) in (*_NOT_THE_SCRIPTS, "__pycache__"):
        return False
    return not any(os.path.exists(f"{path}/{mark}") for mark in _MARKS)
