"""What a trial's container is denied, beyond Docker's defaults.

A link that leaves the working folder leads nowhere. A socket in it is hidden if it was bound by its full path
on this host before the launch. On an engine with SELinux or `userns-remap` the containers run without them,
or they could not use their mounts. Before Docker 25, another file system that is mounted inside the folder,
or inside a mount, stays writable.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker.types import Mount

from envlag.store import cache

# Enough for root to read the user's files, unpack an archive and run a worker as another user.
_KEPT = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID")


def capabilities(profile: bool) -> dict[str, Any]:
    return {"cap_drop": ["ALL"], "cap_add": [*_KEPT, *["SYS_PTRACE"] * profile]}


def blanks(source: Path, seen_at: str) -> dict[str, Path]:
    """Where to mount which empty thing, to hide what lies in the script's folder without being its own."""
    source = source.resolve()
    settings = list(_settings(source))
    sockets = (path for path in _sockets(source) if not any(map(path.is_relative_to, settings)))
    return {f"{seen_at}/{path.relative_to(source)}": _blank(path) for path in (*settings, *sockets)}


def covers(source: Path, seen_at: str) -> list[Mount]:
    return [
        Mount(target, str(blank), type="bind", read_only=True)
        for target, blank in blanks(source, seen_at).items()
    ]


def _blank(path: Path) -> Path:
    """Podman would fill a tmpfs with what it covers, and Apptainer lets no mounted device be read."""
    if os.path.isdir(path):
        return cache.folder("empty")
    (file := cache.folder("mounted") / "empty").touch()
    return file


def _settings(source: Path) -> Iterator[Path]:
    """Where the folder is the home or holds it: .ssh, .aws, .netrc and the like."""
    with suppress(OSError, RuntimeError):
        home = Path.home().resolve()
        if home.is_relative_to(source):
            # A mount would land on a link's target, and a link that leaves the folder leads nowhere anyway.
            dotted = (path for path in home.iterdir() if path.name.startswith(".") and not path.is_symlink())
            yield from (path for path in dotted if path.suffix != ".py" and str(path).isprintable())


def _sockets(source: Path) -> list[Path]:
    """A read-only mount does not stop a connection. The kernel's list is far shorter than a walk."""
    names = {os.environ.get("SSH_AUTH_SOCK", ""), os.environ.get("DOCKER_HOST", "").removeprefix("unix://")}
    with suppress(OSError):
        listing = Path("/proc/net/unix").read_text(errors="replace")
        names.update(line.split(None, 7)[-1] for line in listing.splitlines())
    found = {Path(os.path.realpath(name)) for name in names if name.startswith("/")}
    return sorted(path for path in found if path.is_relative_to(source) and _is_socket(path))


def _is_socket(path: Path) -> bool:
    try:
        return stat.S_ISSOCK(path.lstat().st_mode)
    except OSError:
        return False
