"""How the state moves on: what a night leaves for the next, `--accept`, and `--keep`.

A night changes `accepted/` and `latest/` only after its report is written, so a killed one changes neither.
`--accept` passes over a cell whose last lock did not build, broke a scenario or did less work. `--keep`
spares the evidence for a known regression, and every image that an accepted lock, the last lock or a known
regression needs.
"""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Literal

from envlag.differences.kinds import differences
from envlag.differences.slots import Locked
from envlag.measure.turn import host_turn
from envlag.model.difference import Difference
from envlag.model.errors import BadInput, EngineLost, EnvlagError
from envlag.model.matrix import Matrix
from envlag.model.nightly import CellOutcome, Image, Latest, NightPlan, Snapshot
from envlag.model.progress import Progress
from envlag.render.sentences import count
from envlag.runtimes import hardware
from envlag.runtimes.choice import connect
from envlag.store.baselines import Baselines
from envlag.store.night_folders import InUse, NightFolder, all_nights
from envlag.store.nights import State, states


def remembered(before: Latest | None, plan: NightPlan, outcome: CellOutcome, folder: str) -> Latest:
    """Other nightlies may have written `before` since this one began. `folder` is the name of its own."""
    own = Latest(started=plan.started, day=plan.day, tonight=outcome.tonight)
    if before and own.is_replay and not before.is_replay:
        return before.but(replayed=outcome.tonight)
    before = before or own
    newest = before if before.started > plan.started else own
    # A file that does not say which metrics were measured speaks for all of them.
    last = before.measured.get(plan.metric) if before.measured else before.started
    if last and last > plan.started:
        return before
    found = [each.but(night=each.night or folder) for each in outcome.known if each.metric == plan.metric]
    # A night says nothing about another metric, or about what was first seen after the day that it replays.
    kept = [each for each in before.known if each.metric != plan.metric or each.since > plan.day]
    known = tuple({(each.scenario, each.metric): each for each in (*found, *kept)}.values())
    measured = before.measured | {plan.metric: plan.started}
    return newest.but(known=known, measured=measured)


@dataclass(frozen=True)
class Acceptance:
    cell: str
    result: Literal["accepted", "unchanged", "refused"]
    day: date | None = None
    changes: tuple[Difference, ...] = ()
    reason: str = ""


def accept(matrix: Matrix, root: Path, as_of: date | None = None) -> list[Acceptance]:
    """The last night's locks become the accepted ones. `as_of` is the night that the user means."""
    baselines = Baselines(State.of(root, matrix.name))
    if not baselines.state.path.is_dir():
        raise BadInput(
            f"There is no night of {matrix.name} in {root}, so nothing to accept.",
            "Run `envlag nightly` without `--accept` first, or give its `--matrix` and `--state`.",
        )
    keys = {cell.name: baselines.key(cell) for cell in matrix.cells}
    with baselines.changing():
        for each in matrix.cells:
            baselines.adopt(each)
        latest = {cell: baselines.latest(key) for cell, key in keys.items()}
        for cell, last in latest.items():
            if as_of and last and last.day != as_of and not _replay_of(last, as_of):
                raise BadInput(
                    f"The last night of {cell} is {last.day}, not {as_of}, and `--accept` measures nothing.",
                    f"Run `envlag nightly --as-of {as_of}` first, or leave out `--as-of`.",
                )
        results = [_accept(baselines, cell, keys[cell], last, as_of) for cell, last in latest.items()]
    if results and all(each.result == "refused" for each in results):
        raise BadInput(
            f"No lock can be accepted. {results[0].cell}: {results[0].reason}",
            "Run `envlag nightly` without `--accept` until the cell works.",
        )
    return results


def _replay_of(latest: Latest, day: date | None) -> Snapshot | None:
    return latest.replayed if latest.replayed and latest.replayed.day == day else None


def _accept(
    baselines: Baselines, cell: str, key: str, latest: Latest | None, as_of: date | None
) -> Acceptance:
    if not latest:
        return Acceptance(cell, "refused", reason="It has had no night yet.")
    day = as_of or latest.day
    if not (new := _replay_of(latest, as_of) or latest.tonight):
        return Acceptance(cell, "refused", latest.day, reason=f"It was broken or skipped on {latest.day}.")
    old = None
    with suppress(BadInput):  # accepting is how a damaged one is replaced
        old = baselines.accepted(key)
    if old and old.identity == new.identity:
        # The same packages may have been asked for in other words, which nights would go on remarking.
        baselines.accept(key, new.but(day=old.day))
        return Acceptance(cell, "unchanged", day)
    baselines.accept(key, new)
    baselines.write_latest(key, latest.but(known=()))
    changes = differences(Locked(old.environment, old.lock), Locked(new.environment, new.lock)) if old else ()
    return Acceptance(cell, "accepted", day, changes)


def keep_only(plan: NightPlan, baselines: Baselines, keep: int, progress: Progress) -> None:
    """Frees what older nights left. The state itself, and so the history, is never touched."""
    try:
        folders, oldest_kept = _old_folders(plan, keep)
        evidence = {known.night for latest in baselines.every_latest() for known in latest.known}
        nights = sum(_remove_folder(folder) for folder in folders if folder.path.name not in evidence)
        images = _remove_images(plan, baselines, oldest_kept, progress)
    except EnvlagError as error:
        progress.say(f"`--keep` stopped, since it cannot tell what is still needed. {error.what}")
        return
    if nights or images:
        progress.say(f"Removed the runs of {count(nights, 'older night')}, and {count(images, 'image')}.")


def _old_folders(plan: NightPlan, keep: int) -> tuple[list[NightFolder], datetime]:
    """Each shard counts its own nights. Gives the start of the oldest night that stays, too."""
    own = []
    for folder in all_nights():
        with suppress(BadInput):
            other = folder.plan()
            same = (other.state, other.matrix.name, other.shard) == (plan.state, plan.matrix.name, plan.shard)
            if same and folder.has_its_name(other):
                own.append((other.started, folder))
    own.sort(key=lambda pair: pair[0])
    kept = [started for started, _ in own[-keep:]]
    return [folder for _, folder in own[:-keep]], min([plan.started, *kept])


def _remove_folder(folder: NightFolder) -> bool:
    with suppress(InUse), folder.held():
        shutil.rmtree(folder.path, ignore_errors=True)
        return True
    return False


def _remove_images(plan: NightPlan, baselines: Baselines, before: datetime, progress: Progress) -> int:
    host = hardware.describe(None).id
    if not any(image.host == host and image.used < before for image in baselines.images()):
        return 0
    removed = 0
    with host_turn(progress), progress.step("Removing old images", quiet=True), baselines.changing():
        needed = _needed(plan.state)
        for image in baselines.images():
            if image.host == host and image.used < before and image.contents not in needed and _remove(image):
                baselines.forget_image(image)
                removed += 1
    return removed


def _needed(root: Path) -> set[str]:
    """By any matrix that keeps its state here, since two of them may share an image."""
    snapshots = []
    for baselines in map(Baselines, states(root)):
        snapshots += baselines.every_accepted()
        for latest in baselines.every_latest():
            snapshots += [*filter(None, [latest.tonight]), *(known.slow for known in latest.known)]
    return {snapshot.contents for snapshot in snapshots}


def _remove(image: Image) -> bool:
    try:
        return connect(image.runtime).remove(image.name)
    except EngineLost:
        return False
