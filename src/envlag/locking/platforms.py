"""Platforms, and what a lock assumes about each.

A lock for a container takes wheels for glibc 2.34 and conda packages for 2.28. One for a host takes the
newest that its glibc or macOS allows, up to those. CONDA_OVERRIDE_GLIBC and CONDA_OVERRIDE_OSX stand in for
the host's version.
"""

import os
import platform as host
import re

from envlag.model.environment import Blas, Environment
from envlag.model.errors import CannotRunHere

CONDA_GLIBC = "2.28"
REFERENCE = "linux-64"
"""The platform that has the most packages."""
_USUAL = {"linux": (2, 34), "darwin": (13, 0)}
# Few, so that hosts share locks. uv knows no glibc between these, and numpy's Accelerate wheels need 14.
_STEPS = {"linux": ((2, 17), (2, 28), (2, 31), (2, 34)), "darwin": ((11, 0), (12, 0), (13, 0), (14, 0))}
_OVERRIDE = {"linux": "CONDA_OVERRIDE_GLIBC", "darwin": "CONDA_OVERRIDE_OSX"}
OVERRIDES: dict[str, str] = {}
"""Our own values of those variables, which a solver's process must get too."""

_PLATFORMS = {
    ("linux", "x86_64"): "linux-64",
    ("linux", "aarch64"): "linux-aarch64",
    ("darwin", "x86_64"): "osx-64",
    ("darwin", "aarch64"): "osx-arm64",
}
_SPELLINGS = {"amd64": "x86_64", "x86-64": "x86_64", "arm64": "aarch64", "arm64/v8": "aarch64"}


def conda_platform(system: str, machine: str) -> str:
    """Takes Docker's spelling (`linux`, `amd64`) or Python's (`Darwin`, `arm64`)."""
    try:
        return _PLATFORMS[system.lower(), _SPELLINGS.get(machine.lower(), machine.lower())]
    except KeyError:
        raise CannotRunHere(
            f"envlag cannot build environments for {system} on {machine}.",
            "Use Linux or macOS on x86-64 or 64-bit Arm. On Windows, use WSL.",
        ) from None


def system_and_machine(platform: str) -> tuple[str, str]:
    for pair, name in _PLATFORMS.items():
        if name == platform:
            return pair
    raise CannotRunHere(
        f"envlag cannot lock for the platform {platform}.", f"Use one of {', '.join(_PLATFORMS.values())}."
    )


def is_linux(platform: str) -> bool:
    return platform.startswith("linux-")


def is_host(platform: str) -> bool:
    try:
        return conda_platform(host.system(), host.machine()) == platform
    except CannotRunHere:
        return False


def build_in_images(does: bool) -> None:
    """Holds for all that this process locks from now on, mixes too. An image brings its own glibc."""
    OVERRIDES.clear()
    OVERRIDES.update({_OVERRIDE["linux"]: "{}.{}".format(*_USUAL["linux"])} if does else {})


def system_version(platform: str) -> tuple[int, int]:
    """The glibc or the macOS that a new lock may need: one that this host has, if the platform is its own."""
    system = system_and_machine(platform)[0]
    found = OVERRIDES.get(_OVERRIDE[system]) or os.environ.get(_OVERRIDE[system], "")
    if not found and is_host(platform):
        found = host.libc_ver()[1] if system == "linux" else host.mac_ver()[0]
    version = (*map(int, re.findall(r"\d+", found)), 0)
    return max((step for step in _STEPS[system] if step <= version), default=_USUAL[system])


def conda_system(platform: str) -> tuple[str, str]:
    """The same, as one of conda's virtual packages and its version."""
    major, minor = system_version(platform)
    if is_linux(platform):
        return "__glibc", min(f"{major}.{minor}", CONDA_GLIBC)
    return "__osx", str(major)


def variant(platform: str) -> str:
    """For the names of locks in the cache. Empty for the usual version, so that those names stay."""
    version = system_version(platform)
    return "" if version in _USUAL.values() else "-for-{}.{}".format(*version)


def runs_any_lock(platform: str) -> bool:
    return system_version(platform) == _STEPS[system_and_machine(platform)[0]][-1]


def for_platform(environment: Environment, platform: str) -> tuple[Environment, list[str]]:
    """Without the BLAS or the CUDA that a paste came with and `platform` lacks, and a note on each."""
    paste, (system, machine) = environment.paste, system_and_machine(platform)
    lacks = {"mkl": machine != "x86_64", "accelerate": system != "darwin"}
    notes = []
    if paste and lacks.get(paste.blas or "") and paste.blas == environment.blas:
        notes.append(f"BLAS {paste.blas} does not exist for {platform}, so openblas takes its place.")
        environment = environment.but(blas="openblas")
    if paste and paste.cuda and paste.cuda == environment.cuda and system != "linux":
        notes.append(f"CUDA does not exist for {platform}, so CPU builds are used.")
        environment = environment.but(cuda=None)
    return environment, notes


def check_available(platform: str, blas: Blas | None, cuda: str | None) -> None:
    system, machine = system_and_machine(platform)
    if blas == "mkl" and machine != "x86_64":
        raise CannotRunHere(f"MKL exists only for x86-64, not for {platform}.", "Use `blas: openblas`.")
    if blas == "accelerate" and system != "darwin":
        raise CannotRunHere(
            f"Accelerate exists only on macOS, not on {platform}.",
            "Use `blas: openblas`, or `--runtime local` on a Mac.",
        )
    if cuda and system != "linux":
        raise CannotRunHere(f"CUDA does not exist for {platform}.", "Remove `cuda`.")
