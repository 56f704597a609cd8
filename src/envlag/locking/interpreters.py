"""A lock's own Python on the host, for old `setup.py` files that run on no other."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from envlag.locking import conda_packages
from envlag.locking.platforms import is_host
from envlag.locking.specs import needed
from envlag.model.frozen import digest
from envlag.model.lock import CondaPackage
from envlag.store import cache


def on_host(conda: Sequence[CondaPackage], platform: str, channels: Sequence[str]) -> Path | None:
    """None where the host cannot run it."""
    names = needed(["python"], conda, without="pip")
    if not names or not is_host(platform):
        return None
    packages = [package for package in conda if package.name in names]
    folder = cache.folder("interpreters") / digest([package.identity for package in packages])
    with cache.exclusive(f"interpreter-{folder.name}"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            conda_packages.install(
                packages,
                folder,
                prefix=str(folder),
                platform=platform,
                channels=channels,
                progress=lambda _: None,
            )
            (folder / ".complete").touch()
    python = folder / "bin/python"
    try:
        subprocess.run([python, "-I", "-c", ""], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return python
