"""What a runtime must offer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import psutil

from envlag.model.environment import Environment, Existing
from envlag.model.host import RuntimeName
from envlag.model.lock import Lock
from envlag.model.progress import Progress
from envlag.runtimes.contents.workshop import PATIENCE

DEFAULT_SHM = psutil.virtual_memory().total // 2
"""As on a plain Linux host. With less than 30% of the memory, Ray puts its object store on the disk."""
GRACE = 60
"""Seconds past a deadline after which the guest itself is taken to hang."""
FAR = "ssh"
"""The name of the runtime of an interpreter on another host."""
GUEST_PARENT = "/envlag"
"""In a container."""


@dataclass(frozen=True)
class Place:
    """An image or a folder that trials can be launched in."""

    name: str
    """The image's tag, or the folder. Empty for an interpreter that the user has."""
    python: str
    content: str | None
    """Changes whenever what it holds does. None where that cannot be known."""
    ours: bool = True
    variables: Mapping[str, str] = field(default_factory=dict)
    """Those that an existing image sets."""


@dataclass(frozen=True)
class Paths:
    """Where a trial sees the things that it is given."""

    guest: str
    """The folder that holds the `guest` package."""
    adapter: str
    source: str
    work: str
    out: str
    profiler: str | None

    @staticmethod
    def in_container(has_profiler: bool) -> "Paths":
        return Paths(
            guest=GUEST_PARENT,
            adapter=f"{GUEST_PARENT}/adapter",
            source=f"{GUEST_PARENT}/source",
            work="/tmp/work",
            out=f"{GUEST_PARENT}/out",
            profiler=f"{GUEST_PARENT}/py-spy" if has_profiler else None,
        )


@dataclass(frozen=True)
class Exit:
    """How the guest itself ended."""

    output: str = ""
    out_of_memory: bool = False
    hung: bool = False
    refusal: str = ""
    """Why the runtime did not start it at all."""


class Guest(Protocol):
    """The process that supervises a trial, reached only through its input and output."""

    def send(self, text: bytes) -> None:
        """Lost if it has ended."""

    def output(self) -> Iterator[bytes]:
        """As it comes, with its errors, until it ends. Read in a thread of its own."""

    def exit(self) -> Exit:
        """Once its output has ended."""


@dataclass(frozen=True)
class Unstarted:
    """The guest that a runtime could not start."""

    why: Exit

    def send(self, text: bytes) -> None:
        pass

    def output(self) -> Iterator[bytes]:
        return iter(())

    def exit(self) -> Exit:
        return self.why


class Runtime(Protocol):
    name: RuntimeName
    platform: str
    enforces_memory: bool
    engine_name: str | None
    """The service that holds its builds and trials on a disk of its own, as a message names it."""
    virtual_machine: tuple[int, int] | None
    """The cores and the bytes of memory of the one that trials run in."""

    @property
    def description(self) -> str | None:
        """Its engine's version, for the host's record."""

    @property
    def folder(self) -> Path | None:
        """Where its builds take room outside the cache, if that is on this host."""

    @property
    def notices(self) -> tuple[str, ...]:
        """The promises that it cannot keep on this host."""

    def admit(self, environment: Environment) -> None:
        """Raises CannotRunHere where the host lacks something that the environment needs."""

    def is_built(self, lock: Lock, environment: Environment) -> bool: ...

    def build(
        self, lock: Lock, environment: Environment, siblings: Sequence[Lock], progress: Progress
    ) -> Place:
        """`siblings` are the other locks about to be built, so that what they share is stored once."""

    def mixing(self) -> AbstractContextManager["Mixer"]:
        """Whatever the mixer builds is removed at the end."""

    def open(self, existing: Existing, apt: Sequence[str] = ()) -> Sequence[Place]:
        """The interpreters to try, likeliest first."""

    def scratch(self) -> AbstractContextManager[Path]: ...

    def paths(self, scratch: Path, source: Path) -> Paths: ...

    def confining(self, environment: Environment) -> Mapping[str, str]:
        """The variables that keep a trial to its GPUs, where nothing else does."""

    def start(
        self, place: Place, environment: Environment, scratch: Path, source: Path, profile: bool
    ) -> AbstractContextManager[Guest]:
        """Runs the guest on `scratch/out/request.json`, and leaves no process behind."""

    def built(self) -> list[str]:
        """The names of the places that it has built outside the cache, newest first."""

    def remove(self, name: str) -> bool:
        """Removes a place. False where it is still in use, or is not one that envlag built."""

    def remove_leftovers(self) -> int:
        """Ends the trials of an envlag that was killed, and counts them."""


class Mixer(Protocol):
    def start_from(self, lock: Lock, environment: Environment) -> None:
        """Names something already built that mixes may be laid over."""

    def build(
        self, lock: Lock, environment: Environment, progress: Progress, patience: float = PATIENCE
    ) -> Place:
        """A package that takes over `patience` seconds to build from source fails."""


def guest_call(parent: str, module: str, *arguments: str) -> list[str]:
    """Python's arguments for calling a guest module's `main`."""
    code = f"import sys; sys.path.append({parent!r}); from guest.{module} import main; main(*sys.argv[1:])"
    return ["-B", "-c", code, *arguments]
