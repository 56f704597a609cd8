"""`--keep`: frees what older nights left. The state itself, and so the history, is never touched."""

import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from envlag.measure.turn import host_turn
from envlag.model.errors import BadInput, EngineLost, EnvlagError
from envlag.model.nightly import Image, NightPlan
from envlag.model.progress import Progress
from envlag.render.sentences import count
from envlag.runtimes import hardware
from envlag.runtimes.choice import connect
from envlag.store.baselines import Baselines
from envlag.store.night_folders import InUse, NightFolder, all_nights
from envlag.store.nights import states


def apply(plan: NightPlan, baselines: Baselines, keep: int, progress: Progress) -> None:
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
    with host_turn(progress), baselines.changing():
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
