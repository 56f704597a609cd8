"""Real hunts for what no package list shows: the system's BLAS, a Python's build, and a second host."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import planted
from benchmarks.program import envlag
from benchmarks.rows import Row
from benchmarks.why import WORKLOADS, named

_SYSTEMS = "/usr/bin/python3"
_MSGPACK = {"quick": "--only-binary=msgpack", "pure": "--no-binary=msgpack"}


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="envlag-bench-") as name:
        folder = Path(name)
        yield _systems_blas(folder)
        yield _without_pgo(folder)
        yield from _two_hosts(folder)


def _hunt(
    what: str, causes: set[str], sides: tuple[object, object], workload: str, folder: Path, **variables: str
) -> Row:
    words = f"--fast={sides[0]}", f"--slow={sides[1]}", f"--scenario={WORKLOADS / workload / 'main.py'}"
    return named(what, causes, envlag("why", *words, results=folder / "results", **variables))


def _systems_blas(folder: Path) -> Row:
    fast = planted.debian("libopenblas0-pthread", "python3-six", "libtcmalloc-minimal4")
    slow = planted.debian("python3-yaml", "file", "jq")
    return _hunt(
        "two Debian images", {"libopenblas0-pthread"}, (f"image:{fast}", f"image:{slow}"), "blas", folder
    )


def _without_pgo(folder: Path) -> Row:
    what = "a Python built without PGO"
    if "--enable-optimizations" in sysconfig.get_config_var("CONFIG_ARGS"):
        return Row(what, "not measured: run the benchmarks on such a Python, as pyenv builds it", "", None)
    for name, python in (("system", _SYSTEMS), ("plain", sys.executable)):
        subprocess.run([python, "-m", "venv", "--without-pip", folder / name], check=True)
    return _hunt(what, {"python"}, (folder / "system", folder / "plain"), "containers", folder)


def _two_hosts(folder: Path) -> Iterator[Row]:
    """The slow host has one core for the script's two processes, and the slow msgpack is not compiled."""
    for name, flag in _MSGPACK.items():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / name], check=True)
        pip = [
            sys.executable,
            "-m",
            "pip",
            f"--python={folder / name}",
            "--quiet",
            "install",
            "--no-cache-dir",
        ]
        subprocess.run(
            [*pip, flag, "msgpack==1.1.0"], env=os.environ | {"MSGPACK_PUREPYTHON": "1"}, check=True
        )
    one_core = "taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))
    for what, through, venv, causes in (
        ("a host with fewer cores", one_core, "quick", {"host"}),
        ("a package on another host", (), "pure", {"msgpack"}),
        ("both", one_core, "pure", {"host", "msgpack"}),
    ):
        with planted.far_host(folder / what.replace(" ", "-"), through) as far:
            sides = folder / "quick", f"{far.address}{folder / venv}"
            yield _hunt(what, causes, sides, "workers", folder, ENVLAG_SSH=far.ssh)
