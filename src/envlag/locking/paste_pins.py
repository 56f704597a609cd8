"""A paste's pins against the indexes and channels in use: their dates, their Pythons, and stand-ins."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from envlag.locking import indexes
from envlag.locking.conda_solver import CondaSolver
from envlag.locking.index_settings import IndexSettings
from envlag.locking.specs import is_built_for_python, satisfies, spec_name
from envlag.locking.wheels import IndexFile, Target
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage
from envlag.model.pasted import PastedPackage

FilesByVersion = dict[Version, list[IndexFile]]
Build = tuple[CondaPackage, date | None]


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
        self._releases: dict[str, FilesByVersion] = {}

    def load(self, names: Iterable[str]) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.releases, set(names)))

    def releases(self, name: str) -> FilesByVersion:
        if name not in self._releases:
            found: FilesByVersion = {}
            for file in indexes.files(name, self._settings):
                with suppress(InvalidVersion):
                    found.setdefault(Version(file.version), []).append(file)
            self._releases[name] = dict(sorted(found.items()))
        return self._releases[name]

    def matching(self, requirement: Requirement) -> list[list[IndexFile]]:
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

    def _usable(self, name: str, target: Target) -> list[IndexFile]:
        final = (files for version, files in self.releases(name).items() if not version.is_prerelease)
        return [file for files in final if (file := usable(files, target)) and not file.yanked]


def usable(files: Sequence[IndexFile], target: Target) -> IndexFile | None:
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


def _nearest(requirement: Requirement, files: Sequence[IndexFile]) -> IndexFile | None:
    """The closest in the same series, where there is one: the next release, or else the one before."""
    with suppress(InvalidVersion, StopIteration):
        wanted = Version(next(iter(requirement.specifier)).version.removesuffix(".*"))
        around = [file for file in files if Version(file.version) >= wanted][:1]
        around += [file for file in files if Version(file.version) < wanted][-1:]
        return max(
            around, key=lambda file: Version(file.version).release[:2] == wanted.release[:2], default=None
        )
    return None


class Builds:
    """All that the channels hold of some packages."""

    def __init__(self, solver: CondaSolver, names: Sequence[str]) -> None:
        self._builds: dict[str, list[Build]] = defaultdict(list)
        for build in solver.dated(sorted(set(names))):
            self._builds[build[0].name].append(build)

    def has(self, name: str) -> bool:
        return bool(self._builds[name])

    def is_python(self, package: PastedPackage) -> bool:
        builds = (build for build, _ in self._builds[spec_name(package.spec)][-3:])
        return "py" in package.build or any(b.noarch == "python" or is_built_for_python(b) for b in builds)

    def matching(self, spec: str, python: str | None = None) -> list[Build]:
        """`python` is the version that they must run on."""
        found = [build for build in self._builds[spec_name(spec)] if satisfies(spec, build[0])]
        return [build for build in found if python is None or _runs_on(build[0], python)]

    def same_build(self, spec: str, build: str) -> Build | None:
        return next((each for each in self.matching(spec) if each[0].build == build), None) if build else None

    def first_day(self, spec: str, python: str | None = None, build: str = "") -> date | None:
        same = self.same_build(spec, build)
        return min((day for _, day in ([same] if same else self.matching(spec, python)) if day), default=None)


def _runs_on(package: CondaPackage, python: str) -> bool:
    interpreter = CondaPackage(name="python", version=python, build="0_cpython")
    needs = (spec for spec in package.depends if spec_name(spec) == "python")
    return "pypy" not in package.build[:30].replace("pypyh", "") and all(
        satisfies(" ".join(spec.split()[:2]), interpreter) for spec in needs
    )


class Selection:
    """Grows a set of specs that can be installed together."""

    def __init__(self, solver: CondaSolver, specs: Sequence[str], keep: Sequence[CondaPackage]) -> None:
        self._solver, self._keep = solver, keep
        self.specs = list(specs)
        self.packages = solver.solve(self.specs, keep=keep)

    def fits(self, specs: Sequence[str]) -> bool:
        try:
            return not specs or bool(self._solver.solve([*self.specs, *specs], keep=self._keep))
        except Unsolvable:
            return False

    def add_near(self, packages: Sequence[PastedPackage]) -> None:
        """Each in the series of its pasted version, or else in any."""
        series = (".".join((each.version or "*").split(".")[:2]) for each in packages)
        specs = [f"{spec_name(each.spec)}={near}" for each, near in zip(packages, series, strict=True)]
        self.add(list(map(spec_name, self.add(specs))))

    def add(self, specs: Sequence[str]) -> list[str]:
        """Takes as many as fit, the earlier first, and returns the others."""
        present = {package.name: package for package in self.packages}
        if all(spec_name(spec) in present and satisfies(spec, present[spec_name(spec)]) for spec in specs):
            self.specs += specs
            return []
        with suppress(Unsolvable):
            self.packages = self._solver.solve([*self.specs, *specs], keep=self._keep)
            self.specs += specs
            return []
        half = len(specs) // 2
        return [*self.add(specs[:half]), *self.add(specs[half:])] if half else list(specs)
