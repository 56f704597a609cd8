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
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def admit(limits: Limits, cores: int) -> None:
    if (asked := max(limits.cpus or 0, limits.cores or 0)) > cores:
        raise CannotRunHere(f"It asks for {asked:g} cores, and this host has {cores}.")
    gpus.given(limits.gpus)


def describe(engine: str | None) -> Host:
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
        cores=cores,
        memory=memory,
        engine=engine,
        gpus=gpus.usable(),
        driver=gpus.installed().driver,
    )
