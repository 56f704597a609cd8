"""A paste's conda packages against the channels in use, which may lack them or refuse them together."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from envlag.locking.conda_solver import CondaSolver
from envlag.locking.specs import is_built_for_python, satisfies, spec_name
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage
from envlag.model.pasted import PastedPackage

Build = tuple[CondaPackage, date | None]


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
