"""What this host has to offer."""

import os
import platform
import re

import psutil

from envlag.guest.text import read
from envlag.model.environment import Limits
from envlag.model.errors import CannotRunHere
from envlag.model.frozen import digest
from envlag.model.host import Host
from envlag.runtimes import gpus


def usable_cores() -> list[int]:
    if not hasattr(os, "sched_getaffinity"):
        return list(range(os.cpu_count() or 1))
    cores = sorted(os.sched_getaffinity(0))
    # Not every Slurm binds a job to its share of the node. Then jobs at least start from different cores.
    share, job = (os.environ.get(name, "") for name in ("SLURM_CPUS_ON_NODE", "SLURM_JOB_ID"))
    if share.isdigit() and job.isdigit() and 0 < int(share) < len(cores):
        return sorted(cores[(int(job) * int(share) + n) % len(cores)] for n in range(int(share)))
    return cores


def kept_to(limits: Limits) -> list[str]:
    """The cores that the guest is to keep a trial to. None where it may have all that the host has."""
    cores = usable_cores()[: limits.cores]
    return list(map(str, cores)) if len(cores) != os.cpu_count() else []


def admit(limits: Limits, cores: int) -> None:
    if (asked := max(limits.cpus or 0, limits.cores or 0)) > cores:
        raise CannotRunHere(f"It asks for {asked:g} cores, and this host has {cores}.")
    gpus.given(limits.gpus)


def describe(engine: str | None, virtual_machine: tuple[int, int] | None = None) -> Host:
    model = re.search(r"^(?:model name|CPU part)\s*:\s*(.+)", read("/proc/cpuinfo"), re.MULTILINE)
    cpu = model[1] if model else platform.processor() or platform.machine()
    cores, memory = len(usable_cores()), psutil.virtual_memory().total
    return Host(
        # The kernel reserves a little more or less memory at each boot.
        id=digest(platform.node(), platform.machine(), cpu, cores, round(memory / 1024**3)),
        system=platform.system(),
        kernel=platform.release(),
        machine=platform.machine(),
        cpu=f"Arm part {cpu}" if cpu.startswith("0x") else cpu,
        cores=virtual_machine[0] if virtual_machine else cores,
        memory=virtual_machine[1] if virtual_machine else memory,
        engine=engine,
        gpus=gpus.usable(),
        driver=gpus.installed().driver,
    )
