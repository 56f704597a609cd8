"""Advice: the settings that may be searched, what was tried, and what to change."""

import math
from collections.abc import Iterable
from typing import Literal

from pydantic import JsonValue

from envlag.model.errors import BadInput
from envlag.model.frozen import Frozen

THREADS, DEVICE = "threads", "device"
"""The settings that every scenario has."""
_MOST_COMBINATIONS = 20_000


def check_size(values: Iterable[int]) -> None:
    """`values` counts those of each setting."""
    if (size := math.prod(values)) > _MOST_COMBINATIONS:
        raise BadInput(
            f"These settings make {size:,} combinations, and at most {_MOST_COMBINATIONS:,} are searched.",
            "Give `--vary` fewer values, or leave a setting alone with `--keep`.",
        )


class Searchable(Frozen):
    """A parameter that its scenario offers to `advise`."""

    values: tuple[JsonValue, ...]
    at_most: Literal["cores", "gpus"] | None = None
    """Larger values than the host has of these are not tried. With `gpus`, the trial gets that many."""
    needs: dict[str, str] = {}
    """A value -> the package without which it cannot run."""
    changes_learning: bool = False


class Wishes(Frozen):
    """What the command line says about the search."""

    vary: dict[str, tuple[JsonValue, ...]] = {}
    """`threads`, `env.NAME`, `params.NAME`, `limits.NAME` or `args.NAME` -> its values."""
    keep: tuple[str, ...] = ()
    change_learning: bool = False


class Value(Frozen):
    label: str
    sets: dict[str, JsonValue] = {}
    """Keyed as in `Wishes.vary`. Null unsets a variable or a limit."""
    number: float | None = None
    """Where it has one, values that are near each other are taken to behave alike."""


class Setting(Frozen):
    name: str
    values: tuple[Value, ...]
    """The first is the starting point's."""
    changes_learning: bool = False


class Space(Frozen):
    format: Literal[1] = 1
    settings: tuple[Setting, ...]
    left_out: tuple[str, ...] = ()
    """What is not searched, and why."""


class Change(Frozen):
    name: str
    before: str
    after: str
    changes_learning: bool = False


class Tried(Frozen):
    cell: str
    values: tuple[str, ...]
    """A label for each of the space's settings."""
    launches: int
    """In the search."""
    ratio: float | None = None
    """The search's estimate of its cost over the starting point's. Never a verdict."""
    problem: str = ""
    """Why it was dropped."""


class Advice(Frozen):
    outcome: Literal["change", "no_change", "inconclusive"]
    reason: str = ""
    """Why no change is advised."""
    changes: tuple[Change, ...] = ()
    """Only ever what was confirmed."""
    commands: tuple[str, ...] = ()
    file: str | None = None
    """In the run's folder: the environment with the changes."""
    space: Space = Space(settings=())
    tried: tuple[Tried, ...] = ()
    """The most promising first."""
