"""A pasted environment -> a lock, as nearly as this platform and these channels allow, with notes.

Without a Python, it takes the one with wheels for the most pins. Without a date, `as_of` is the day of the
newest pin, and binds only what is not pinned. A conda package from another channel or platform becomes
conda-forge's same build, else the same version, else that version from pip, else another version. A version
that no index has becomes the nearest one, and `2.4.0+cu121` becomes `2.4.0` unless an index has that build.
Pins that conflict are held as pasted. A version that the matrix sets gets no substitute.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from envlag.locking import direct, index_settings, resolution
from envlag.locking.conda_solver import CondaSolver
from envlag.locking.paste_pins import Builds, Catalogue, Selection, is_pin, usable
from envlag.locking.preferences import Preferences
from envlag.locking.specs import (
    BLAS_PACKAGES,
    FRAMEWORKS,
    TORCH_FAMILY,
    distribution,
    satisfies,
    spec_name,
    to_pip,
)
from envlag.locking.wheels import Target
from envlag.model.environment import CONDA_BLAS, Environment
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage, Lock
from envlag.model.pasted import USUAL_MINOR, Pasted, PastedPackage

_LAG = timedelta(days=180)
_BLAS_LIBRARIES = {"mkl": "mkl", "openblas": "libopenblas", "blis": "blis"}


def resolve(environment: Environment, platform: str, preferences: Preferences) -> Lock:
    fitting = _Fitting(environment, platform)
    # A project is installed as its own tool would today, so a newer pin brings no other Python along.
    day = environment.as_of or (None if environment.is_project else fitting.newest_pin())
    try:
        return fitting.lock(day, preferences)
    except Unsolvable as error:
        if day is None or environment.as_of:
            raise
        note = f"Nothing fits as of {day}, the date of its newest pin, so what is not pinned is today's."
        with suppress(Unsolvable):
            return fitting.lock(None, preferences, note)
        raise error from None


class _Fitting:
    def __init__(self, environment: Environment, platform: str) -> None:
        self.environment, self.platform = environment, platform
        self.paste = environment.paste or Pasted()
        self.notes: list[str] = []
        pasted = {(each.conda, each.spec): each for each in self.paste.packages if each.spec}
        self.own_conda = [spec for spec in environment.conda if (True, spec) not in pasted]
        self.own_pip = [spec for spec in environment.pip if (False, spec) not in pasted]
        replaced = {distribution(spec_name(spec)) for spec in self.own_conda}
        replaced |= {canonicalize_name(Requirement(s).name) for s in self.own_pip if not direct.parse(s)}
        asked = {*((True, spec) for spec in environment.conda), *((False, spec) for spec in environment.pip)}
        kept = [
            each for key, each in pasted.items() if key in asked and distribution(each.name) not in replaced
        ]
        self.conda = [each for each in kept if each.conda and each.name != "python"]
        self.python_range = next((each.spec for each in kept if each.name == "python"), "python")

        self.catalogue = Catalogue(index_settings.read(environment.indexes))
        self.catalogue.load(each.name for each in kept if not each.conda)
        self.pip = [self.catalogue.newest_on(Requirement(e.spec), e.built) for e in kept if not e.conda]
        self.solver = CondaSolver(environment.channels, platform)
        names = (
            ["python", "libblas", "numpy", *_BLAS_LIBRARIES.values()]
            if environment.blas in CONDA_BLAS
            else ["python"]
        )
        self.builds = Builds(self.solver, [*names, *(spec_name(each.spec) for each in self.conda)])
        self.python = self._python()
        # Wheels follow the minor version, and a project that bars a patch release bars the first ones.
        self.target = Target(self.python if self.python.count(".") > 1 else f"{self.python}.9", platform)
        self.fitted = [self.catalogue.fit(requirement, self.target) for requirement in self.pip]

    def _python(self) -> str:
        given = self.environment.python
        if given is None:
            chosen = self._best_python()
            self.notes.append(f"Python {chosen} is a guess: the one that suits the paste's packages best.")
            return chosen
        is_pasted = given == self.paste.python
        return (
            ".".join(given.split(".")[:2])
            if is_pasted and not self.builds.matching(f"python={given}")
            else given
        )

    def _best_python(self) -> str:
        days = [self.catalogue.first_day(wanted) for wanted in self.pip if is_pin(wanted)]
        days += [self.builds.first_day(each.spec) for each in self.conda if each.version]
        then = self.environment.as_of or max(filter(None, days), default=date.max)
        offered = {
            build.version.split(".")[1]
            for build, _ in self.builds.matching(self.python_range)
            if build.version[:2] == "3."
        }

        def cost(minor: int) -> tuple[bool, int, bool, int]:
            target = Target(f"3.{minor}.9", self.platform)
            misfits = sum(self.catalogue.misfit(wanted, target) for wanted in self.pip)
            misfits += sum(not self.builds.matching(each.spec, target.python) for each in self.conda)
            too_new = (self.builds.first_day(f"python=3.{minor}") or date.min) > then
            distance = USUAL_MINOR - minor if minor <= USUAL_MINOR else minor
            return not target.allows(self.paste.requires_python), misfits, too_new, distance

        minors = [int(minor) for minor in offered if minor.isdigit() and int(minor) >= 7]
        return f"3.{min(minors, key=cost, default=USUAL_MINOR)}"

    def newest_pin(self) -> date | None:
        """Or later, where a range or the Python needs it. None without a dated pin."""
        pins = [each.day for each in self.fitted if each.is_pin]
        # Where the channel has a version only for other Pythons, those builds may be from years later.
        held = (e for e in self.conda if e.version and self.builds.matching(e.spec, self.target.python))
        pins += [self.builds.first_day(each.spec, build=each.build) for each in held]
        newest = max(filter(None, pins), default=None)
        if newest is None:
            self.notes.append("Nothing in it is pinned to a dated release, so its packages are today's.")
            return None
        own = [self.catalogue.fit(Requirement(s), self.target) for s in self.own_pip if not direct.parse(s)]
        needed = [each.day for each in (*self.fitted, *own)]
        others = [f"python={self.python}", *(spec.rpartition("::")[2] for spec in self.own_conda)]
        builds = Builds(self.solver, list(map(spec_name, others)))
        needed += [builds.first_day(spec, self.target.python) for spec in others]
        # conda-forge builds a release a little after others do. Years after, it is a rebuild.
        days = (self.builds.first_day(each.spec, self.target.python) for each in self.conda)
        needed += [day for day in days if day and day - newest < _LAG]
        return max([newest, *filter(None, needed)])

    def _in_pip(self, package: PastedPackage, day: date | None, *, source: bool = False) -> str:
        """The same release on PyPI. There a native library's name may be anyone's, so it has none."""
        with suppress(InvalidRequirement):
            wanted = Requirement(f"{distribution(package.name)}{to_pip(package.spec)}")
            releases = self.catalogue.matching(wanted) if self._is_module(package) else []
            then = [each for each in releases if any(day and f.uploaded and f.uploaded <= day for f in each)]
            for files in [*reversed(then), *(releases if day else reversed(releases))]:
                file = usable(files, self.target)
                # Source beside wheels for other Pythons usually means a long build that fails.
                only_source = not any(each.name.endswith(".whl") for each in files)
                if file and (source or only_source or file.name.endswith(".whl")):
                    # conda's `pytorch=1.9` is a range, but only a pin may be later than the date.
                    return f"{wanted.name}=={file.version}" if package.version else str(wanted)
        return ""

    def _is_module(self, package: PastedPackage) -> bool:
        return self.builds.is_python(package) or distribution(package.name) in FRAMEWORKS

    def lock(self, day: date | None, preferences: Preferences, *more: str) -> Lock:
        notes = [*self.notes, *more, *(each.note for each in self.fitted if each.note)]
        if day and not self.environment.as_of:
            notes.append(f"`as_of` is {day}, from its newest pin. What is not pinned is from that time.")
        same = (self.builds.same_build(each.spec, each.build) for each in self.conda)
        keep = {build.name: build for build in preferences.builds} | {b[0].name: b[0] for b in same if b}
        pip = [each.spec for each in self.fitted if each.spec]
        # A wheel brings its own CUDA, so the version that a paste shows binds only conda's frameworks.
        binds = any(distribution(each.name) in FRAMEWORKS for each in self.conda)
        cuda = self.environment.cuda if binds or self.environment.cuda != self.paste.cuda else None
        fitted = self.environment.but(
            as_of=day, python=self.python, cuda=cuda, conda=tuple(self.own_conda), pip=(*pip, *self.own_pip)
        )
        selection, fitted = self._start(fitted, list(keep.values()))
        base = len(selection.specs)
        moved = self._select(selection, fitted)
        bendable = [
            *(PastedPackage(name="", spec=spec) for spec in (*pip, *moved)),
            *(each for each in self.conda if each.version),
        ]
        fitted = fitted.but(
            conda=(*self.own_conda, *selection.specs[base:]),
            pip=(*fitted.pip, *moved),
            paste=self.paste.but(packages=tuple(bendable)),
        )
        held = preferences.but(builds=selection.packages)
        lock = resolution.resolve(fitted, self.platform, held)
        notes += _changes(self.paste, self.environment, self.conda, lock)
        return lock.but(notes=(*notes, *lock.notes))

    def _start(self, fitted: Environment, keep: list[CondaPackage]) -> tuple[Selection, Environment]:
        """Python, the BLAS and what the user added, giving up the paste's CUDA, then its Python's patch."""
        cudas = [fitted.cuda, *([None] if fitted.cuda == self.paste.cuda else [])]
        pythons = [self.python, *([self.target.python_minor] if self.python == self.paste.python else [])]
        errors = []
        for python, cuda in dict.fromkeys((python, cuda) for python in pythons for cuda in cudas):
            tried = fitted.but(python=python, cuda=cuda)
            solver = CondaSolver(tried.channels, self.platform, as_of=tried.as_of, cuda=cuda)
            try:
                return Selection(solver, resolution.conda_specs(tried), keep), tried
            except Unsolvable as error:
                errors.append(error)
        raise errors[-1]

    def _select(self, selection: Selection, fitted: Environment) -> list[str]:
        """Adds the paste's conda packages, and returns requirements for those that pip stands in for."""
        ranked = sorted(
            self.conda, key=lambda each: (each.name != "numpy", distribution(each.name) not in FRAMEWORKS)
        )
        modules = list(filter(self._is_module, ranked))
        libraries = [each for each in ranked if each not in modules]
        absent = [each for each in ranked if not self.builds.matching(each.spec, self.target.python)]
        # torchvision's wheel does not load against conda's torch, so they come from one place.
        family = [each for each in modules if distribution(each.name) in TORCH_FAMILY]
        lacks_cuda = self.paste.cuda and self.environment.cuda and not fitted.cuda
        if (
            lacks_cuda
            or any(each in absent for each in family)
            or not selection.fits([e.spec for e in family])
        ):
            absent += family
        present = [each.spec for each in modules if each not in absent]
        refused = selection.add(present[:1])
        selection.add(self._blas_pins(fitted))
        refused += selection.add(present[1:])
        lost = [each for each in modules if each in absent or each.spec in refused]
        stays = {"numpy"} if fitted.blas in CONDA_BLAS else set()
        moved = {each.spec: self._in_pip(each, fitted.as_of) for each in lost if each.name not in stays}
        moved |= {e.spec: distribution(e.name) for e in family if e in lost and not moved[e.spec]}
        refused = selection.add([each.spec for each in libraries if each not in absent])
        loose = [each for each in lost if not moved.get(each.spec)]
        loose += [each for each in libraries if each in absent or each.spec in refused]
        selection.add_near([each for each in loose if self.builds.has(spec_name(each.spec))])
        held = {package.name for package in selection.packages}
        moved |= {
            e.spec: self._in_pip(e, fitted.as_of, source=True) for e in loose if spec_name(e.spec) not in held
        }
        return list(dict.fromkeys(filter(None, moved.values())))

    def _blas_pins(self, fitted: Environment) -> list[str]:
        """The library's own version, since that is often the cause."""
        name = _BLAS_LIBRARIES.get(fitted.blas or "") if fitted.blas == self.paste.blas else None
        return [
            f"{name}={each.version}"
            for each in self.paste.packages
            if each.conda and each.name == name and each.version
        ]


