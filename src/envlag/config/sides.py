"""What is compared -> cells. A side is an ENV, or `git:REV`: a commit with its environment."""

import re
from collections.abc import Sequence
from pathlib import Path

from envlag.config.environments import EnvironmentReader, environment_name
from envlag.config.projects import is_project
from envlag.model.environment import Environment
from envlag.model.errors import BadInput
from envlag.model.frozen import digest
from envlag.model.matrix import Cell, Revision
from envlag.store.checkouts import SUBMODULE, Repository, homes, out_of_reach

_LISTS_DEPENDENCIES = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|\.python-version|environment\.ya?ml|pylock\.toml|conda-lock\.yml)$"
    r"|(requirements|constraints).*\.(txt|in)$|\.(lock|whl)$"
)
_IS_COMPILED = re.compile(
    r"(?i)(^|/)(CMakeLists\.txt|meson\.(build|options)|Cargo\.toml)$"
    r"|\.(c|cc|cpp|cxx|h|hh|hpp|cu|cuh|pyx|pxd|pxi|rs|f|f90|cmake)(\.(in|src|tp))?$"
)
_Files = dict[str, tuple[str, str]]


def read_sides(texts: Sequence[str], reader: EnvironmentReader, shared: str = "") -> list[Cell]:
    """`shared` is the ENV that every commit gets in place of its own."""
    is_commit = [len(texts) > 1 and text.startswith("git:") for text in texts]
    if shared and not any(is_commit):
        raise BadInput("`--env` is the environment for `git:REV` sides, and there is none.", "Leave it out.")
    cells, built = [], dict[str, Environment]()
    for text, at_commit in zip(texts, is_commit, strict=True):
        if not at_commit:
            cells.append(Cell(name=environment_name(text), environment=reader.load(text)[0]))
            continue
        revision = _revision(text, reader, has_own_environment=not shared)
        if (key := recipe(revision)) not in built:
            built[key] = reader.load(shared)[0] if shared else environment_at(revision)
        name = re.sub(r"^([0-9a-f]{7})[0-9a-f]{33,}$", r"\1", text.removeprefix("git:").strip())
        cells.append(Cell(name=name, environment=built[key], revision=revision))
    reader.check_used([cell.environment for cell in cells])
    return cells


def _revision(text: str, reader: EnvironmentReader, *, has_own_environment: bool) -> Revision:
    if not (name := text.removeprefix("git:").strip()):
        raise BadInput("`git:` names no commit.", "Write the like of `git:main` or `git:HEAD~3`.")
    here = Path.cwd().resolve()
    repository = Repository.around(here)
    inside = (folder for folder in (here, *here.parents) if folder.is_relative_to(repository.top))
    return Revision(
        repository=repository.top,
        commit=repository.commit(name),
        project=next(filter(is_project, inside), repository.top).relative_to(repository.top).as_posix(),
        has_own_environment=has_own_environment,
        extras=reader.extras,
        groups=reader.groups,
        cpu_builds=reader.cpu_builds,
    )


def environment_at(revision: Revision) -> Environment:
    """A repository that says nothing of its dependencies has none."""
    folder = Repository(revision.repository).checkout(revision.commit) / revision.project
    reader = EnvironmentReader(False, revision.extras, revision.groups, revision.cpu_builds)
    return reader.load(str(folder))[0] if is_project(folder) else Environment()


def recipe(revision: Revision) -> str:
    """Commits with the same one share a build, since their Python code is imported from their own files."""
    if not revision.has_own_environment:
        return ""
    files = Repository(revision.repository).files(revision.commit)
    return digest(
        compiled_parts(revision), {p: file for p, file in files.items() if _LISTS_DEPENDENCIES.search(p)}
    )


def compiled_parts(revision: Revision) -> str:
    files = Repository(revision.repository).files(revision.commit)
    return digest(_installed(files, revision.project) if homes(files, revision.project) else files)


def _installed(files: _Files, project: str) -> _Files:
    """Those that take effect only through an install."""
    lost = set(out_of_reach(files, project))
    return {
        p: file for p, file in files.items() if file[0] == SUBMODULE or _IS_COMPILED.search(p) or p in lost
    }


def passed_over(cells: Sequence[Cell]) -> list[str]:
    """The files in which commits differ, to no effect since `--env` installs none of them."""
    held = []
    for revision in (cell.revision for cell in cells if cell.revision):
        if not revision.has_own_environment:
            files = Repository(revision.repository).files(revision.commit)
            lists = {path: file for path, file in files.items() if _LISTS_DEPENDENCIES.search(path)}
            held.append(set((_installed(files, revision.project) | lists).items()))
    return sorted({path for each in held for path, _ in each ^ held[0]})
