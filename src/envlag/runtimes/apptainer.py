"""The `apptainer` runtime: a lock is a folder, as in the local runtime, mounted on the default base.

Trials run as the user, with `--containall`, and with `--nv` for a GPU. The user's APPTAINER_* variables are
ignored. Without access to /dev/fuse, a SIF file is unpacked for each launch.
"""

import csv
import io
import os
import platform
import re
import shutil
import tarfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from envlag.locking.platforms import conda_platform
from envlag.model.environment import Environment, Existing
from envlag.model.errors import BadInput, BuildFailed, CannotRunHere, EngineLost
from envlag.model.frozen import digest
from envlag.model.lock import Lock
from envlag.model.progress import Progress
from envlag.runtimes import hardware
from envlag.runtimes.contents.workshop import PATIENCE, workshop
from envlag.runtimes.docker import bases, confinement
from envlag.runtimes.local import LocalRuntime
from envlag.runtimes.outcomes import log_tail
from envlag.runtimes.processes import run, spawned
from envlag.runtimes.profiles import profiler
from envlag.runtimes.runtime import GUEST_PARENT, Guest, Paths, Place, guest_call
from envlag.store import bundled, cache

_CONTAINED = ("--containall", "--no-eval", "--no-privs", "--no-mount=home,cwd,tmp,hostfs")
_OFFLINE = ("--net", "--network=none", "--hostname=localhost")
_DRIVER_LIBRARIES = "/.singularity.d/libs"
_ADDED = re.compile(r"(APPTAINER|SINGULARITY)_\w+|PS1|PROMPT_COMMAND|PWD|TERM|USER_PATH|SHLVL|_")
_PROMPTLY = 60


class ApptainerRuntime(LocalRuntime):
    name = "apptainer"
    contains_builds = True
    isolates = True

    def __init__(self) -> None:
        """Raises EngineLost where Apptainer is absent, or may not start a container."""
        if not shutil.which("apptainer"):
            raise EngineLost("Apptainer is not installed.", "Install it, or pass `--runtime local`.")
        self.platform = conda_platform(platform.system(), platform.machine())
        # Many clusters switch network namespaces off.
        self._offline = () if self._refusal(_OFFLINE) else _OFFLINE
        if not self._offline and (said := self._refusal(())):
            raise EngineLost(f"Apptainer starts no container. {said}", "Pass `--runtime local`.")
        self.description = run(["apptainer", "--version"], os.environ, Path("/"), _PROMPTLY)[1].strip()

    def _refusal(self, flags: Sequence[str]) -> str:
        """Tried on the host's own programs, so that nothing need be downloaded to find out."""
        with self.scratch() as scratch:
            _add_mount_points(root := scratch / "root")
            system = {path: path for path in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(path)}
            command = _command(root, ["/bin/sh", "-c", ":"], scratch, system, {}, *flags)
            code, said = run(command, _variables(scratch), scratch, _PROMPTLY)
        return "" if code == 0 else said.strip().rpartition("\n")[2] or "It gave no reason."

    @cached_property
    def _base(self) -> Path:
        return cache.folder("folders") / bases.default_name(self.platform)

    @property
    def notices(self) -> tuple[str, ...]:
        return (
            ()
            if self._offline
            else ("This host allows Apptainer no network namespace, so trials can reach the network.",)
        )

    def admit(self, environment: Environment) -> None:
        super().admit(environment)
        if environment.limits.shm:
            raise CannotRunHere("Apptainer cannot apply `limits.shm`.", "Use another runtime.")

    def is_built(self, lock: Lock, environment: Environment) -> bool:
        return super().is_built(lock, environment) and self._base.exists()

    def assemble(self, lock: Lock, environment: Environment, progress: Progress, patience: float) -> Place:
        with cache.exclusive("base-folder"):
            if not self._base.exists():
                with progress.step("Building the base") as advance, workshop() as shop:
                    with tarfile.open(bases.default_archive(self.platform, shop, advance)) as archive:
                        archive.extraction_filter = lambda member, path: member  # it is our own
                        archive.extractall(shop / "root")
                    _add_mount_points(shop / "root")
                    (shop / "root").rename(self._base)
        place = super().assemble(lock, environment, progress, patience)
        return replace(place, content=f"{self._base.name}-{place.content}")

    def run_tool(self, folder: Path, workshop: Path, module: str, argument: str, patience: float) -> None:
        python = [str(folder / "bin/python"), "-I", *guest_call(GUEST_PARENT, module, argument)]
        readable = {f"{GUEST_PARENT}/guest": bundled.GUEST, str(folder): folder}
        with self.scratch() as scratch:
            flags = *self._offline, "--home=/tmp", "--pwd=/workshop", "--env=PYTHONDONTWRITEBYTECODE=1"
            command = _command(self._base, python, scratch, readable, {"/workshop": workshop}, *flags)
            code, output = run(command, _variables(scratch, folder), scratch, patience)
        if code != 0:
            raise BuildFailed(f"Its log ends:{log_tail(output)}")

    def open(self, existing: Existing, apt: Sequence[str] = ()) -> Sequence[Place]:
        if not os.path.isfile(existing.name):
            raise BadInput(f"There is no file {existing.name}.", "Make it with `apptainer pull` or `build`.")
        status = os.stat(existing.name)
        content = digest(existing.name, status.st_size, status.st_mtime_ns)
        with self.scratch() as scratch:
            command = _command(Path(existing.name), ["env", "-0"], scratch, {}, {}, *self._offline)
            code, said = run(command, _variables(scratch), scratch, PATIENCE)
        found = (text.partition("=")[::2] for text in said.split("\0") if code == 0 and "=" in text)
        variables = {name: value for name, value in found if not _ADDED.fullmatch(name)}
        return [Place(existing.name, python, content, False, variables) for python in ("python3", "python")]

    def paths(self, scratch: Path, source: Path) -> Paths:
        return Paths.in_container(bool(profiler()))

    def confining(self, environment: Environment) -> Mapping[str, str]:
        """`--nv` puts the driver on the library path only in Apptainer's own images, and only by default."""
        variables, declared = dict(super().confining(environment)), environment.env.get("LD_LIBRARY_PATH")
        if environment.limits.gpus and (declared is not None or not environment.existing):
            variables["LD_LIBRARY_PATH"] = ":".join(filter(None, [declared, _DRIVER_LIBRARIES]))
        return variables

    def start(
        self, place: Place, environment: Environment, scratch: Path, source: Path, profile: bool
    ) -> AbstractContextManager[Guest]:
        paths, folder = self.paths(scratch, source), Path(place.name) if place.ours else None
        readable: dict[str, Path | str] = {
            f"{paths.guest}/guest": bundled.GUEST,
            paths.adapter: bundled.ADAPTER,
        }
        readable |= {paths.source: source} | {target: host for host, target in environment.mounts.items()}
        readable |= confinement.blanks(source, paths.source)
        if folder:
            readable[str(folder)] = folder
        if profile and paths.profiler:
            readable[paths.profiler] = str(profiler())
        python = [place.python, "-I", "-S", *guest_call(paths.guest, "supervise", paths.out)]
        python += hardware.kept_to(environment.limits)
        flags = [
            "--pwd=/",
            *(() if environment.network else self._offline),
            *["--nv"] * bool(environment.limits.gpus),
        ]
        root = self._base if folder else Path(place.name)
        command = _command(root, python, scratch, readable, {paths.out: scratch / "out"}, *flags)
        return spawned(command, _variables(scratch, folder), scratch)


