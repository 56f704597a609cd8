"""What envlag has stored, and freeing it. Only what envlag made is ever removed."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from envlag.measure.turn import host_turn
from envlag.model.errors import EngineLost
from envlag.model.progress import Progress
from envlag.runtimes.docker.containers import remove_leftovers
from envlag.runtimes.docker.engine import REPOSITORY, Engine
from envlag.store import cache
from envlag.store.night_folders import all_nights
from envlag.store.spread import SpreadFolder, every_run

_KEPT = ("locks", "turns", "temporaries")
"""An undated lock cannot be made again, and it is small."""


@dataclass(frozen=True)
class Cleaned:
    images: list[str]
    in_use: list[str]
    containers: int
    folders: list[Path]
    freed: int
    """Bytes, in the folders."""
    engine_answered: bool


def engine_or_none() -> Engine | None:
    try:
        return Engine()
    except EngineLost:
        return None


def image_tags(engine: Engine | None) -> list[str]:
    """Newest first."""
    tags = (tag for image in (engine.own_images() if engine else ()) for tag in image["RepoTags"] or ())
    return [tag for tag in tags if tag.startswith(f"{REPOSITORY}:")]


def size_of(folders: list[Path]) -> int:
    """A file with several names counts once."""
    sizes = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                try:
                    status = os.lstat(f"{parent}/{name}")
                except OSError:
                    continue
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def clean(progress: Progress, *, downloads: bool, runs: bool, dry: bool) -> Cleaned:
    engine = engine_or_none()
    with host_turn(progress):
        folders = [
            folder
            for folder in cache.own_folders()
            if folder.name in ("folders", "workshops", "surveys", "bytecode")
            or (downloads and folder.name not in _KEPT)
        ]
        if runs:
            own = (r for r in every_run() if isinstance(r, SpreadFolder) or (r.path / "host.json").exists())
            folders += [run.path for run in own]
            folders += [night.path for night in all_nights() if not night.is_held()]
        tags, freed = image_tags(engine), size_of(folders)
        if dry:
            return Cleaned(tags, [], 0, folders, freed, engine is not None)
        containers = remove_leftovers(engine) if engine else 0
        with progress.step("Removing", quiet=True):
            in_use = [tag for tag in tags if engine and not engine.remove(tag)]
            for folder in folders:
                shutil.rmtree(folder, ignore_errors=True)
    removed = [tag for tag in tags if tag not in in_use]
    return Cleaned(removed, in_use, containers, folders, freed, engine is not None)
