"""A scenario as it is at a commit: git's files from there, and the others from the working tree."""

import os
import re
import shutil
from contextlib import suppress
from itertools import islice
from pathlib import Path

from envlag.guest.mirror import is_own_folder
from envlag.model.matrix import Revision
from envlag.model.scenario import Scenario
from envlag.store.checkouts import Repository, homes

_ASIDE = ".envlag-commit"
_MOST_FILES = 20_000
_EXTENSION = re.compile(r"\.(cpython-[\w-]+|abi3)\.so$")


def at_commit(scenario: Scenario, revision: Revision, scratch: Path) -> Scenario:
    """Its folder is made of links in `scratch`, and trials only read it."""
    repository, root = Repository(revision.repository), scenario.root.resolve()
    tree, copy = repository.checkout(revision.commit), scratch / (root.name or "root")
    copy.mkdir(parents=True)
    if root.is_relative_to(repository.top):
        _link(tree / root.relative_to(repository.top), copy, is_data=False)
        # A benchmark that was committed later is as new to this commit as one that never was.
        named = (scenario.folder.resolve() / word for word in (scenario.script or "", *scenario.words))
        later = [Path(os.path.normpath(path)) for path in named if os.path.isfile(path)]
        new = [*repository.untracked(), *repository.added()]
        if revision.has_own_environment and any(
            (tree / revision.project / name).exists() for name in ("pyproject.toml", "setup.py")
        ):  # what was compiled in place would hide the commit's own build
            new = [name for name in new if not _EXTENSION.search(name)]
        for path in (*(repository.top / name for name in new), *later):
            if path.is_relative_to(root) or root.is_relative_to(path):
                _link(
                    path := max(path, root, key=lambda each: len(each.parts)), copy / path.relative_to(root)
                )
    else:
        _link(root, copy)
    own = Path()
    if root != repository.top:
        _link(tree, copy / (own := Path(_ASIDE)), is_data=False)
    return scenario.but(
        folder=copy / scenario.folder.relative_to(scenario.root),
        working_folder=scenario.working_folder and copy,
        imports=[str(own / home) for home in homes(repository.files(revision.commit), revision.project)],
        checkout=(str(repository.top), str(own)),
    )


def _link(source: Path, target: Path, is_data: bool = True) -> None:
    """What `target` holds already stays."""
    if source.is_dir() and not source.is_symlink():
        if not is_own_folder(str(source)):
            return
        if is_data and not target.exists() and any(islice(source.rglob("*"), _MOST_FILES, None)):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(source)
            return
        with suppress(PermissionError, FileExistsError, NotADirectoryError):
            target.mkdir(parents=True, exist_ok=True)
            for inner in source.iterdir():
                if not target.is_relative_to(inner):
                    _link(inner, target / inner.name, is_data)
    elif (source.is_symlink() or source.is_file()) and not os.path.lexists(target):
        with suppress(PermissionError, FileExistsError, NotADirectoryError):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(source, target, follow_symlinks=False)
            except OSError:  # another file system
                shutil.copy2(source, target, follow_symlinks=False)
