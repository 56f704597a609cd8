"""What the driver and a node's runner tell each other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from envlag.measure.cluster.parcels import Parcel, Site
from envlag.model.environment import Environment
from envlag.model.frozen import Frozen
from envlag.model.host import RuntimeName
from envlag.model.lock import Lock
from envlag.model.progress import Progress


@dataclass(frozen=True)
class Need:
    """What a host must be able to do."""

    environments: tuple[Environment, ...]
    locks: tuple[Lock | None, ...]
    """One for each environment, where the job brings it."""
    runtime: RuntimeName | None = None


@dataclass(frozen=True)
class Ask:
    """Which of these jobs can you take?"""

    needs: Mapping[str, Need]
    own_mounts: frozenset[str]


@dataclass(frozen=True)
class Offer:
    name: str
    host: str
    refusals: Mapping[str, str]


@dataclass(frozen=True)
class Begin:
    call: Callable[[Site, Progress], Frozen]
    files: Parcel
    home: Path
    own_mounts: frozenset[str]


@dataclass(frozen=True)
class Said:
    text: str


@dataclass(frozen=True)
class Returned:
    record: Frozen
    files: Parcel


@dataclass(frozen=True)
class Raised:
    reason: str
