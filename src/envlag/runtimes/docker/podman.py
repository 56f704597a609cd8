"""Podman has no daemon, so envlag runs Podman's service for Docker's API for as long as it lives itself.

It needs no root and no socket: `podman system service` runs for as long as envlag does. Without root,
`network: true` gives the host's own network. A mount's two paths cannot hold a colon as well as a comma or a
double quote.
"""

import atexit
import os
import shutil
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

from envlag.model.errors import EngineLost
from envlag.runtimes.docker.engine import Engine
from envlag.runtimes.docker.runtime import DockerRuntime

_PATIENCE = 60
# Our end of its input closes however we end.
_SERVE = """exec 3<&0
podman system service --time=0 "unix://$0/socket" >"$0/log" 2>&1 </dev/null &
service=$!
{ read -r _ <&3; kill "$service"; rm -rf "$0"; } &
wait "$service"
"""
_SETTINGS = "[containers]\nhttp_proxy = false\nenv_host = false\npids_limit = 0\n"
"""As in Docker: none of the host's variables, and no limit on threads, of which Ray starts thousands."""


class PodmanRuntime(DockerRuntime):
    name = "podman"

    def __init__(self) -> None:
        """Raises EngineLost where Podman is absent or does not start."""
        super().__init__(Engine(_service()))


@cache
def _service() -> str:
    if not shutil.which("podman"):
        raise EngineLost("Podman is not installed.", "Install it, or pass `--runtime local`.")
    folder = Path(tempfile.mkdtemp(prefix="envlag-"))
    (folder / "containers.conf").write_text(_SETTINGS)
    process = subprocess.Popen(
        ["sh", "-c", _SERVE, folder],
        env={"CONTAINERS_CONF_OVERRIDE": str(folder / "containers.conf"), **os.environ},
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # it must outlive Ctrl-C, to remove the containers
    )
    atexit.register(process.communicate)
    give_up = time.monotonic() + _PATIENCE
    while not (folder / "socket").exists():
        if process.poll() is not None or time.monotonic() > give_up:
            said = (folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
            raise EngineLost(f"Podman does not start. {said}", "`podman system service` must work for you.")
        time.sleep(0.01)
    return f"unix://{folder}/socket"
