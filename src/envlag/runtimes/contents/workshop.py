"""A throwaway folder in which packages are unpacked, compiled and built."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from envlag.store import cache


class Tools(Protocol):
    """The runtime's part in a build. A lock's Python may not run on the host itself."""

    def prefix(self, folder: Path) -> str:
        """The path that `folder` has when Python runs in it."""

    def run_tool(self, folder: Path, workshop: Path, module: str, argument: str) -> None:
        """Runs a guest module with `folder`'s Python, in `workshop`, with no network. Raises BuildFailed."""


@contextmanager
def workshop() -> Iterator[Path]:
    """Inside the cache, so that links and renames stay on one file system."""
    folder = Path(tempfile.mkdtemp(dir=cache.folder("workshops")))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
