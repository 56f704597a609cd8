"""The `local` runtime: a lock is a folder on the host, and a trial is a process in its own namespaces."""

import json
import os
import platform
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from envlag.locking.platforms import conda_platform
from envlag.model.environment import Environment, Existing
from envlag.model.errors import BuildFailed, CannotRunHere
from envlag.model.frozen import digest
from envlag.model.host import RuntimeName
from envlag.model.lock import Lock
from envlag.model.progress import Progress
from envlag.runtimes import gpus, hardware
from envlag.runtimes.contents.assembly import Assembly, keyed
from envlag.runtimes.contents.workshop import PATIENCE, workshop
from envlag.runtimes.outcomes import log_tail
from envlag.runtimes.processes import run, spawned
from envlag.runtimes.profiles import profiler
from envlag.runtimes.runtime import DEFAULT_SHM, Guest, Mixer, Paths, Place, guest_call
from envlag.store import bundled, cache, temporaries

_GUEST_PARENT = str(bundled.GUEST.parent)
_LIBRARY_PATHS = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


class LocalRuntime:
    name: RuntimeName = "local"
    enforces_memory = False
    contains_builds = False
    engine_name: str | None = None
    description: str | None = None
    folder: Path | None = None
    virtual_machine: tuple[int, int] | None = None

    def __init__(self) -> None:
        self.platform = conda_platform(platform.system(), platform.machine())

    @cached_property
    def isolates(self) -> bool:
        if sys.platform != "linux":
            return False
        with self.scratch() as scratch:
            command = _isolated([sys.executable, "-I", "-S", "-c", ""], Environment(), scratch, [])
            return run(command, _library_paths(), scratch, 60)[0] == 0

    @property
    def notices(self) -> tuple[str, ...]:
        if self.isolates:
            return ()
        return (
            "This host allows no namespaces, so local trials can reach the network, and can change the"
            " large files beside their script.",
        )

    def admit(self, environment: Environment) -> None:
        limits, fix = environment.limits, "Use `--runtime docker`."
        hardware.admit(limits, len(hardware.usable_cores()))
        if environment.base or environment.apt:
            key = "base" if environment.base else "apt"
            raise CannotRunHere(f"The {self.name} runtime builds no images, so it cannot use `{key}`.", fix)
        if limits.cpus:
            raise CannotRunHere(f"The {self.name} runtime cannot apply a CPU quota (`limits.cpus`).", fix)
        needs = {} if self.isolates else {"mounts": environment.mounts, "limits.shm": limits.shm}
        if sys.platform != "linux":
            needs |= {"limits.cores": limits.cores, "limits.memory": limits.memory}
        if key := next((key for key, value in needs.items() if value), ""):
            raise CannotRunHere(f"The local runtime cannot apply `{key}` on this host.", fix)

    def is_built(self, lock: Lock, environment: Environment) -> bool:
        return (_folder(lock) / cache.FINISHED).exists()

    def build(
        self, lock: Lock, environment: Environment, siblings: Sequence[Lock], progress: Progress
    ) -> Place:
        return self.assemble(lock, environment, progress, PATIENCE)

    def assemble(self, lock: Lock, environment: Environment, progress: Progress, patience: float) -> Place:
        folder = _folder(lock)
        if not self.is_built(lock, environment):
            if not self.contains_builds:
                _refuse_strangers_source(lock, environment)
            with ExitStack() as held:
                with progress.step("Waiting for another envlag's build", quiet=True):
                    held.enter_context(cache.exclusive("folder"))
                if not self.is_built(lock, environment):  # by another, meanwhile
                    temporaries.remove(folder)
                    with temporaries.making(folder, "unfinished"), workshop() as shop:
                        Assembly(lock, environment, self, progress, patience).make_folder(folder, shop)
                    (folder / cache.FINISHED).touch()
        return Place(str(folder), str(folder / "bin/python"), folder.name)

    @contextmanager
    def mixing(self) -> Iterator[Mixer]:
        mixer = _FolderMixer(self)
        try:
            yield mixer
        finally:
            for note in mixer.made:
                temporaries.remove(Path(note.name))
                note.close()

    def prefix(self, folder: Path) -> str:
        return str(folder)

    def run_tool(self, folder: Path, workshop: Path, module: str, argument: str, patience: float) -> None:
        command = [str(folder / "bin/python"), "-I", *guest_call(_GUEST_PARENT, module, argument)]
        variables = _variables(folder / "bin", workshop) | {"PYTHONDONTWRITEBYTECODE": "1"}
        if self.isolates:
            command = _isolated(command, Environment(), workshop, [folder])
            variables |= _library_paths()
        code, output = run(command, variables, workshop, patience)
        if code != 0:
            raise BuildFailed(f"Its log ends:{log_tail(output)}")

    def open(self, existing: Existing, apt: Sequence[str] = ()) -> Sequence[Place]:
        return [Place("", _behind_shim(existing.name), None, ours=False)]

    def scratch(self) -> AbstractContextManager[Path]:
        # A short name, since Ray puts sockets under it and their paths may not pass 107 bytes.
        return temporaries.folder(prefix="el")

    def paths(self, scratch: Path, source: Path) -> Paths:
        program = profiler()
        return Paths(
            guest=_GUEST_PARENT,
            adapter=str(bundled.ADAPTER),
            source=str(source),
            work=f"{scratch}/work",
            out=f"{scratch}/out",
            profiler=str(program) if program else None,
        )

    def confining(self, environment: Environment) -> Mapping[str, str]:
        return gpus.confining(environment.limits.gpus, environment.env)

    def start(
        self, place: Place, environment: Environment, scratch: Path, source: Path, profile: bool
    ) -> AbstractContextManager[Guest]:
        command = [place.python, "-I", "-S", *guest_call(_GUEST_PARENT, "supervise", f"{scratch}/out")]
        command += hardware.kept_to(environment.limits)
        if self.isolates:
            # A folder of ours is made of links into the cache, which a trial must not change.
            protected = [source, bundled.GUEST, *([Path(place.name)] if place.ours else [])]
            command = _isolated(command, environment, scratch, protected, place.ours)
        variables = _variables(Path(place.python).parent, scratch)
        if self.isolates or not place.ours:
            variables |= _library_paths()
        if not place.ours:
            variables |= {name: environment.env[name] for name in _LIBRARY_PATHS if name in environment.env}
            variables["PYTHONUSERBASE"] = site.getuserbase()
            # Nothing is written into it, and one that lies in the script's read-only folder is not penalised.
            variables["PYTHONPYCACHEPREFIX"] = str(cache.folder("bytecode"))
        return spawned(command, variables, scratch)

    def built(self) -> list[str]:
        return []

    def remove(self, name: str) -> bool:
        folder = Path(name)
        if folder.resolve().parent != cache.folder("folders").resolve():
            return False
        # Under another name first, so that half a folder never passes for a built one.
        with suppress(FileNotFoundError):
            shutil.rmtree(
                folder.rename(folder.with_name(f".{folder.name}-{os.getpid()}")), ignore_errors=True
            )
        return True

    def remove_leftovers(self) -> int:
        """A local trial ends with its envlag."""
        return 0


