"""A throwaway folder in which packages are unpacked, compiled and built."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from envlag.store import cache, temporaries

PATIENCE = 2 * 3600.0
"""Seconds after which a tool is taken to hang."""


class Tools(Protocol):
    """The runtime's part in a build. A lock's Python may not run on the host itself."""

    def prefix(self, folder: Path) -> str:
        """The path that `folder` has when Python runs in it."""

    def run_tool(self, folder: Path, workshop: Path, module: str, argument: str, patience: float) -> None:
        """Runs a guest module with `folder`'s Python, in `workshop`, with no network. Raises BuildFailed."""


def workshop() -> AbstractContextManager[Path]:
    """Inside the cache, so that links and renames stay on one file system."""
    return temporaries.folder(cache.folder("workshops"))
