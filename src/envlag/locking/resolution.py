"""Environment -> lock: conda first, then pip around it, until the two agree.

When pip needs another version of a conda package, conda is solved again for that version. pip's choice wins
only over packages that merely came along with conda's `pip`, such as setuptools. Conda's builds are those for
plain x86-64, unless `conda` asks for a level, as `_x86_64-microarch-level=3` does.
"""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from datetime import UTC, date, datetime
from functools import partial

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from envlag.locking import cuda_builds, direct
from envlag.locking.conda_solver import CondaSolver
from envlag.locking.platforms import is_linux
from envlag.locking.preferences import Preferences
from envlag.locking.pypi_solver import PypiSolver
from envlag.locking.specs import exactly, from_pip, needed, spec_name, to_pip
from envlag.locking.wheels import Target, without_blas
from envlag.model.environment import CONDA_BLAS, Blas, Environment
from envlag.model.errors import CannotRunHere, Unsolvable
from envlag.model.lock import CondaPackage, Lock, PypiPackage

DEFAULT_PYTHON = "python<3.12"
_ROUNDS = 4
_CUDA_VERSION_SINCE = date(2024, 3, 6)  # before, `cudatoolkit` is the sure way to pin CUDA 11 or older

Conda = tuple[CondaPackage, ...]
Pypi = tuple[PypiPackage, ...]


def conda_only(specs: Sequence[str], platform: str, as_of: date | None, glibc: str) -> Conda:
    solver = CondaSolver(Environment().channels, platform, as_of=as_of, glibc=glibc)
    return solver.described(solver.solve(specs))


def resolve(environment: Environment, platform: str, preferences: Preferences) -> Lock:
    solver = CondaSolver(environment.channels, platform, as_of=environment.as_of, cuda=environment.cuda)
    specs = conda_specs(environment)
    _check_blas_exists(environment, solver)
    try:
        conda = _solve_preferring(solver, specs, [], preferences)
    except Unsolvable as error:
        # A paste's inferred date is dropped, so no one would read this.
        if environment.paste or not (day := _earliest_day(environment, solver, specs)):
            raise
        raise Unsolvable(
            error.what, f"Set `as_of` to {day} or later: conda's packages fit from that day."
        ) from None
    specs, conda = _for_cuda(environment, solver, specs, conda, preferences)
    pins: dict[str, tuple[str, str]] = {}
    for _ in range(_ROUNDS):
        try:
            return _complete(environment, platform, specs, conda, preferences)
        except Unsolvable as error:
            conflict = error
        moves = _what_pip_needs(environment, platform, specs, conda, preferences)
        if not moves:
            break
        pins |= moves
        try:
            conda = _solve_pinned(solver, specs, list(pins.values()), preferences)
        except Unsolvable as error:
            raise Unsolvable(
                f"{conflict.what}\nConda cannot change to what pip needs. {error.what}",
                "pip never replaces a conda package. Loosen a version, or take both from the same source.",
            ) from None
    raise conflict


def _earliest_day(environment: Environment, solver: CondaSolver, specs: Sequence[str]) -> date | None:
    """Where `as_of` is too early even for the Python, so that loosening a package would not help."""

    def fits(day: int, wanted: Sequence[str] = specs) -> bool:
        dated = copy(solver)
        dated.as_of = date.fromordinal(day)
        with suppress(Unsolvable):
            return bool(dated.solve(wanted))
        return False

    days = range((environment.as_of or date.max).toordinal(), datetime.now(UTC).toordinal() + 1)
    python = [spec for spec in specs if spec_name(spec) == "python"]
    if not days or fits(days[0], python) or not fits(days[-1]):
        return None
    return date.fromordinal(days[bisect_left(days, True, key=fits)])


def builder(lock: Lock, environment: Environment, requirements: Sequence[str]) -> Lock:
    # Packing a project from an address can run its build backend on the host.
    if environment.is_untrusted and (addressed := [text for text in requirements if direct.parse(text)]):
        raise Unsolvable(f"Building it needs {addressed[0]}, which is not used without `--trust-paste`.")
    if environment.paste and not environment.as_of:
        # Its date was inferred while locking, and an old package needs the setuptools of its time.
        environment = environment.but(as_of=lock.resolved)
    python = next((package for package in lock.conda if package.name == "python"), None)
    specs = [exactly(python) if python else f"python={lock.python_minor}", "make", "pkg-config"]
    specs += ["gcc", "gxx"] if is_linux(lock.platform) else []
    # Keeping the lock's libgcc and libstdc++ picks a compiler whose output runs on them.
    keep = Preferences(builds=tuple(package for package in lock.conda if package.sha256))
    try:
        solver = CondaSolver(environment.channels, lock.platform, as_of=environment.as_of)
        conda = _solve_preferring(solver, specs, [], keep)
    except Unsolvable:
        # Older than conda-forge's `gcc` package, or a Python taken from a later lock.
        conda = _solve_preferring(
            CondaSolver([*environment.channels, "conda-forge"], lock.platform), specs, [], keep
        )
    numpy = Preferences(versions={n: v for n, v in lock.distributions.items() if n == "numpy"})
    tools = environment.but(blas=None, cuda=None, pip=tuple(requirements))
    return _complete(tools, lock.platform, specs, conda, numpy)


