"""`--accept`: the last night's locks become the accepted ones. Nothing is resolved or measured."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from envlag.differences.kinds import differences
from envlag.differences.slots import Locked
from envlag.model.difference import Difference
from envlag.model.errors import BadInput
from envlag.model.matrix import Matrix
from envlag.model.nightly import Latest, Snapshot
from envlag.store.baselines import Baselines
from envlag.store.nights import State


@dataclass(frozen=True)
class Acceptance:
    cell: str
    result: Literal["accepted", "unchanged", "refused"]
    day: date | None = None
    changes: tuple[Difference, ...] = ()
    reason: str = ""


def accept(matrix: Matrix, root: Path, as_of: date | None = None) -> list[Acceptance]:
    """`as_of`, if given, is the night that the user means."""
    baselines = Baselines(State.of(root, matrix.name))
    if not baselines.state.path.is_dir():
        raise BadInput(
            f"There is no night of {matrix.name} in {root}, so nothing to accept.",
            "Run `envlag nightly` without `--accept` first, or give its `--matrix` and `--state`.",
        )
    with baselines.changing():
        latest = {cell.name: baselines.latest(cell.name) for cell in matrix.cells}
        for cell, last in latest.items():
            if as_of and last and last.day != as_of and not _replay_of(last, as_of):
                raise BadInput(
                    f"The last night of {cell} is {last.day}, not {as_of}, and `--accept` measures nothing.",
                    f"Run `envlag nightly --as-of {as_of}` first, or leave out `--as-of`.",
                )
        return [_accept(baselines, cell, last, as_of) for cell, last in latest.items()]


def _replay_of(latest: Latest, day: date | None) -> Snapshot | None:
    return latest.replayed if latest.replayed and latest.replayed.day == day else None


def _accept(baselines: Baselines, cell: str, latest: Latest | None, as_of: date | None) -> Acceptance:
    if not latest:
        return Acceptance(cell, "refused", reason="It has had no night yet.")
    day = as_of or latest.day
    if not (new := _replay_of(latest, as_of) or latest.tonight):
        return Acceptance(cell, "refused", latest.day, reason=f"It was broken or skipped on {latest.day}.")
    old = None
    with suppress(BadInput):  # accepting is how a damaged one is replaced
        old = baselines.accepted(cell)
    if old and old.identity == new.identity:
        # The same packages may have been asked for in other words, which nights would go on remarking.
        baselines.accept(cell, new.model_copy(update={"day": old.day}))
        return Acceptance(cell, "unchanged", day)
    baselines.accept(cell, new)
    baselines.write_latest(cell, latest.model_copy(update={"known": ()}))
    changes = differences(Locked(old.environment, old.lock), Locked(new.environment, new.lock)) if old else ()
    return Acceptance(cell, "accepted", day, changes)
