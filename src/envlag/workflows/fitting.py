"""A capture describes another machine, so what this one cannot give is left out and said, not refused."""

import re
from collections.abc import Callable
from contextlib import suppress

from envlag.locking.specs import spec_name
from envlag.model.environment import Environment, Limits
from envlag.model.errors import CannotRunHere, Unsolvable
from envlag.model.lock import Lock
from envlag.model.quantities import exact_size
from envlag.runtimes.runtime import Runtime

_FRAMEWORKS = ("pytorch", "libtorch", "tensorflow", "jaxlib")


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
    """Loosened no further than it takes. Where nothing helps, the error is about the file as written."""
    try:
        lock(environment)
        return environment
    except (Unsolvable, CannotRunHere):
        for looser in _looser(environment):
            with suppress(Unsolvable, CannotRunHere):
                lock(looser)
                return looser
        raise


def _looser(environment: Environment) -> list[Environment]:
    """Each keeps the version of every Python package."""
    steps = [environment]
    if environment.python and (minor := ".".join(environment.python.split(".")[:2])) != environment.python:
        steps.append(
            _changed(
                environment, f"Python {environment.python}: another {minor} takes its place", python=minor
            )
        )
    conda = tuple(filter(None, map(_without_build, environment.conda)))
    if conda != environment.conda:
        note = "conda's exact builds and libraries, which cannot be had for this host"
        steps += [_changed(step, note, conda=conda) for step in steps]
    return steps[1:]


def _without_build(spec: str) -> str | None:
    """None for a compiled library, which the packages that need it will bring."""
    if not (pinned := re.fullmatch(r"([^=\s]+)=([^=\s]+)=(\S+)", spec)):
        return None if spec_name(spec).startswith(("libblas", "libcblas", "liblapack")) else spec
    name, version, build = pinned.groups()
    if name in _FRAMEWORKS and (variant := re.match("cpu|cuda", build)):
        return f"{name}={version}={variant[0]}*"
    return f"{name}=={version}" if "py" in build else None


def _changed(environment: Environment, note: str, **update: object) -> Environment:
    assert environment.host
    host = environment.host.model_copy(update={"left_out": (*environment.host.left_out, note)})
    return environment.model_copy(update=update | {"host": host})
