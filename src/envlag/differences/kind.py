"""What a kind of difference must be able to do: list, apply, describe and undo itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from envlag.differences.slots import Locked
from envlag.model.difference import Difference, KindName
from envlag.model.environment import Environment


@dataclass(frozen=True)
class Change:
    """A difference between two locked environments, with what it takes to swap it."""

    kind: "Kind"
    difference: Difference
    slots: frozenset[str] = frozenset()
    """The packages that it stands for."""
    undo: tuple["Undo", ...] | None = None
    """Where it was found in the two sides' files, and no environment file says it."""


@dataclass(frozen=True)
class Fix:
    """The slow side with some differences undone."""

    fast: Locked
    slow: Locked
    fixed: Locked
    """The mix that was confirmed."""
    undone: tuple[Change, ...]
    has_conda: bool = True
    """conda manages the slow side."""


class Undo(NamedTuple):
    """A line to paste. Those that name a package are joined, one line for each program."""

    line: str
    package: str = ""


class Kind(ABC):
    name: ClassVar[KindName]
    prior: ClassVar[float]
    """How early a search tries it, before any evidence."""
    has_releases: ClassVar[bool] = False
    absent: ClassVar[str] = "unset"

    @abstractmethod
    def list(self, before: Locked, after: Locked, claimed: frozenset[str]) -> Iterator[Change]:
        """`claimed` are the packages that the kinds before it stand for."""

    def claims(self, before: Locked, after: Locked) -> frozenset[str]:
        """The packages that are this kind's, and so no differences of their own."""
        return frozenset()

    def apply(self, change: Change, mix: Environment, slow: Environment) -> Environment:
        """`mix` with the slow side's setting. Packages need none: they follow the change's slots."""
        return mix

    def is_asked(self, change: Change, before: Locked, after: Locked) -> bool:
        """Whether the environments ask for it, and the solver did not just bring it along."""
        return True

    def in_originals(self, difference: Difference, originals: Mapping[str, Difference]) -> Difference | None:
        """What a difference between rebuilt copies is between the sides that they copy."""
        return difference

    def label(self, name: str) -> str:
        return name

    def spelled(self, value: str | None) -> str:
        return self.absent if value is None else value or '""'

    def setting(self, name: str, value: str | None) -> str:
        """One side of it, to follow "with": `numpy 2.1.0`, `OMP_NUM_THREADS=1` or `no numba`."""
        return f"no {self.label(name)}" if value is None else f"{self.label(name)} {value}"

    @abstractmethod
    def commands(self, change: Change, fix: Fix) -> Iterator[Undo]:
        """What undoes it on the slow side."""

    def keys(self, change: Change, fix: Fix) -> dict[str, object]:
        """What undoes it in an environment file, beside its settings and pins."""
        return {}

    def pins(self, change: Change, fix: Fix) -> frozenset[str]:
        """The packages that such a file must pin."""
        return frozenset()

    def change(
        self, name: str, before: str | None, after: str | None, slots: frozenset[str] = frozenset()
    ) -> Change:
        return Change(self, Difference(kind=self.name, name=name, before=before, after=after), slots)
