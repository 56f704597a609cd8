"""A real Ray cluster on one machine, for tests and benchmarks.

Ray asks cloud metadata addresses as it starts, so everything runs in a network namespace that has only
loopback. A namespace of processes around it makes sure that nothing outlives the cluster.
"""

import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from envlag.store import cache

ADDRESS = "127.0.0.1:6379"
_RAY = [sys.executable, "-m", "ray.scripts.scripts"]
_OWN_PROCESSES = ["--pid", "--fork", "--kill-child", "--mount-proc"]
_STARTING = 180
_ATTEMPTS = 3  # a node gives up when its agents are slow to start, as on a busy machine
_AGENTS = ("dashboard-agent-listen", "dashboard-agent-grpc", "runtime-env-agent", "metrics-export")
# Process 1. It ends, and the kernel ends the rest, when its input does.
_INIT = """
import fcntl, signal, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x49))
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print("up", flush=True)
sys.stdin.read()
"""


class NoNamespace(Exception):
    pass


class Nodes:
    def __init__(self, init: int, folder: Path) -> None:
        self.folder, self._init = folder, init
        self.users = folder / "users"
        """The driver sees this folder, and no node does. There it holds only `host`, with the name."""
        self.users.mkdir()
        self._nodes: dict[str, subprocess.Popen[str]] = {}
        self._variables = {
            "HOME": str(folder),
            "ENVLAG_CACHE": str(cache.root()),
            "RAY_TMPDIR": str(folder),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_agent_register_timeout_ms": str(_STARTING * 1000),
            # As before Ray 2.56, where a worker that is assigned no GPU sees none.
            "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",
        }

    def popen(
        self, command: Sequence[str], cwd: Path, variables: Mapping[str, str] = {}, **options: Any
    ) -> subprocess.Popen[str]:
        """The command is the child of the process that is returned."""
        if os.readlink(f"/proc/{self._init}/ns/net") == os.readlink("/proc/self/ns/net"):
            raise NoNamespace("its first process has the machine's network")
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        enter = ["nsenter", f"--target={self._init}", *user, "--net", "--pid", "--mount"]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        return subprocess.Popen(
            [*enter, "env", f"--chdir={cwd}", *command],
            env=inherited | self._variables | dict(variables),
            stdin=subprocess.DEVNULL,
            text=True,
            **options,
        )

    def start_head(self) -> None:
        """It measures nothing, and the driver runs beside it."""
        flags = ["--head", "--port=6379", "--num-cpus=0", "--include-dashboard=false"]
        self._start("head", ["unshare", "--uts"], "hostname head", flags, {})

    def join(self, name: str, host: str = "", variables: Mapping[str, str] = {}) -> None:
        """Nodes with one `host` share its name and its turn. `self.path(name)` is on their PYTHONPATH."""
        host = host or name
        own = {"ENVLAG_TURN": f"{self.folder}/turn-{host}", "PYTHONPATH": str(self.path(name))}
        self.path(name).mkdir()
        (self.folder / f"ray-{name}").mkdir()
        self._start(
            name,
            ["unshare", "--uts", *_OWN_PROCESSES],
            # Nodes that start together in one folder of Ray's pick the same names for their sockets.
            f"hostname {host} && mount --bind {self.folder}/ray-{name} {self.folder}/ray"
            f" && mount -t tmpfs tmpfs {self.users} && printf {host} > {self.users}/host",
            [f"--address={ADDRESS}", "--num-cpus=1"],
            own | dict(variables),
        )

    def path(self, name: str) -> Path:
        return self.folder / f"python-{name}"

    def _start(
        self, name: str, unshare: list[str], setup: str, flags: list[str], variables: Mapping[str, str]
    ) -> None:
        ports = 20000 + 200 * len(self._nodes)
        usual = [
            *("--block", "--node-ip-address=127.0.0.1", "--disable-usage-stats"),
            "--object-store-memory=300000000",
            *(f"--{agent}-port={ports + number}" for number, agent in enumerate(_AGENTS)),
            *(f"--min-worker-port={ports + 10}", f"--max-worker-port={ports + 199}"),
        ]
        script = f"{setup} && {shlex.join([*_RAY, 'start', *flags, *usual])}; exit"
        log = self.folder / f"{name}.log"
        for _ in range(_ATTEMPTS):
            with log.open("w") as file:
                unbuffered = {"PYTHONUNBUFFERED": "1", **variables}
                node = self.popen(
                    [*unshare, "sh", "-c", script], self.folder, unbuffered, stdout=file, stderr=file
                )
            self._nodes[name], deadline = node, time.monotonic() + _STARTING
            while node.poll() is None and time.monotonic() < deadline:
                if "Ray runtime started" in log.read_text():
                    return
                time.sleep(0.1)
            self.kill(name)
        crashes = (file.read_text()[:600] for file in self.folder.glob("ray*/session_2*/logs/raylet*.err"))
        raise RuntimeError("\n".join([f"The node {name} did not start:", log.read_text()[-600:], *crashes]))

    def processes(self, name: str) -> list[psutil.Process]:
        node = self._nodes[name]
        return psutil.Process(node.pid).children(recursive=True) if node.poll() is None else []

    def kill(self, name: str) -> None:
        """As if its power were cut."""
        for process in self.processes(name):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._nodes[name].wait()

    def reap(self) -> None:
        for process in self._nodes.values():
            process.wait()


@contextmanager
def cluster() -> Iterator[Nodes]:
    """With only its head. Raises NoNamespace, and starts nothing, where it cannot be isolated."""
    user = ["--user", "--map-root-user"] if os.geteuid() else []
    command = ["unshare", *user, "--net", *_OWN_PROCESSES, sys.executable, "-I", "-S", "-c", _INIT]
    pipe = subprocess.PIPE
    try:
        holder = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True)
    except OSError as error:
        raise NoNamespace(str(error)) from error
    # A short name, since the paths of Ray's sockets may not pass 107 bytes.
    with tempfile.TemporaryDirectory(prefix="ec", dir="/tmp") as folder:
        nodes = None
        try:
            with holder:
                assert holder.stdout
                if (said := holder.stdout.readline().strip()) != "up":
                    raise NoNamespace(said)
                nodes = Nodes(psutil.Process(holder.pid).children()[0].pid, Path(folder))
                nodes.start_head()
                yield nodes
        finally:
            if nodes:
                nodes.reap()