@dataclass
class _FolderMixer:
    runtime: LocalRuntime
    made: list[temporaries.Note] = field(default_factory=list)

    def start_from(self, lock: Lock, environment: Environment) -> None:
        """Every folder is links into the cache, so none is a better start than another."""

    def build(
        self, lock: Lock, environment: Environment, progress: Progress, patience: float = PATIENCE
    ) -> Place:
        if not self.runtime.is_built(lock, environment):
            self.made.append(temporaries.note("folder", str(_folder(lock))))
        return self.runtime.assemble(lock, environment, progress, patience)


def _refuse_strangers_source(lock: Lock, environment: Environment) -> None:
    # A path, an address and `blas: none` are the user's own choices, even over a paste.
    sources = [p.name for p in lock.pypi if p.is_source and p.origin == "index" and not p.build_settings]
    if sources and environment.is_untrusted:
        raise BuildFailed(
            f"The local runtime would build a paste's source packages on this host: {', '.join(sources)}.",
            "Use `--runtime docker`, which builds them in a container, or pass `--trust-paste`.",
        )


def _behind_shim(python: str) -> str:
    """A shim picks its Python by the caller's variables and folder, and a trial has neither."""
    with suppress(OSError, subprocess.SubprocessError), open(python, "rb") as file:
        if file.read(2) == b"#!":
            ask = [python, "-I", "-c", "import sys; print(sys.executable)"]
            said = subprocess.run(ask, capture_output=True, text=True, timeout=60, check=True).stdout
            return said.strip().rpartition("\n")[2] or python
    return python


def _folder(lock: Lock) -> Path:
    # The cache's own path counts, since it is written into the folder's files.
    return cache.folder("folders") / digest(cache.root(), sorted(keyed(lock)))


def _library_paths() -> dict[str, str]:
    """A Python that was not built by envlag may not start without them, as one from `module load`."""
    return {name: os.environ[name] for name in _LIBRARY_PATHS if name in os.environ}


def _variables(programs: Path, scratch: Path) -> dict[str, str]:
    (scratch / "home").mkdir(exist_ok=True)
    path = f"{programs}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
    return {"PATH": path, "HOME": str(scratch / "home"), "TMPDIR": str(scratch), "LANG": "C.UTF-8"}


def _isolated(
    command: list[str], environment: Environment, scratch: Path, protected: list[Path], ours: bool = True
) -> list[str]:
    limits = environment.limits
    (scratch / "root").mkdir(exist_ok=True)
    settings = {
        "network": environment.network,
        "shm": limits.shm or DEFAULT_SHM,
        "unset": _LIBRARY_PATHS if ours else (),
        "scratch": str(scratch),
        "root": str(scratch / "root"),
        "writable": [str(scratch), *([] if ours else [str(cache.folder("bytecode"))])],
        "read_only": [str(folder) for folder in protected],
        "mounts": environment.mounts,
    }
    return [sys.executable, "-I", "-S", *guest_call(_GUEST_PARENT, "isolate", json.dumps(settings), *command)]
