"""What an environment asks for, and how much of a baseline's lock it can therefore share.

The other cells of a matrix keep the baseline's versions and builds where they can, even across conda and pip,
so that they differ only in what was asked for. They do not keep a version that their Python would have to
compile. A cell with another `as_of`, `channels` or `indexes` shares nothing.
"""

import re
from datetime import date

from packaging.utils import canonicalize_name

from envlag.locking import direct
from envlag.locking.addresses import without_secrets
from envlag.locking.specs import BLAS_PACKAGES, is_built_for_python, spec_name
from envlag.model.environment import Blas, Environment
from envlag.model.frozen import Frozen, digest
from envlag.model.lock import CondaPackage, Lock


class Request(Frozen):
    """The keys of an environment that pick packages, without paths or addresses."""

    python: str | None
    as_of: date | None
    blas: Blas | None
    cuda: str | None
    conda: tuple[str, ...]
    pip: tuple[str, ...]
    sources: str
    paste: str | None = None
    cpu_builds: bool | None = None
    is_project: bool | None = None
    """None for False, which leaves the names of stored locks as they are."""

    @classmethod
    def of(cls, environment: Environment) -> "Request":
        places = (environment.channels, environment.indexes)
        return cls(
            python=environment.python,
            as_of=environment.as_of,
            blas=environment.blas,
            cuda=environment.cuda,
            conda=tuple(sorted({without_secrets(spec) for spec in environment.conda})),
            pip=tuple(sorted(set(map(direct.content, environment.pip)))),
            sources=digest([[without_secrets(place) for place in group] for group in places]),
            paste=environment.paste and digest(environment.paste.model_dump(exclude={"warnings", "forms"})),
            cpu_builds=environment.cpu_builds or None,
            is_project=environment.is_project or None,
        )


class Preferences(Frozen):
    builds: tuple[CondaPackage, ...] = ()
    versions: dict[str, str] = {}
    """Python distributions, whether conda or pip ends up providing them."""
    built_from_source: tuple[str, ...] = ()


def shared(request: Request, baseline: Request, lock: Lock) -> Preferences:
    """The parts of the baseline's `lock` about which the two ask the same."""
    if request == baseline or (request.as_of, request.sources) != (baseline.as_of, baseline.sources):
        return Preferences()
    changed = {spec_name(spec) for spec in set(request.conda) ^ set(baseline.conda)}
    changed |= {
        canonicalize_name(re.split(r"[^\w.-]", text)[0]) for text in set(request.pip) ^ set(baseline.pip)
    }
    changed |= {name for package in lock.conda if package.name in changed for name in package.provides}
    other_python = request.python != baseline.python or "python" in changed

    def is_shared(package: CondaPackage) -> bool:
        return not (
            changed & {package.name, *package.provides}
            or (request.cuda, request.cpu_builds) != (baseline.cuda, baseline.cpu_builds)
            or (request.blas != baseline.blas and BLAS_PACKAGES.fullmatch(package.name))
            or (other_python and is_built_for_python(package))
        )

    changed |= {package.name for package in lock.pypi if package.origin == "local"}
    return Preferences(
        builds=tuple(filter(is_shared, lock.conda)),
        versions={name: version for name, version in lock.distributions.items() if name not in changed},
        built_from_source=tuple(p.name for p in lock.pypi if p.is_source and not p.build_settings),
    )
