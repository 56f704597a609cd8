"""`list` and `clean`: what envlag has stored, of which only its own is ever removed."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from envlag.config.matrices import load_matrix
from envlag.config.scenarios import load_scenario
from envlag.config.threads import load_thread
from envlag.jobs.answer import Answer
from envlag.jobs.nightly.view import title
from envlag.measure.turn import host_turn
from envlag.model.errors import BadInput
from envlag.model.progress import Progress
from envlag.model.quantities import format_size
from envlag.model.shell import nearby
from envlag.render.blocks import Block, Items, Paragraph, Table
from envlag.render.sentences import count
from envlag.runtimes.choice import answering
from envlag.store import bundled, cache
from envlag.store.night_folders import NightFolder, all_nights
from envlag.store.runs import RunFolder
from envlag.store.spread import SpreadFolder, every_run

_KEPT = ("locks", "turns", "temporaries")
"""An undated lock cannot be made again, and it is small."""
_RUNS_SHOWN = 10


class ListAnswer(Answer):
    matrices: dict[str, str]
    scenarios: dict[str, str]
    threads: dict[str, str]
    runs: dict[str, str]
    images: list[str]
    cache: str
    cache_bytes: int

    def view(self, program: str) -> Sequence[Block]:
        recent = [(nearby(Path(path)), text) for path, text in list(self.runs.items())[-_RUNS_SHOWN:]]
        heading = f"last {_RUNS_SHOWN} of {len(self.runs)} runs" if len(self.runs) > _RUNS_SHOWN else "run"
        images, size = count(len(self.images), "image"), format_size(self.cache_bytes)
        return [
            Table(("matrix", "what it compares"), list(self.matrices.items())),
            Table(("scenario", "what it times"), list(self.scenarios.items())),
            Table(("thread", "source"), list(self.threads.items())),
            Table((heading, "of"), recent),
            Paragraph(f"{images} in the engines, and {size} in {self.cache}."),
        ]


class CleanAnswer(Answer):
    images: list[str]
    in_use: list[str]
    folders: list[str]
    bytes: int
    """In the folders."""
    _dry: bool
    _containers: int
    _engine_answered: bool
    _kept: list[str]
    """The flags that would remove more."""

    def view(self, program: str) -> Sequence[Block]:
        verb, images = "Would remove" if self._dry else "Removed", count(len(self.images), "image")
        leftovers = f", {count(self._containers, 'leftover container')}" if self._containers else ""
        lines = [f"{verb} {images}{leftovers} and {format_size(self.bytes)} of files."]
        if self._dry and self.images:
            tags = ", ".join(self.images)
            lines.append(f"That is every image of envlag's in the engine, whoever built it: {tags}")
        if self.in_use:
            lines.append(f"Kept, since a container or an image uses them: {', '.join(self.in_use)}")
        if not self._engine_answered:
            lines.append("No Docker engine answers, so its images were not looked at.")
        if self._kept:
            flags = " or ".join(f"`--{flag}`" for flag in self._kept)
            lines.append(f"Kept: {' and '.join(self._kept)}. Add {flags} to remove them.")
        return [Items(lines)]


def list_all() -> ListAnswer:
    runs = {str(run.path): _summary(run) for run in every_run()}
    nights = {str(night.path): _night_summary(night) for night in all_nights()}
    return ListAnswer(
        matrices={name: load_matrix(name).description for name in bundled.matrix_names()},
        scenarios={name: load_scenario(name, Path.cwd()).description for name in bundled.scenario_names()},
        threads={name: load_thread(name)[0].source for name in bundled.thread_names()},
        runs=dict(sorted((runs | nights).items())) if nights else runs,
        images=[name for runtime in answering() for name in runtime.built()],
        cache=str(cache.root()),
        cache_bytes=size_of(cache.own_folders()),
    )


def _summary(run: RunFolder) -> str:
    try:
        plan, result = run.plan(), run.result()
    except BadInput:
        return "cannot be read"
    return plan.matrix.name + ("" if result and result.complete else " (unfinished)")


def _night_summary(folder: NightFolder) -> str:
    try:
        night = folder.night()
    except BadInput:
        return "cannot be read"
    return title(night) + ("" if night.complete else " (unfinished)")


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


def clean(progress: Progress, *, downloads: bool, runs: bool, dry: bool) -> CleanAnswer:
    runtimes = answering()
    with host_turn(progress):
        folders = [
            folder
            for folder in cache.own_folders()
            if folder.name in ("folders", "workshops", "surveys", "bytecode", "images", "checkouts", "pieces")
            or (downloads and folder.name not in _KEPT)
        ]
        if runs:
            own = (r for r in every_run() if isinstance(r, SpreadFolder) or (r.path / "host.json").exists())
            folders += [run.path for run in own]
            folders += [night.path for night in all_nights() if not night.is_held()]
        with progress.step("Measuring the cache", quiet=True):
            tags, freed = [(tag, each) for each in runtimes for tag in each.built()], size_of(folders)
        containers, in_use = 0, []
        if not dry:
            with progress.step("Removing the images and folders", quiet=True):
                containers = sum(runtime.remove_leftovers() for runtime in runtimes)
                in_use = [tag for tag, runtime in tags if not runtime.remove(tag)]
                for folder in folders:
                    shutil.rmtree(folder, ignore_errors=True)
    answered = any(runtime.engine_name for runtime in runtimes)
    removed = [tag for tag, _ in tags if tag not in in_use]
    answer = CleanAnswer(images=removed, in_use=in_use, folders=list(map(str, folders)), bytes=freed)
    answer._dry, answer._containers, answer._engine_answered = dry, containers, answered
    answer._kept = [flag for flag, given in (("downloads", downloads), ("runs", runs)) if not given]
    return answer
