"""Removes what a command left behind when it was killed outright, or lost its engine.

Folders and mixes are found through notes in the cache, so the command that clears up must have the same
ENVLAG_CACHE and host name. `envlag clean` removes the others. An untagged image that a Dockerfile left when
it was cut short stays, since it cannot be told from one of the user's.
"""

from contextlib import suppress
from pathlib import Path

from envlag.model.errors import BuildFailed, EngineLost
from envlag.model.progress import Progress
from envlag.store import cache, temporaries


def sweep(progress: Progress) -> None:
    """Leaves alone whatever a living envlag uses, and calls the engine only if there is something to do."""
    notes = list(temporaries.abandoned())
    if not notes:
        return
    with progress.step("Removing what an earlier envlag left behind", quiet=True):
        # Containers first, since they use the rest.
        gone = _sweep_engines([note.name for note in notes if note.kind == "image"])
        for note in notes:
            note.close(settled=note.name in gone if note.kind == "image" else _sweep_files(note))


def _sweep_files(note: temporaries.Note) -> bool:
    """False where a living envlag is at work in the same place, and may be finishing the same folder."""
    from envlag.locking import conda_packages

    try:
        if note.kind == "folder":
            temporaries.remove(Path(note.name))
        elif note.kind == "unfinished":
            with cache.exclusive("folder", wait=False):
                if not Path(note.name, cache.FINISHED).exists():
                    temporaries.remove(Path(note.name))
        elif note.kind == "unpacking":
            with cache.exclusive("unpacked", wait=False):
                conda_packages.remove_half_unpacked()
    except TimeoutError:
        return False
    return True


def _sweep_engines(tags: list[str]) -> set[str]:
    from envlag.runtimes.choice import answering

    gone: set[str] = set()
    for runtime in answering():
        with suppress(EngineLost, BuildFailed):
            runtime.remove_leftovers()
            gone |= {tag for tag in tags if runtime.remove(tag)}
    return gone
