"""A capture describes another machine, so what this one cannot give is left out and said, not refused."""

import re
from collections.abc import Callable, Iterator

from envlag.differences import captures
from envlag.locking.specs import BLAS_PACKAGES, spec_name
from envlag.model.environment import Environment, Limits
from envlag.model.errors import CannotRunHere, Unsolvable
from envlag.model.lock import Lock
from envlag.model.pasted import Pasted, PastedPackage
from envlag.model.quantities import exact_size
from envlag.runtimes.runtime import Runtime

_PIN = re.compile(r"([\w.-]+)==?([^=\s]+)(?:=(\S+))?")


def within_limits(environment: Environment, runtime: Runtime) -> Environment:
    for name, value in environment.limits.model_dump(exclude_defaults=True).items():
        try:
            runtime.admit(Environment(limits=Limits(**{name: value})))
        except CannotRunHere:
            limits = environment.limits.model_copy(update={name: getattr(Limits(), name)})
            spelled = exact_size(value) if name in ("memory", "shm") else f"{value:g}"
            note = (
                f"the limit `{name}: {spelled}`, which the {runtime.name} runtime cannot apply on this host"
            )
            environment = _changed(environment, note, limits=limits)
    return environment


def solvable(environment: Environment, lock: Callable[[Environment], Lock]) -> Environment:
    """Itself where its pins can be met. Otherwise it is locked as a paste is, with a note for each change."""
    try:
        lock(environment)
        return environment
    except (Unsolvable, CannotRunHere):
        pasted = Pasted(
            trusted=True,  # as any environment file is
            forms=(captures.FORM,),
            python=environment.python,
            blas=environment.blas,
            cuda=environment.cuda,
            packages=tuple(_pins(environment)),
        )
    conda = tuple(package.spec for package in pasted.packages if package.conda and package.spec)
    note = "whatever its lock's notes list, since its pins do not solve as written"
    return _changed(environment, note, paste=pasted, conda=conda)


def _pins(environment: Environment) -> Iterator[PastedPackage]:
    for spec in environment.conda:
        pin = _PIN.fullmatch(spec)
        name, version, build = pin.groups("") if pin else (spec_name(spec), "", "")
        by_key = environment.blas and BLAS_PACKAGES.fullmatch(name)
        loose = "" if by_key else f"{name}=={version}" if pin else spec
        yield PastedPackage(name=name, version=version or None, spec=loose, conda=True, build=build)
    for spec in environment.pip:
        if pin := _PIN.fullmatch(spec):
            yield PastedPackage(name=pin[1], version=pin[2], spec=spec)


def _changed(environment: Environment, note: str, **update: object) -> Environment:
    assert environment.host
    host = environment.host.model_copy(update={"left_out": (*environment.host.left_out, note)})
    return environment.model_copy(update=update | {"host": host})
