"""Reads a side's stack, copies pieces of it into the cache, and has a launch elsewhere use them."""

import hashlib
import json
import os
import re
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envlag.model.errors import BuildFailed
from envlag.model.frozen import digest
from envlag.model.scenario import Scenario
from envlag.model.stack import Piece, Stack
from envlag.model.survey import Profile
from envlag.runtimes.runtime import GUEST_PARENT, guest_call
from envlag.runtimes.surveys import as_surveyed
from envlag.runtimes.trials import Launch, Ready
from envlag.store import cache, temporaries

_DEADLINE = 1800
_PYTHON = """#!/bin/sh
piece=${{0%/bin/*}}
export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}$piece/lib" PYTHONNOUSERSITE=1
unset PYTHONHOME
exec "$piece/{program}" "$@"
"""
_ABSENT = "raise ModuleNotFoundError(f'No module named {__name__!r}', name=__name__)\n"


@dataclass(frozen=True)
class Copied:
    piece: Piece
    folder: Path

    @property
    def has_python(self) -> bool:
        return any(name.startswith("python/") for name in self.piece.files)


def _tool(ready: Ready, job: str, given: object) -> Launch:
    return Launch(
        Ready(ready.runtime, ready.place, as_surveyed(ready.environment)),
        Scenario(name=job, folder=cache.folder("empty")),
        _DEADLINE,
        arguments=lambda at: guest_call(at.guest, "stack", job, json.dumps(given), f"{at.out}/piece"),
    )


def stack_of(ready: Ready, profile: Profile) -> Stack:
    """Raises BuildFailed."""
    with _tool(ready, "describe", {"mapped": profile.mapped, "imported": profile.modules}) as launch:
        outcome = launch.wait().outcome
    if "stack" not in outcome.facts:
        raise BuildFailed(f"Its files could not be listed. {outcome.reason}")
    return Stack.model_validate_json(outcome.facts["stack"])


def copied(ready: Ready, piece: Piece) -> Copied:
    """Raises BuildFailed."""
    with _tool(ready, "pack", piece.files) as launch:
        outcome, archive = launch.wait().outcome, launch.out / "piece"
        if outcome.failed or archive.is_symlink() or not archive.is_file():  # an image may put anything there
            raise BuildFailed(f"Its files could not be copied. {outcome.reason}")
        with archive.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        folder = cache.folder("pieces") / digest(content, piece.model_dump())
        with cache.exclusive("folder"):
            if not (folder / cache.FINISHED).exists():
                temporaries.remove(folder)
                with temporaries.making(folder, "unfinished"):
                    _lay_out(archive, piece, folder)
                (folder / cache.FINISHED).touch()
    return Copied(piece, folder)


def _lay_out(archive: Path, piece: Piece, folder: Path) -> None:
    for name in ("bin", "lib", "site"):
        (folder / name).mkdir(parents=True)
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
    except tarfile.TarError as error:
        raise BuildFailed(f"Its files could not be unpacked: {error}") from error

    def write(name: str, text: bytes) -> None:
        (file := folder / name).unlink(missing_ok=True)
        file.write_bytes(text)
        file.chmod(0o755)

    for script in (folder / "bin").iterdir():
        if first := re.match(rb"#![^\n]*python[^\n]*", text := script.read_bytes()):
            write(f"bin/{script.name}", b"#!/usr/bin/env python" + text[first.end() :])
    for name, target in piece.links.items():
        if not os.path.lexists(folder / name):
            (folder / name).symlink_to(target)
    for name in piece.absent:  # the linker gives up at a file that is no library
        write(*(f"{name}.py", _ABSENT.encode()) if name.startswith("site/") else (name, b""))
    for program in (name for name in piece.files if name.startswith("python/bin/")):
        write("bin/python", _PYTHON.format(program=program).encode())
        for name in ("python", "python3"):  # for a command, which must find the very same one
            if not (folder / "python/bin" / name).exists():
                (folder / "python/bin" / name).symlink_to(Path(program).name)
    (folder / "empty").touch()


def using(
    ready: Ready, copies: Sequence[Copied], sites: Sequence[str] = (), preloaded: Sequence[str] | None = None
) -> Ready:
    """The earlier piece wins. `sites` are where one's Python finds the modules that no piece holds."""
    runtime, place, environment = ready.runtime, ready.place, ready.environment
    mounts, seen = dict(environment.mounts), []
    for each in copies:
        seen.append((paths := runtime.paths(each.folder, each.folder)).source)
        if paths.guest == GUEST_PARENT:
            seen[-1] = mounts[str(each.folder)] = f"/envlag-pieces/{each.folder.name}"
        mounts |= {str(each.folder / name): path for path, name in each.piece.over.items()}
    variables = {"ENVLAG_PIECES": os.pathsep.join(seen)}
    if python := next((at for at, each in zip(seen, copies, strict=True) if each.has_python), None):
        place = replace(place, python=f"{python}/bin/python")
        variables["ENVLAG_SITES"] = os.pathsep.join(sites)
    if preloaded is not None:
        variables["LD_PRELOAD"] = " ".join(preloaded)
    return replace(
        ready, place=place, environment=environment.but(env=environment.env | variables, mounts=mounts)
    )
