"""Slowdowns with a known cause, for the benchmarks and the tests: a history, a second host, and Debian."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.git("init", "--initial-branch=main")

    def git(self, *words: str) -> str:
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words]
        return subprocess.run(
            command, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, files: Mapping[str, str], subject: str = "Change") -> str:
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "--", *files)
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def history(
        self, file: str, fast: str, slow: str, count: int, first_slow: int, broken: Sequence[int] = ()
    ) -> list[str]:
        texts = ("def (" if n in broken else slow if n >= first_slow else fast for n in range(count))
        return [self.commit({file: f"{text}\n# {n}\n"}, f"Step {n}") for n, text in enumerate(texts)]


class Host(NamedTuple):
    address: str
    ssh: str
    """For ENVLAG_SSH."""
    temporary: Path
    server: psutil.Process


@contextmanager
def far_host(folder: Path, through: Sequence[str] = (), **variables: str) -> Iterator[Host]:
    """A real sshd on loopback. It is started `through` a command such as taskset, and sets `variables`."""
    (temporary := folder / "tmp").mkdir(parents=True)
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = " ".join(f'"{name}={value}"' for name, value in {"TMPDIR": temporary, **variables}.items())
    (folder / "config").write_text(
        f'ListenAddress 127.0.0.1:{port}\nHostKey "{folder}/host"\nAuthorizedKeysFile "{folder}/user.pub"\n'
        f"StrictModes no\nPidFile none\nUsePAM no\nPasswordAuthentication no\nSetEnv {settings}\n"
    )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    if not os.geteuid():
        os.makedirs("/run/sshd", exist_ok=True)
    options = ["BatchMode=yes", "IdentitiesOnly=yes", f"UserKnownHostsFile={folder / 'known'}"]
    ssh = shlex.join(
        ["ssh", "-F", os.devnull, "-i", str(folder / "user"), *(f"-o{each}" for each in options)]
    )
    with subprocess.Popen([*through, SSHD, "-D", "-f", folder / "config"]) as server:
        try:
            while server.poll() is None and not psutil.Process(server.pid).net_connections():
                time.sleep(0.02)
            yield Host(
                f"ssh://{getpass.getuser()}@127.0.0.1:{port}", ssh, temporary, psutil.Process(server.pid)
            )
        finally:
            server.terminate()


def debian(*more: str) -> str:
    """An image with Debian's numpy, the reference BLAS and more packages. It needs no registry."""
    tag = f"planted-debian:{'_'.join(['12', *more])}"
    if subprocess.run(["docker", "image", "inspect", tag], capture_output=True).returncode:
        packages = ",".join(["python3-numpy", "libblas3", "less", *more])
        make = ["mmdebstrap", "--quiet", "--variant=apt", f"--include={packages}", "bookworm"]
        with subprocess.Popen(make, stdout=subprocess.PIPE) as root:
            subprocess.run(
                ["docker", "import", "-", tag], stdin=root.stdout, check=True, stdout=subprocess.DEVNULL
            )
    return tag
