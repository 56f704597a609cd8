"""Checks for room before a build, since one that fills the disk hurts everything else on the host."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from envlag.model.errors import BuildFailed
from envlag.model.lock import Lock
from envlag.model.quantities import format_size
from envlag.runtimes.contents.assembly import to_download
from envlag.store import cache

_UNPACKED = 4.5
"""Bytes on disk, with bytecode, for each byte downloaded."""


def check_room(locks: Sequence[Lock], engine_folder: Path | None) -> None:
    """`locks` are those not yet built. `engine_folder` holds the images, where it is on this host."""
    packages = {package.identity: package for lock in locks for package in lock.packages}.values()
    needs = [(cache.folder("prepared"), to_download(packages) * (1 + _UNPACKED))]
    if engine_folder:
        # A layer is on disk twice more while it travels to the engine.
        largest = max((sum(package.size for package in lock.packages) for lock in locks), default=0)
        needs.append((engine_folder, (sum(package.size for package in packages) + 2 * largest) * _UNPACKED))
    for folder, _ in needs:
        needed = sum(size for other, size in needs if other.stat().st_dev == folder.stat().st_dev)
        if needed > (free := shutil.disk_usage(folder).free):
            raise BuildFailed(
                f"The builds need about {format_size(needed)} on the disk of {folder}, which has"
                f" {format_size(free)} free.",
                "Free some with `envlag clean`, build fewer environments at a time, or move ENVLAG_CACHE.",
            )
