"""What an environment's limits, mounts and network mean to Docker and to Podman."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest, Mount

from envlag.locking.platforms import conda_platform
from envlag.model.environment import Environment, Existing, Limits
from envlag.model.errors import BadInput, CannotRunHere, EngineLost
from envlag.model.host import RuntimeName
from envlag.model.lock import Lock
from envlag.model.progress import Progress
from envlag.runtimes import gpus, hardware
from envlag.runtimes.contents.workshop import workshop
from envlag.runtimes.docker import bases, confinement, containers, dockerfiles
from envlag.runtimes.docker.engine import REPOSITORY, Engine
from envlag.runtimes.docker.images import ImageMixer, Images, guest_mount, own_mount
from envlag.runtimes.profiles import profiler
from envlag.runtimes.runtime import Guest, Mixer, Paths, Place, Unstarted, guest_call
from envlag.store import bundled

_LEAST_MEMORY = 6 * 1024**2
_STARTS = 3
_PERIOD = 100_000  # microseconds, the kernel's default
_PODMAN_WITH_GPUS = [5, 4]


class DockerRuntime:
    name: RuntimeName = "docker"

    def __init__(self, engine: Engine | None = None) -> None:
        """Raises EngineLost where no engine answers."""
        self.engine = engine = engine or Engine()
        self.engine_name: str | None = engine.name
        self.enforces_memory = "memory" in engine.controls
        self.virtual_machine = None if engine.is_here else (engine.info["NCPU"], engine.info["MemTotal"])
        self.platform = conda_platform(engine.info["OSType"], engine.info["Architecture"])
        self._images = Images(engine, self.platform)
        self._profiler = profiler(self.platform)

    @property
    def description(self) -> str:
        return (
            f"{self.engine.title} {self.engine.info.get('ServerVersion')} on {self.engine.info.get('Driver')}"
        )

    @property
    def folder(self) -> Path | None:
        root = self.engine.info.get("DockerRootDir", "")
        return Path(root) if os.path.isdir(root) else None

    @property
    def notices(self) -> tuple[str, ...]:
        if {"cpu", "memory"} <= self.engine.controls:
            return ()
        return (
            f"{self.engine.title} lacks control groups here, so `limits.cpus` may be refused, and"
            " `limits.memory` only checked at each sample.",
        )

    def admit(self, environment: Environment) -> None:
        limits, engine = environment.limits, self.engine
        hardware.admit(limits, len(_cores(engine)))
        if limits.cpus and "cpu" not in engine.controls:
            raise CannotRunHere(
                f"This {engine.title} engine cannot apply `limits.cpus`: it lacks the control group."
            )
        version = [int(part) for part in re.findall(r"\d+", engine.info["ServerVersion"])]
        if limits.gpus and engine.is_podman and version < _PODMAN_WITH_GPUS:
            raise CannotRunHere(
                f"Podman {engine.info['ServerVersion']} would start it without its GPUs.",
                "Use Podman 5.4 or later, or `--runtime apptainer` or `local`.",
            )
        if limits.memory and limits.memory < _LEAST_MEMORY:
            raise CannotRunHere(
                f"{engine.title} applies no memory limit under 6m.", "Give a unit, as in `memory: 4g`."
            )

    def is_built(self, lock: Lock, environment: Environment) -> bool:
        return self._images.find(lock, environment) is not None

    def build(
        self, lock: Lock, environment: Environment, siblings: Sequence[Lock], progress: Progress
    ) -> Place:
        return self._images.build(lock, environment, siblings, progress)

    @contextmanager
    def mixing(self) -> Iterator[Mixer]:
        mixer = ImageMixer(self._images)
        try:
            yield mixer
        finally:
            for note in reversed(mixer.made):
                removed = False
                with suppress(EngineLost):
                    removed = self.engine.remove(note.name)
                note.close(settled=removed)

    def open(self, existing: Existing, apt: Sequence[str] = ()) -> Sequence[Place]:
        is_recipe = existing.kind == "dockerfile"
        name = dockerfiles.build(self.engine, self.name, Path(existing.name)) if is_recipe else existing.name
        image = self.engine.image(bases.with_packages(self.engine, name, apt))
        if image is None:
            raise BadInput(
                f"This {self.engine.title} engine has no image {existing.name}.",
                f"Check the tag with `{self.name} images`,"
                f" or fetch it with `{self.name} pull {existing.name}`.",
            )
        variables = dict(text.partition("=")[::2] for text in (image.get("Config") or {}).get("Env") or ())
        return [Place(image["Id"], python, image["Id"], False, variables) for python in ("python3", "python")]

    def scratch(self) -> AbstractContextManager[Path]:
        # Docker Desktop and snap share the home folder with the engine, but not always the temporary one.
        return workshop()

    def paths(self, scratch: Path, source: Path) -> Paths:
        return Paths.in_container(bool(self._profiler))

    def confining(self, environment: Environment) -> Mapping[str, str]:
        """A container sees only the GPUs that it is given, except on WSL, where it gets all or none."""
        count = environment.limits.gpus
        return gpus.confining(count, environment.env) if count else {}

    @contextmanager
    def start(
        self, place: Place, environment: Environment, scratch: Path, source: Path, profile: bool
    ) -> Iterator[Guest]:
        paths = self.paths(scratch, source)
        engine, limits = self.engine, environment.limits
        readable = {paths.source: str(source)} | {target: host for host, target in environment.mounts.items()}
        mounts = [Mount(target, host, type="bind", read_only=True) for target, host in readable.items()]
        mounts += [guest_mount(engine), own_mount(engine, paths.adapter, bundled.ADAPTER)]
        mounts.append(Mount(paths.out, str(scratch / "out"), type="bind"))
        if profile and paths.profiler and self._profiler:
            mounts.append(own_mount(engine, paths.profiler, self._profiler))
        # A rootless Podman's own network passes through a program, which may be missing and would be timed.
        network = "host" if engine.is_podman and engine.is_rootless else "default"
        host = _limits(limits, engine) | {
            "network_mode": network if environment.network else "none",
            **confinement.capabilities(profile),
        }
        command = [place.python, "-I", "-S", *guest_call(paths.guest, "supervise", paths.out)]
        command += hardware.kept_to(limits) if engine.is_here else map(str, range(limits.cores or 0))
        for tries_left in reversed(range(_STARTS)):
            covers = confinement.covers(source, paths.source)
            with containers.attached(
                self.engine,
                place.name,
                command,
                host | {"mounts": [*mounts, *covers]},
                # Ray looks its own host name up, and without a network only this one resolves.
                hostname=None if environment.network else "localhost",
                # An image may ask for all GPUs by this variable, and `none` would still bring the driver in.
                environment={"NVIDIA_VISIBLE_DEVICES": ",".join(_uuids(environment.limits)) or "void"},
            ) as guest:
                # It cannot start if a file to cover has just gone, as an editor's swap file does.
                if not (isinstance(guest, Unstarted) and covers and tries_left):
                    yield guest
                    return

    def built(self) -> list[str]:
        return self.engine.own_tags()

    def remove(self, name: str) -> bool:
        return name.startswith(f"{REPOSITORY}:") and self.engine.remove(name)

    def remove_leftovers(self) -> int:
        return containers.remove_leftovers(self.engine)


def _uuids(limits: Limits) -> list[str]:
    return [card.uuid for card in gpus.given(limits.gpus)]


def _cores(engine: Engine) -> list[int]:
    return hardware.usable_cores() if engine.is_here else list(range(engine.info["NCPU"]))


def _limits(limits: Limits, engine: Engine) -> dict[str, Any]:
    host: dict[str, Any] = {"shm_size": limits.shm or engine.info["MemTotal"] // 2}
    if limits.cpus:
        host |= {"cpu_period": _PERIOD, "cpu_quota": round(limits.cpus * _PERIOD)}
    if limits.cores and "cpuset" in engine.controls:
        host["cpuset_cpus"] = ",".join(map(str, _cores(engine)[: limits.cores]))
    if limits.memory and "memory" in engine.controls:
        host |= {"mem_limit": limits.memory, "memswap_limit": limits.memory}
    if limits.gpus and engine.is_podman:
        names = [f"nvidia.com/gpu={name}" for name in (["all"] if gpus.WSL.exists() else _uuids(limits))]
        host["device_requests"] = [DeviceRequest(driver="cdi", device_ids=names)]
    elif limits.gpus:
        host["device_requests"] = [DeviceRequest(device_ids=_uuids(limits), capabilities=[["gpu"]])]
    return host
