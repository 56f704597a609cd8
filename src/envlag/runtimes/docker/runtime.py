"""What an environment's limits, mounts and network mean to Docker."""

import os
import platform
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
from envlag.runtimes.docker import confinement, containers, dockerfiles
from envlag.runtimes.docker.engine import ENGINE_NAME, REPOSITORY, Engine
from envlag.runtimes.docker.images import GUEST_PARENT, ImageMixer, Images, guest_mount
from envlag.runtimes.profiles import profiler
from envlag.runtimes.runtime import DEFAULT_SHM, Guest, Mixer, Paths, Place, Unstarted, guest_call
from envlag.store import bundled

_LEAST_MEMORY = 6 * 1024**2
_STARTS = 3


class DockerRuntime:
    name: RuntimeName = "docker"
    notices: tuple[str, ...] = ()
    enforces_memory = True
    engine_name: str | None = ENGINE_NAME

    def __init__(self) -> None:
        """Raises EngineLost where no engine answers."""
        self.engine = engine = Engine()
        self.platform = conda_platform(engine.info["OSType"], engine.info["Architecture"])
        self._images = Images(engine, self.platform)
        same_platform = self.platform == conda_platform(platform.system(), platform.machine())
        self._profiler = profiler() if same_platform else None

    @property
    def description(self) -> str:
        return f"Docker {self.engine.info.get('ServerVersion')} on {self.engine.info.get('Driver')}"

    @property
    def folder(self) -> Path | None:
        root = self.engine.info.get("DockerRootDir", "")
        return Path(root) if os.path.isdir(root) else None

    def admit(self, environment: Environment) -> None:
        limits, info = environment.limits, self.engine.info
        hardware.admit(limits, info["NCPU"])
        asked = {"CpuCfsQuota": limits.cpus, "CPUSet": limits.cores, "MemoryLimit": limits.memory}
        if any(
            value and (info.get(key) is False or info.get("CgroupDriver") == "none")
            for key, value in asked.items()
        ):
            raise CannotRunHere("This Docker engine cannot apply its limits: it lacks the control groups.")
        if limits.memory and limits.memory < _LEAST_MEMORY:
            raise CannotRunHere(
                "Docker applies no memory limit under 6m.", "Give a unit, as in `memory: 4g`."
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

    def open(self, existing: Existing) -> Sequence[Place]:
        is_recipe = existing.kind == "dockerfile"
        image = self.engine.image(
            dockerfiles.build(self.engine, Path(existing.name)) if is_recipe else existing.name
        )
        if image is None:
            raise BadInput(
                f"This Docker engine has no image {existing.name}.",
                f"Check the tag with `docker images`, or fetch it with `docker pull {existing.name}`.",
            )
        variables = dict(text.partition("=")[::2] for text in (image.get("Config") or {}).get("Env") or ())
        return [Place(image["Id"], python, image["Id"], False, variables) for python in ("python3", "python")]

    def scratch(self) -> AbstractContextManager[Path]:
        # Docker Desktop and snap share the home folder with the engine, but not always the temporary one.
        return workshop()

    def paths(self, scratch: Path, source: Path) -> Paths:
        return Paths(
            guest=GUEST_PARENT,
            adapter=f"{GUEST_PARENT}/adapter",
            source=f"{GUEST_PARENT}/source",
            work="/tmp/work",
            out=f"{GUEST_PARENT}/out",
            profiler=f"{GUEST_PARENT}/py-spy" if self._profiler else None,
        )

    def confining(self, environment: Environment) -> Mapping[str, str]:
        """A container sees only the GPUs that it is given."""
        return {}

    @contextmanager
    def start(
        self, place: Place, environment: Environment, scratch: Path, source: Path, profile: bool
    ) -> Iterator[Guest]:
        paths = self.paths(scratch, source)
        readable = {paths.source: str(source), paths.adapter: str(bundled.ADAPTER)}
        readable |= {target: host for host, target in environment.mounts.items()}
        if profile and paths.profiler:
            readable[paths.profiler] = str(self._profiler)
        mounts = [Mount(target, host, type="bind", read_only=True) for target, host in readable.items()]
        mounts += [guest_mount(), Mount(paths.out, str(scratch / "out"), type="bind")]
        host = _limits(environment.limits, self.engine.info["NCPU"]) | {
            "network_mode": "default" if environment.network else "none",
            **confinement.capabilities(profile),
        }
        command = [place.python, "-I", "-S", *guest_call(paths.guest, "supervise", paths.out)]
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
        tags = (tag for image in self.engine.own_images() for tag in image["RepoTags"] or ())
        return [tag for tag in tags if tag.startswith(f"{REPOSITORY}:")]

    def remove(self, name: str) -> bool:
        return name.startswith(f"{REPOSITORY}:") and self.engine.remove(name)

    def remove_leftovers(self) -> int:
        return containers.remove_leftovers(self.engine)


def _uuids(limits: Limits) -> list[str]:
    return [card.uuid for card in gpus.given(limits.gpus)]


def _limits(limits: Limits, cores: int) -> dict[str, Any]:
    host: dict[str, Any] = {"shm_size": limits.shm or DEFAULT_SHM}
    if limits.cpus:
        host["nano_cpus"] = round(limits.cpus * 1e9)
    if limits.cores:
        usable = [core for core in hardware.usable_cores() if core < cores]
        chosen = usable[: limits.cores] if len(usable) >= limits.cores else range(limits.cores)
        host["cpuset_cpus"] = ",".join(map(str, chosen))
    if limits.memory:
        host |= {"mem_limit": limits.memory, "memswap_limit": limits.memory}
    if limits.gpus:
        host["device_requests"] = [DeviceRequest(device_ids=_uuids(limits), capabilities=[["gpu"]])]
    return host
