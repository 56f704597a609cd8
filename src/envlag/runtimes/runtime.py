"""What the two runtimes have in common."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import psutil

from envlag.model.environment import Environment, Existing
from envlag.model.host import RuntimeName
from envlag.model.lock import Lock
from envlag.model.progress import Progress

DEFAULT_SHM = psutil.virtual_memory().total // 2
"""As on a plain Linux host. With less than 30% of the memory, Ray puts its object store on the disk."""
GRACE = 60
"""Seconds past a deadline after which the guest itself is taken to hang."""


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


@dataclass(frozen=True)
class Exit:
    """How the guest itself ended."""

    output: str
    out_of_memory: bool = False
    hung: bool = False
    refusal: str = ""
    """Why the runtime did not start it at all."""


class Runtime(Protocol):
    name: RuntimeName
    platform: str
    enforces_memory: bool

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

    def open(self, existing: Existing) -> Sequence[Place]:
        """The interpreters to try, likeliest first."""

    def scratch(self) -> AbstractContextManager[Path]: ...

    def paths(self, scratch: Path, source: Path) -> Paths: ...

    def supervise(
        self,
        place: Place,
        environment: Environment,
        scratch: Path,
        source: Path,
        timeout: float,
        profile: bool,
    ) -> Exit:
        """Runs the guest on `scratch/out/request.json`, and leaves no process behind."""


class Mixer(Protocol):
    def start_from(self, lock: Lock, environment: Environment) -> None:
        """Names something already built that mixes may be laid over."""

    def build(self, lock: Lock, environment: Environment, progress: Progress) -> Place: ...


def guest_call(parent: str, module: str, *arguments: str) -> list[str]:
    """Python's arguments for calling a guest module's `main`."""
    code = f"import sys; sys.path.append({parent!r}); from guest.{module} import main; main(*sys.argv[1:])"
    return ["-B", "-c", code, *arguments]