def conda_specs(environment: Environment) -> list[str]:
    specs = list(environment.conda)
    if environment.python:
        specs.insert(0, f"python={environment.python}")
    elif "python" not in map(spec_name, specs):
        specs.insert(0, DEFAULT_PYTHON)
    if environment.cuda:
        is_early = (environment.as_of or date.max) < _CUDA_VERSION_SINCE
        name = "cudatoolkit" if is_early and int(cuda_builds.major(environment.cuda)) < 12 else "cuda-version"
        specs.append(f"{name}={'.'.join(environment.cuda.split('.')[:2])}")
    if environment.blas in CONDA_BLAS:
        versions = SpecifierSet()
        for requirement in (Requirement(text) for text in environment.pip if not direct.parse(text)):
            # One with a marker is left to pip, which knows the Python and makes conda follow.
            if canonicalize_name(requirement.name) == "numpy" and not requirement.marker:
                versions &= requirement.specifier
        specs += [from_pip("numpy", versions), f"libblas=*=*{environment.blas}"]
    return specs


def _for_cuda(
    environment: Environment, solver: CondaSolver, specs: list[str], conda: Conda, preferences: Preferences
) -> tuple[list[str], Conda]:
    """Holds every framework to a build for `cuda`, also through any later solve."""
    for name in cuda_builds.CONDA_FRAMEWORKS:
        if not (cuda := environment.cuda) or not cuda_builds.is_open(environment, name, conda):
            continue
        for choice in cuda_builds.conda_choices(name, cuda):
            with suppress(Unsolvable):
                specs, conda = [*specs, choice], _solve_preferring(solver, [*specs, choice], [], preferences)
                break
        else:
            if cuda_builds.is_binding(environment):
                raise cuda_builds.no_conda_build(environment, name, solver.find([name]))
    return specs, conda


def _check_blas_exists(environment: Environment, solver: CondaSolver) -> None:
    if environment.blas in CONDA_BLAS and not solver.find([f"libblas=*=*{environment.blas}"]):
        raise CannotRunHere(
            f"The conda channels have no {environment.blas} build of libblas for {solver.platform}.",
            "Choose another `blas`, or add conda-forge to `channels`.",
        )


def _solve_preferring(
    solver: CondaSolver, specs: Sequence[str], pins: Sequence[str], preferences: Preferences
) -> Conda:
    conda = solver.described(solver.solve(specs, keep=preferences.builds, constraints=pins))
    # Where the baseline's build does not fit, or the baseline took a wheel, its version may still do.
    moved = [
        f"{package.name} =={preferences.versions[name]}"
        for package in sorted(conda, key=lambda package: package.name != "numpy")
        for name, version in package.provides.items()
        if preferences.versions.get(name, version) != version
    ]
    held = list(pins)
    for pin in moved:
        with suppress(Unsolvable):
            tried = solver.solve(specs, keep=preferences.builds, constraints=[*held, pin])
            if _python(tried) == _python(conda) and spec_name(pin) in (package.name for package in tried):
                conda, held = tried, [*held, pin]
    # As conda does, since much old code needs the setuptools that pip brings. It must change nothing else.
    with suppress(Unsolvable):
        extra = [build for build in preferences.builds if build.name not in (p.name for p in conda)]
        conda = solver.solve([*specs, "pip"], keep=[*conda, *extra], constraints=list(map(exactly, conda)))
    return solver.described(conda)


def _solve_pinned(
    solver: CondaSolver, specs: Sequence[str], pins: Sequence[tuple[str, str]], preferences: Preferences
) -> Conda:
    try:
        return _solve_preferring(solver, specs, [exact for exact, _ in pins], preferences)
    except Unsolvable:
        return _solve_preferring(solver, specs, [loose for _, loose in pins], preferences)


