"""Other conda builds that suit a lock. Used through `child`."""

from contextlib import suppress
from itertools import groupby

from envlag.locking.conda_solver import CondaSolver
from envlag.locking.platforms import CONDA_GLIBC
from envlag.locking.specs import exactly, is_built_for_python, needed, satisfies, spec_name
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage, Lock


def _solver(lock: Lock, environment: Environment) -> CondaSolver:
    """It knows no date, since a mix takes packages from two."""
    return CondaSolver(environment.channels, lock.platform, cuda=lock.cuda)


def releases(name: str, lock: Lock, environment: Environment) -> list[CondaPackage]:
    present = {package.name: package for package in lock.conda}
    abi = f"0_cp{lock.python_minor.replace('.', '')}{'m' if lock.python_minor == '3.7' else ''}"
    given = {
        "python": CondaPackage(name="python", version=lock.python, build="0_cpython"),
        "python_abi": CondaPackage(name="python_abi", version=lock.python_minor, build=abi),
        "__glibc": CondaPackage(name="__glibc", version=CONDA_GLIBC, build="0"),
        "__cuda": CondaPackage(name="__cuda", version=lock.cuda or "0", build="0"),
    }
    given |= {key: present[key] for key in given.keys() & present.keys()}

    def fits(package: CondaPackage) -> bool:
        if not lock.cuda and "__cuda" in map(spec_name, package.depends):
            return False
        return all(satisfies(s, given[spec_name(s)]) for s in package.depends if spec_name(s) in given)

    def suitability(package: CondaPackage) -> tuple[bool, int]:
        known = [spec for spec in (*package.depends, *package.constrains) if spec_name(spec) in present]
        unmet = sum(not satisfies(spec, present[spec_name(spec)]) for spec in known)
        unmet += sum(spec_name(spec) not in present | given for spec in package.depends)
        return name in present and package.sha256 == present[name].sha256, -unmet

    builds = filter(fits, _solver(lock, environment).find([name]))
    best = [max(reversed(list(group)), key=suitability) for _, group in groupby(builds, lambda p: p.version)]
    return [
        package.model_copy(update={"provides": _provides(package, present.get(name))}) for package in best
    ]


def _provides(package: CondaPackage, locked: CondaPackage | None) -> dict[str, str]:
    """Inferred from the locked build, since looking inside would download every old release."""
    if locked is None:
        is_python = package.noarch == "python" or is_built_for_python(package)
        return {package.name: package.version} if is_python else {}
    return (
        locked.provides
        if locked.version == package.version
        else dict.fromkeys(locked.provides, package.version)
    )


def pinned(lock: Lock, environment: Environment) -> Lock:
    solver = _solver(lock, environment)
    found = solver.find([exactly(package) for package in lock.conda if package.build and not package.sha256])
    files = {(package.name, package.version, package.build): package for package in solver.described(found)}
    conda = tuple(p if p.sha256 else files.get((p.name, p.version, p.build), p) for p in lock.conda)
    if any(package.name == "python" for package in conda):
        return lock.model_copy(update={"conda": conda})
    offered = {package.version for package in solver.find([f"python={lock.python_minor}"])}
    for version in sorted(offered, key=lambda v: (abs(_patch(v) - _patch(lock.python)), -_patch(v))):
        with suppress(Unsolvable):
            added = solver.solve([f"python =={version}"], keep=[p for p in conda if p.sha256])
            names = needed(["python"], added, without="pip") - {package.name for package in conda}
            conda += solver.described([package for package in added if package.name in names])
            note = f"Python is conda's {version}, in place of the {lock.python} that was installed."
            return lock.model_copy(update={"conda": conda, "python": version, "notes": (*lock.notes, note)})
    return lock.model_copy(update={"conda": conda})


def _patch(version: str) -> int:
    digits = "".join(version.split(".")[2:3])
    return int(digits) if digits.isdigit() else 0
