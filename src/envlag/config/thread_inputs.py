"""What a thread takes from the user: `inputs:` and `--input NAME=PATH` -> mounts and parameters."""

import itertools
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from envlag.config.files import InputKeys
from envlag.config.keys import known_name
from envlag.model.errors import BadInput
from envlag.model.frozen import digest
from envlag.model.matrix import Matrix
from envlag.model.thread import Input
from envlag.store.runs import results_folder
from envlag.text.nodes import argument, shown, suggest

_MOST_FILES = 20_000


def declared(name: str, keys: InputKeys, matrix: Matrix) -> Input:
    node = keys.at()
    if not re.fullmatch(r"\w[\w-]*", name):
        raise node.key_error(f"{shown(name)} cannot name an input", "Use letters, digits, `-` and `_`.")
    if cell := next((cell for cell in matrix.cells if name in cell.environment.params), None):
        raise node.key_error(
            f"cell {cell.name} sets the parameter `{name}`, which would hide this input",
            "Rename one of them.",
        )
    names = [scenario.name for scenario in matrix.scenarios]
    return Input(
        name=name,
        says=keys.says.rstrip("."),
        scenarios=tuple(known_name(item, names, "matrix's scenarios") for item in keys.scenarios),
        at=keys.place or f"/inputs/{name}",
        with_folder=keys.with_folder,
    )


def supplied(inputs: Sequence[Input], typed: Sequence[str]) -> tuple[Input, ...]:
    paths = _paths(inputs, typed)
    found = (each.but(path=paths.get(each.name)) for each in inputs)
    return tuple(each.but(stamp=_stamp(each)) for each in found)


def check_unchanged(stored: Sequence[Input], typed: Sequence[str], run: str) -> None:
    """A resumed run keeps its inputs. The flags may repeat them."""
    paths = _paths(stored, typed)
    for each in stored:
        if paths.get(each.name, each.path) != each.path:
            was = f"with `--input {each.name}={each.path}`" if each.path else f"without `--input {each.name}`"
            raise BadInput(f"{run} was run {was}.", "Leave out `--input`, or start a new run.")
        if _stamp(each) != each.stamp:
            raise BadInput(
                f"The input `{each.name}`, {each.mounted}, has changed or moved since {run} began.",
                "Start a new run: its samples could not be pooled with the stored ones.",
            )


def _paths(inputs: Sequence[Input], typed: Sequence[str]) -> dict[str, Path]:
    known = {each.name: each for each in inputs}
    paths: dict[str, Path] = {}
    for text in typed:
        name, _, place = text.partition("=")
        if not known:
            raise BadInput("This thread takes no input.", "Leave out `--input`.")
        if not place:
            raise BadInput(
                f"`--input` cannot be {shown(text)}.", f"Write NAME=PATH. The inputs are: {', '.join(known)}."
            )
        if name not in known:
            raise BadInput(f"This thread has no input {shown(name)}.", suggest(name, known, "inputs"))
        if name in paths:
            raise BadInput(f"`--input {name}` is given twice.", "Keep one of them.")
        # What lies beside a link is not what lies beside its target.
        path = paths[name] = Path(os.path.realpath(argument(place).path(place)))
        fix = f"Give {known[name].says}."
        if not os.access(path, os.R_OK):
            problem = "cannot be read" if os.path.exists(path) else "does not exist"
            raise BadInput(f"`--input {name}`: {shown(str(path))} {problem}.", fix)
        if known[name].with_folder and path.is_dir():
            raise BadInput(f"`--input {name}`: {shown(str(path))} is a folder, and a file is wanted.", fix)
    return paths


def _stamp(given: Input) -> str:
    """Of names, sizes and dates, since an input can be many gigabytes."""
    if not (given.path and given.mounted and os.path.exists(given.path)):
        return ""
    seen = []
    for path in itertools.islice(_files(given.mounted), _MOST_FILES):
        with suppress(OSError):
            status = path.stat()
            seen.append((os.fsencode(path).hex(), status.st_size, status.st_mtime_ns))
    return digest(seen)


def _files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    results = Path(os.path.realpath(results_folder()))  # a run beside its input must not change it
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and Path(folder, name) != results)
        yield from (Path(folder, name) for name in sorted(names))


def handed_over(inputs: Sequence[Input], matrix: Matrix) -> Matrix:
    """Each input mounted in the cells that its scenarios run in, and named in those scenarios' `params`."""
    cells, scenarios = {cell.name: cell for cell in matrix.cells}, {s.name: s for s in matrix.scenarios}
    # A host path has one place in a trial, also where two inputs share it.
    places = {host: to for cell in matrix.cells for host, to in cell.environment.mounts.items()}
    for each in inputs:
        if not (each.path and (users := [name for name in each.scenarios if name in scenarios])):
            continue
        host, inside = str(each.mounted), posixpath.join(each.at, each.path.name)
        target = places.setdefault(host, each.at if each.with_folder else inside)
        if any(to == target and other != host for other, to in places.items()):
            raise BadInput(f"{target} is in two mounts.", f"Give the input `{each.name}` another `at`.")
        value = posixpath.join(target, each.path.name) if each.with_folder else target
        for name in users:
            scenarios[name] = scenarios[name].but(params=scenarios[name].params | {each.name: value})
            for cell in (cells[paired] for paired in matrix.pairs[name]):
                mounts = cell.environment.mounts | {host: target}
                cells[cell.name] = cell.but(environment=cell.environment.but(mounts=mounts))
    return matrix.but(cells=tuple(cells.values()), scenarios=tuple(scenarios.values()))