def _what_pip_needs(
    environment: Environment, platform: str, specs: Sequence[str], conda: Conda, preferences: Preferences
) -> dict[str, tuple[str, str]]:
    """For each conda package that pip alone would change: a spec for that version, and a looser one."""
    conda, requirements, _ = _split_numpy(environment, specs, conda)
    owners = {name: package for package in _fixed(environment, specs, conda) for name in package.provides}
    if not owners:
        return {}
    current = {name: package.provides[name] for name, package in owners.items()}
    solver = PypiSolver(environment, Target(_python(conda), platform), conda)
    moves = {}
    for wheel in solver.resolve(requirements, prefer=preferences.versions | current):
        if wheel.name in owners and Version(wheel.version) != Version(current[wheel.name]):
            name = owners[wheel.name].name
            direction = "<=" if Version(wheel.version) < Version(current[wheel.name]) else ">="
            moves[name] = (f"{name} =={wheel.version}", f"{name} {direction}{wheel.version}")
    return moves


def _complete(
    environment: Environment, platform: str, specs: Sequence[str], conda: Conda, preferences: Preferences
) -> Lock:
    conda, requirements, notes = _split_numpy(environment, specs, conda)
    solver = PypiSolver(environment, Target(_python(conda), platform), conda)
    resolve_pip = partial(_resolve_pip, solver, _fixed(environment, specs, conda), preferences)
    pypi = cuda_builds.choose_wheels(environment, conda, requirements, resolve_pip)
    notes += solver.notes(pypi)
    taken = {package.name for package in pypi}
    conda = tuple(package for package in conda if not taken & package.provides.keys())
    today = datetime.now(UTC).date()
    lock = Lock(
        platform=platform,
        python=_python(conda),
        blas=_blas(environment, conda, pypi),
        cuda=environment.cuda,
        resolved=min(environment.as_of or today, today),
        conda=conda,
        pypi=pypi,
    )
    return lock.but(notes=(*notes, *cuda_builds.notes(lock)))


def _resolve_pip(
    solver: PypiSolver,
    fixed: Conda,
    preferences: Preferences,
    requirements: Sequence[str],
    constraints: Sequence[str],
) -> Pypi:
    from_source = ["numpy"] if solver.environment.blas == "none" else []
    prefer = dict(preferences.versions)
    while True:
        pypi = solver.resolve(
            requirements, fixed=fixed, prefer=prefer, from_source=from_source, constraints=constraints
        )
        # A version is not worth holding if this Python would have to compile it.
        compiled = {p.name for p in pypi if p.is_source and prefer.get(p.name) == p.version}
        compiled -= {*preferences.built_from_source, *from_source}
        if not compiled:
            return tuple(without_blas(p) if p.name in from_source else p for p in pypi)
        prefer = {name: version for name, version in prefer.items() if name not in compiled}


def _fixed(environment: Environment, specs: Sequence[str], conda: Conda) -> Conda:
    """All but pip, setuptools and the like, where they only came along with Python. pip may choose those."""
    names = needed(map(spec_name, specs), conda, without="" if "pip" in map(spec_name, specs) else "pip")
    # In a pasted environment pip did install over conda. numpy stays, as it carries the BLAS.
    over = {spec_name(text) for text in environment.pip if "==" in text} if environment.paste else set()
    over -= {"numpy"} if environment.blas in CONDA_BLAS else set()
    return tuple(package for package in conda if package.name in names and not over & package.provides.keys())


def _split_numpy(
    environment: Environment, specs: Sequence[str], conda: Conda
) -> tuple[Conda, list[str], list[str]]:
    """Hands numpy to pip where `blas` says so: the conda packages left, pip's requirements, and notes."""
    if environment.blas not in ("pip", "none"):
        return conda, list(environment.pip), []
    names = needed(["pip", *map(spec_name, specs)], conda, without="numpy")
    kept = tuple(package for package in conda if package.name in names)
    users = [package.name for package in kept if "numpy" in map(spec_name, package.depends)]
    demands = [*specs, *(spec for package in kept for spec in (*package.depends, *package.constrains))]
    versions = SpecifierSet()
    for spec in demands:
        if spec_name(spec) == "numpy":
            versions &= to_pip(spec)
    kind = "pip's wheel" if environment.blas == "pip" else "built from source"
    note = f"numpy is {kind}, in place of the conda numpy needed by {', '.join(users)}."
    if variant := _variant(kept):
        note += f" Conda packages that link a BLAS still use {variant}."
    return kept, [*environment.pip, f"numpy{versions}"], [note] if users else []


def _python(conda: Conda) -> str:
    return next(package.version for package in conda if package.name == "python")


def _variant(conda: Conda) -> Blas | None:
    builds = [package.build for package in conda if package.name == "libblas"]
    return next((blas for blas in CONDA_BLAS for build in builds if build.endswith(blas)), None)


def _blas(environment: Environment, conda: Conda, pypi: Pypi) -> Blas | None:
    if environment.blas:
        return environment.blas
    if numpy := next((package for package in pypi if package.name == "numpy"), None):
        return "pip" if numpy.origin == "index" and not numpy.is_source else None
    return _variant(conda) if any("numpy" in package.provides for package in conda) else None
