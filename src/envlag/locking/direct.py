"""Requirements that name a path or an address, not a project on an index."""

import hashlib
import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from envlag.locking.addresses import without_secrets
from envlag.model.errors import BadInput
from envlag.model.frozen import digest

_OUTPUTS = ("build", "dist", "results")


@dataclass(frozen=True)
class Direct:
    place: str
    """An absolute path, or an address."""
    name: str = ""
    """Empty for a path."""
    extras: str = ""
    marker: str = ""


def parse(text: str) -> Direct | None:
    if path := re.fullmatch(r"(/.*?)(\[[\w,.-]*\])?", text):
        return Direct(path[1], extras=path[2] or "")
    requirement = Requirement(text)
    if not requirement.url:
        return None
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return Direct(requirement.url, canonicalize_name(requirement.name), extras, str(requirement.marker or ""))


def content(text: str) -> str:
    """A requirement in a form that changes when, and only when, what it asks for does."""
    direct = parse(text)
    if direct is None:
        requirement = Requirement(text)
        requirement.name = canonicalize_name(requirement.name)
        return str(requirement)
    if direct.name:
        return f"{direct.name}{direct.extras} @ {digest(without_secrets(direct.place), direct.marker)}"
    path = Path(direct.place)
    try:
        if path.is_dir():
            hashes = [(name, _sha256(path / name)) for name in project_files(path)]
            return f"project{direct.extras} @ {digest(hashes)}"
        return f"{path.name.split('-')[0]}{direct.extras} @ {digest(path.name, _sha256(path))}"
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename}: {error.strerror}.", "Correct `pip`.") from None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def project_files(project: Path) -> list[str]:
    """Relative paths, without what git ignores, hidden folders, environments and build outputs."""
    names = []
    for parent, folders, files in os.walk(project):
        here = Path(parent)
        folders[:] = [name for name in folders if _is_source(here / name, top=here == project)]
        kept = (here / name for name in files if name != ".git" and (here / name).is_file())
        names += [path.relative_to(project).as_posix() for path in kept]
    ignored = _ignored(project, names)
    # A project that is itself ignored, such as one under `vendor/`, is still wanted.
    return sorted(names if ignored & {"pyproject.toml", "setup.py"} else set(names) - ignored)


def _is_source(folder: Path, *, top: bool) -> bool:
    if folder.name.startswith(".") or folder.name.endswith((".egg-info", "__pycache__")):
        return False
    if top and folder.name in _OUTPUTS and not (folder / "__init__.py").exists():
        return False
    return not any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))


def _ignored(project: Path, names: list[str]) -> set[str]:
    with suppress(OSError):
        command = ["git", "check-ignore", "-z", "--stdin"]
        done = subprocess.run(command, cwd=project, input=os.fsencode("\0".join(names)), capture_output=True)
        return set(os.fsdecode(done.stdout).split("\0"))
    return set()
