"""The bodies of `list` and `clean`."""

from pathlib import Path

from envlag.cli.tables import table
from envlag.cli.terminal import Terminal, nearby
from envlag.config.matrices import load_matrix
from envlag.config.scenarios import load_scenario
from envlag.config.threads import load_thread
from envlag.jobs import stored
from envlag.model.errors import BadInput
from envlag.model.quantities import format_size
from envlag.render.morning import title
from envlag.render.sentences import count
from envlag.store import bundled, cache
from envlag.store.night_folders import NightFolder, all_nights
from envlag.store.runs import RunFolder
from envlag.store.spread import every_run

_RUNS_SHOWN = 10


def list_all(screen: Terminal) -> None:
    matrices = {name: load_matrix(name).description for name in bundled.matrix_names()}
    scenarios = {name: load_scenario(name, Path.cwd()).description for name in bundled.scenario_names()}
    threads = {name: load_thread(name)[0].source for name in bundled.thread_names()}
    runs = {str(run.path): _summary(run) for run in every_run()}
    nights = {str(night.path): _night_summary(night) for night in all_nights()}
    runs = dict(sorted((runs | nights).items())) if nights else runs
    recent = {nearby(Path(path)): text for path, text in list(runs.items())[-_RUNS_SHOWN:]}
    heading = f"last {_RUNS_SHOWN} of {len(runs)} runs" if len(runs) > _RUNS_SHOWN else "run"
    tables = {"matrix": matrices, "scenario": scenarios, "thread": threads, heading: recent}
    for name, entries in tables.items():
        if entries:
            rows = table(name, "")
            rows.columns[0].overflow = "fold"
            for entry in entries.items():
                rows.add_row(*entry)
            screen.out.print(rows)
            screen.line()
    images, size = stored.image_tags(stored.engine_or_none()), stored.size_of(cache.own_folders())
    screen.line(f"{count(len(images), 'image')} in Docker, and {format_size(size)} in {cache.root()}.")
    cached = {"cache": str(cache.root()), "cache_bytes": size}
    named = {"matrices": matrices, "scenarios": scenarios, "threads": threads}
    screen.emit({**named, "runs": runs, "images": images, **cached})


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


def clean(screen: Terminal, downloads: bool, runs: bool, dry: bool) -> None:
    done = stored.clean(screen, downloads=downloads, runs=runs, dry=dry)
    leftovers = f", {count(done.containers, 'leftover container')}" if done.containers else ""
    verb = "Would remove" if dry else "Removed"
    screen.line(
        f"{verb} {count(len(done.images), 'image')}{leftovers} and {format_size(done.freed)} of files."
    )
    if dry and done.images:
        screen.line(
            f"That is every image of envlag's in the engine, whoever built it: {', '.join(done.images)}"
        )
    if done.in_use:
        screen.line(f"Kept, since a container or an image uses them: {', '.join(done.in_use)}")
    if not done.engine_answered:
        screen.line("No Docker engine answers, so its images were not looked at.")
    if kept := [flag for flag, given in (("downloads", downloads), ("runs", runs)) if not given]:
        screen.line(
            f"Kept: {' and '.join(kept)}. Add {' or '.join(f'`--{flag}`' for flag in kept)} to remove them."
        )
    screen.emit({"images": done.images, "in_use": done.in_use, "folders": done.folders, "bytes": done.freed})
