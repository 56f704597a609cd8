"""A paste's pip requirements against the indexes: which Python they suit, their dates, and stand-ins."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from envlag.locking import indexes
from envlag.locking.index_settings import IndexSettings
from envlag.locking.wheels import File, Target

Releases = dict[Version, list[File]]


@dataclass(frozen=True)
class Fitted:
    spec: str
    """Empty where nothing can stand in."""
    day: date | None = None
    """When the first release that meets it came out. A wheel added years later does not move that."""
    is_pin: bool = False
    note: str = ""


class Catalogue:
    """Reads each project's page once."""

    def __init__(self, settings: IndexSettings) -> None:
        self._settings = settings
        self._releases: dict[str, Releases] = {}

    def load(self, names: Iterable[str]) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.releases, set(names)))

    def releases(self, name: str) -> Releases:
        if name not in self._releases:
            found: Releases = {}
            for file in indexes.files(name, self._settings):
                with suppress(InvalidVersion):
                    found.setdefault(Version(file.version), []).append(file)
            self._releases[name] = dict(sorted(found.items()))
        return self._releases[name]

    def matching(self, requirement: Requirement) -> list[list[File]]:
        """The files of each release that it allows, oldest first."""
        releases = self.releases(requirement.name)
        return [releases[version] for version in requirement.specifier.filter(releases)]

    def misfit(self, requirement: Requirement, target: Target) -> int:
        """0 with a wheel for `target`, 1 with only source, 3 with nothing."""
        if not is_pin(requirement) or not target.applies(requirement.marker):
            return 0
        files = (usable(each, target) for each in self.matching(_public(requirement)))
        return min((0 if file.name.endswith(".whl") else 1 for file in files if file), default=3)

    def first_day(self, requirement: Requirement) -> date | None:
        days = (file.uploaded for files in self.matching(_public(requirement))[:1] for file in files)
        return min(filter(None, days), default=None)

    def newest_on(self, requirement: Requirement, day: date | None) -> Requirement:
        """Pinned to the release that was the newest on `day`, where there is one."""
        then = [
            version
            for version, files in self.releases(requirement.name).items()
            if not version.is_prerelease and any(day and f.uploaded and f.uploaded <= day for f in files)
        ]
        return _with(requirement, f"=={then[-1]}") if then else requirement

    def fit(self, requirement: Requirement, target: Target) -> Fitted:
        name, releases = requirement.name, self.releases(requirement.name)
        if not target.applies(requirement.marker):
            return Fitted(str(requirement))
        for wanted in (requirement, _public(requirement)):
            files = (file for each in self.matching(wanted) if (file := usable(each, target)))
            if file := next(files, None):
                note = f"{name} is the plain {file.version}: no index in use has {requirement.specifier}."
                day = self.first_day(wanted) if is_pin(wanted) else file.uploaded
                return Fitted(str(wanted), day, is_pin(wanted), "" if wanted is requirement else note)
        asked = f"{name}{requirement.specifier}"
        if not releases:
            return Fitted("", note=f"{asked} is left out: no index in use has {name}.")
        lacks = f"it has no file for Python {target.python_minor} on {target.platform}"
        lacks = lacks if self.matching(_public(requirement)) else "no index in use has that version"
        if nearest := _nearest(requirement, self._usable(name, target)):
            note = f"{name} is {nearest.version} in place of {requirement.specifier}: {lacks}."
            return Fitted(str(_with(requirement, f"=={nearest.version}")), note=note)
        return Fitted("", note=f"{asked} is left out: {lacks}.")

    def _usable(self, name: str, target: Target) -> list[File]:
        final = (files for version, files in self.releases(name).items() if not version.is_prerelease)
        return [file for files in final if (file := usable(files, target)) and not file.yanked]


def usable(files: Sequence[File], target: Target) -> File | None:
    return target.best(file for file in files if target.allows(file.requires_python))


def is_pin(requirement: Requirement) -> bool:
    return any(each.operator in ("==", "===") and "*" not in each.version for each in requirement.specifier)


def _public(requirement: Requirement) -> Requirement:
    if "+" not in str(requirement.specifier):
        return requirement
    return _with(requirement, ",".join(str(each).split("+")[0] for each in requirement.specifier))


def _with(requirement: Requirement, specifier: str) -> Requirement:
    changed = Requirement(str(requirement))
    changed.specifier = SpecifierSet(specifier)
    return changed


def _nearest(requirement: Requirement, files: Sequence[File]) -> File | None:
    """The closest in the same series, where there is one: the next release, or else the one before."""
    with suppress(InvalidVersion, StopIteration):
        wanted = Version(next(iter(requirement.specifier)).version.removesuffix(".*"))
        around = [file for file in files if Version(file.version) >= wanted][:1]
        around += [file for file in files if Version(file.version) < wanted][-1:]
        return max(
            around, key=lambda file: Version(file.version).release[:2] == wanted.release[:2], default=None
        )
    return None