def _add_mount_points(root: Path) -> None:
    for name in ("dev", "proc", "sys", "etc", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for name in ("passwd", "group"):
        (root / "etc" / name).touch()


def _variables(scratch: Path, folder: Path | None = None) -> dict[str, str]:
    """Apptainer's own. The caller's could add mounts, and it hands a proxy's password on."""
    inside = {"APPTAINERENV_PATH": f"{folder}/bin:/usr/bin", "APPTAINERENV_LANG": "C.UTF-8"} if folder else {}
    # Without FUSE it unpacks a SIF file for each launch, and a kill would leave that behind.
    return {"PATH": os.environ.get("PATH", os.defpath), "APPTAINER_TMPDIR": str(scratch), **inside}


def _command(
    root: Path,
    words: Sequence[str],
    scratch: Path,
    readable: Mapping[str, Path | str],
    writable: Mapping[str, Path],
    *flags: str,
) -> list[str]:
    # Apptainer's own /tmp is 64 MiB of memory.
    (temporary := scratch / "tmp").mkdir()
    mounts = []
    for target, source in sorted({"/tmp": temporary, "/var/tmp": temporary, **readable, **writable}.items()):
        if inside := next(
            (target.removeprefix(top) for top in ("/tmp/", "/var/tmp/") if target.startswith(top)), ""
        ):
            point = temporary / inside  # it makes none inside another mount
            point.parent.mkdir(parents=True, exist_ok=True)
            point.mkdir(exist_ok=True) if os.path.isdir(source) else point.touch()
        fields = ["type=bind", f"source={source}", f"destination={target}", *["ro"] * (target in readable)]
        csv.writer(line := io.StringIO()).writerow(fields)
        mounts.append("--mount=" + line.getvalue().removesuffix("\r\n"))
    if root.is_file() and not os.access("/dev/fuse", os.W_OK):
        flags = (*flags, "--unsquash")
    return ["apptainer", "--silent", "exec", *_CONTAINED, *flags, *mounts, str(root), *words]
