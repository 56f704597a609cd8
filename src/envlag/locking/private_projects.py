"""Keeps uv from putting a public package in the place of a private one.

Left alone, it takes the best version on any index, and passes in silence over an index that refuses the
login, a file that does not fit and, under `as_of`, a file without a date.

The public index is PyPI, or else the last index that has `pip`. Every other one is private, and is asked
about every package in a lock. A package of which it has files of its own, and no release in common with the
public project, comes from it alone. Otherwise the best version wins, as it does with
UV_INDEX_STRATEGY=unsafe-best-match. A 403 means "no such project" only where the index's root can be read and
a made-up name gets 403 too, as on object storage.
"""

from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date

from packaging.version import InvalidVersion, Version

from envlag.locking import indexes
from envlag.locking.index_settings import BEST_MATCH, IndexSettings
from envlag.locking.indexes import PrivateProject
from envlag.locking.wheels import IndexFile, Target
from envlag.model.errors import Unsolvable
from envlag.model.lock import PypiPackage


@dataclass
class PrivateProjects:
    """Those among the names that one solve has met."""

    settings: IndexSettings
    target: Target
    as_of: date | None
    found: dict[str, PrivateProject] = field(default_factory=dict)
    _asked: set[str] = field(default_factory=set)

    def look_for(self, names: Iterable[str]) -> bool:
        """Whether it found one that calls for another solve."""
        new = sorted(set(names) - self._asked)
        self._asked.update(new)
        with ThreadPoolExecutor(8) as pool:
            projects = pool.map(lambda name: indexes.private_project(name, self.settings), new)
            self.found |= {name: project for name, project in zip(new, projects, strict=True) if project}
        return any(name in self.barring or name in self.undated for name in new)

    @property
    def barring(self) -> set[str]:
        return {name for name, project in self.found.items() if project.bars_public and project.public}

    @property
    def undated(self) -> set[str]:
        """uv would drop their files, so `constraints` holds them to the date in its place."""
        return {name for name, project in self.found.items() if self.as_of and project.is_undated}

    def private_first(self) -> IndexSettings:
        """Where two indexes have one version, uv reads the requirements of the first."""
        if not self.barring:
            return self.settings
        public = indexes.public_index(self.settings)
        return replace(self.settings, indexes=tuple(sorted(self.settings.indexes, key=public.__eq__)))

    def constraints(self, *, skip: Collection[str], any_date: Collection[str]) -> list[str]:
        lines = []
        for name in sorted((self.barring | self.undated).difference(skip)):
            project = self.found[name]
            usable = _versions(self._usable(project, None if name in any_date else self.as_of))
            # `!=2.4.0` would also rule out `2.4.0+cu121`.
            others = _versions(project.own + project.public) - usable - {Version(v.public) for v in usable}
            lines += [name + ",".join(f"!={version}" for version in sorted(others))] if others else []
        return lines

    def files(self, name: str, version: str) -> list[IndexFile] | None:
        """None where any file that uv found will do."""
        if name not in self.barring:
            return None
        return [file for file in self.found[name].own if _versions([file]) == {Version(version)}]

    def conflict(self, name: str) -> Unsolvable:
        project = self.found[name]
        listed, usable = _versions(project.own), _versions(self._usable(project, self.as_of))
        when = f" as of {self.as_of}" if self.as_of else ""
        fits = f"{_listed(usable)} can be used" if usable else "none has a file"
        return Unsolvable(
            f"{name} is a private package: {project.place} has {_listed(listed)}, of which {fits} for"
            f" Python {self.target.python} on {self.target.platform}{when}."
            " The public package of that name is not taken in its place.",
            f"Ask for a version and a Python that it has. If the two are one project, set"
            f" UV_INDEX_STRATEGY={BEST_MATCH}, and the best version on any index wins.",
        )

    def notes(self, packages: Sequence[PypiPackage], from_conda: Collection[str]) -> dict[str, list[str]]:
        """What is to be said -> of which packages."""
        private, undated, public = [], [], []
        for package in packages:
            if package.origin == "index" and (project := self.found.get(package.name)):
                described = f"{package.name} {package.version}"
                own = next((file for file in project.own if file.name == package.filename), None)
                if own and own.sha256 in ("", package.sha256):
                    private += [described] * (package.name in self.barring)
                    undated += [described] * bool(self.as_of and not own.uploaded)
                else:
                    public.append(described)
        return {
            "From a private index, and not the public packages of the same names": private,
            "Not held to `as_of`, since their index gives no upload times": undated,
            "The public releases, though a private index has files of its own for them": public,
            "From conda, though a private index has files of its own for them": sorted(
                self.found.keys() & from_conda
            ),
        }

    def _usable(self, project: PrivateProject, day: date | None) -> list[IndexFile]:
        return [
            file
            for file in project.files
            if self.target.rank(file.name) is not None and self.target.allows(file.requires_python)
            if day is None or (file.uploaded <= day if file.uploaded else file in project.own)
        ]


def _versions(files: Iterable[IndexFile]) -> set[Version]:
    found = set()
    for text in {file.version for file in files}:
        with suppress(InvalidVersion):
            found.add(Version(text))
    return found


def _listed(versions: Collection[Version]) -> str:
    return ("..., " if len(versions) > 6 else "") + ", ".join(map(str, sorted(versions)[-6:]))