def _changes(
    paste: Pasted, environment: Environment, conda: Sequence[PastedPackage], lock: Lock
) -> list[str]:
    """How the lock differs from the paste. `conda` are the paste's conda packages that were still wanted."""
    held = {package.name: package for package in lock.conda}
    wheels = {package.name: package.version for package in lock.pypi}
    groups: dict[str, list[str]] = defaultdict(list)
    other_version = "Other versions, since the channels lack the pasted ones or refuse them together"
    for each in conda:
        found, asked = held.get(spec_name(each.spec)), f"{each.name} {each.version or ''}".strip()
        if found and not satisfies(each.spec, found):
            groups[other_version].append(f"{asked} -> {found.version}")
        elif found and each.build and found.build != each.build:
            groups["The same versions in other builds"].append(each.name)
        elif not found and (version := wheels.get(distribution(each.name))):
            changed = asked if version == each.version else f"{asked} -> {version}"
            groups["From pip, since conda has none that fits"].append(changed)
        elif not found:
            groups["Left out, since no channel in use has one that fits"].append(asked)
    for each in paste.packages:
        if each.conda and BLAS_PACKAGES.fullmatch(each.name) and (found := held.get(each.name)):
            if each.version not in (None, found.version) and each.name != "blas":
                groups[other_version].append(f"{each.name} {each.version} -> {found.version}")
        elif each.built and each.spec in environment.pip and each.name in lock.distributions:
            guess = f"{each.name} {lock.distributions[each.name]}"
            groups["Versions guessed from the day that conda built each"].append(guess)
    listed = {name for each in paste.packages for name in (each.name, distribution(each.name))}
    listed |= {canonicalize_name(spec_name(spec)) for spec in (*environment.pip, *environment.conda)}
    for name, version in sorted(lock.distributions.items()):
        if name not in listed and not environment.is_project:
            groups["Added, though the paste does not list them"].append(f"{name} {version}")
    notes = [f"{what}: {', '.join(items)}." for what, items in groups.items()]
    if (
        paste.python
        and paste.python == environment.python
        and not f"{lock.python}.".startswith(f"{paste.python}.")
    ):
        notes.append(f"Python is {lock.python} in place of {paste.python}, which the channels lack.")
    if paste.cuda and paste.cuda == environment.cuda and not lock.cuda:
        runtime = next((v for name, v in wheels.items() if name.startswith("nvidia-cuda-runtime")), None)
        if not f"{runtime}.".startswith(f"{paste.cuda}."):
            brought = (
                f"the wheels bring {runtime}" if runtime else "a wheel uses the one that it was built for"
            )
            notes.append(f"CUDA {paste.cuda} is not held: {brought}.")
    return notes
