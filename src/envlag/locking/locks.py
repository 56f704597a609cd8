"""Finds a lock beside a matrix or in the cache, and resolves only when there is none.

Finding one must be quick, so the solvers are imported where they are first needed.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from pydantic import ValidationError

from envlag.locking import platforms
from envlag.locking.platforms import CONDA_GLIBC, REFERENCE, check_available, for_platform
from envlag.locking.preferences import Preferences, Request, shared
from envlag.locking.specs import satisfies, spec_name
from envlag.model.environment import Environment
from envlag.model.errors import BadInput, CannotRunHere, EnvlagError, Unsolvable
from envlag.model.frozen import digest
from envlag.model.lock import CondaPackage, Lock
from envlag.store import atomic, cache, formats

_FORMAT = 1


def lock_for(
    environment: Environment,
    platform: str,
    *,
    beside: Path | None = None,
    prefer: Lock | None = None,
    refresh: bool = False,
) -> Lock:
    """`prefer` is the baseline's lock, as this function returned it. `refresh` passes over `beside` too."""
    warnings = environment.paste.warnings if environment.paste else ()
    environment, changes = for_platform(environment, platform)
    check_available(platform, environment.blas, environment.cuda)
    request = Request.of(environment)
    name = _name(platform, request)
    lock = _read(beside / f"{name}.json") if beside and not refresh else None
    if lock and (newer := _too_new(lock)):
        changes.append(
            f"The saved lock is not used, since its {newer} needs a newer system than this host's."
        )
        lock = None
    if lock is None:
        name += platforms.variant(platform)
        preferences = _preferences(request, platform, prefer)
        if preferences != Preferences():
            name += f"-{digest(preferences.model_dump())}"

        def resolve() -> Lock:
            from envlag.locking import child, cpu_builds, paste_fitting, resolution

            solve = paste_fitting.resolve if environment.paste else resolution.resolve

            def solved(asked: Environment) -> Lock:
                return child.call(solve, asked, platform, preferences)

            return cpu_builds.resolve(environment, solved) if environment.cpu_builds else solved(environment)

        lock = cached(name, resolve, refresh=refresh)
    _remember(request, lock)
    # Warnings name lines, so two pastes with the same packages share a lock but not these.
    return lock.but(notes=tuple(dict.fromkeys((*warnings, *changes, *lock.notes))))


def _too_new(lock: Lock) -> str | None:
    """A package that needs a later glibc or macOS than this host has."""
    if platforms.runs_any_lock(lock.platform):
        return None
    from envlag.locking.wheels import Target

    target, (name, version) = Target(lock.python, lock.platform), platforms.conda_system(lock.platform)
    system = CondaPackage(name=name, version=version, build="0")
    found = [p.name for p in lock.pypi if p.filename.endswith(".whl") and target.rank(p.filename) is None]
    found += [
        p.name for p in lock.conda for s in p.depends if spec_name(s) == name and not satisfies(s, system)
    ]
    return next(iter(found), None)


def blamed(error: Unsolvable, environment: Environment, platform: str, beside: Path | None) -> EnvlagError:
    """`error`, unless the environment is sound and only this platform lacks its packages."""
    if platform != REFERENCE:
        with suppress(EnvlagError):
            lock_for(environment, REFERENCE, beside=beside)
            return CannotRunHere(
                f"It has packages for {REFERENCE}, but not for {platform}. {error.what}", error.fix
            )
    return error


def save(environment: Environment, lock: Lock, beside: Path) -> Path:
    request = Request.of(for_platform(environment, lock.platform)[0])
    path = beside / f"{_name(lock.platform, request)}.json"
    _write(path, lock)
    return path


def solve_conda(
    specs: Sequence[str],
    platform: str,
    *,
    as_of: date | None = None,
    glibc: str = CONDA_GLIBC,
    beside: Path | None = None,
    refresh: bool = False,
) -> tuple[CondaPackage, ...]:
    """Packages from conda-forge, with no Python unless `specs` need one."""
    check_available(platform, None, None)
    name = _conda_name(specs, platform, as_of, glibc)

    def resolve() -> Lock:
        from envlag.locking import child, resolution

        packages = child.call(resolution.conda_only, tuple(specs), platform, as_of, glibc)
        return Lock(platform=platform, python="", resolved=as_of, conda=packages)

    shipped = _read(beside / f"{name}.json") if beside and not refresh else None
    return (shipped or cached(name, resolve, refresh=refresh)).conda


def save_conda(
    specs: Sequence[str], platform: str, *, as_of: date | None = None, glibc: str = CONDA_GLIBC, beside: Path
) -> Path:
    """Writes what `solve_conda` gives to where it looks first."""
    path = beside / f"{_conda_name(specs, platform, as_of, glibc)}.json"
    packages = solve_conda(specs, platform, as_of=as_of, glibc=glibc)
    _write(path, Lock(platform=platform, python="", resolved=as_of, conda=packages))
    return path


def builder_lock(lock: Lock, environment: Environment, requirements: Sequence[str]) -> Lock:
    """`lock`'s Python with compilers and a source archive's build requirements."""

    def resolve() -> Lock:
        from envlag.locking import child, resolution

        return child.call(resolution.builder, lock, environment, tuple(requirements))

    sources = Request.of(environment.but(pip=())).sources
    runtime = [p.identity for p in lock.conda if p.name.startswith(("python", "libgcc", "libstdcxx"))]
    wanted = (lock.python, runtime, lock.distributions.get("numpy"), sorted(requirements))
    key = digest(wanted, sources, environment.as_of, lock.resolved)
    return cached(f"{lock.platform}-builder-{key}{platforms.variant(lock.platform)}", resolve)


def cached(name: str, resolve: Callable[[], Lock], *, refresh: bool = False) -> Lock:
    path = cache.folder("locks") / f"{name}.json"
    # The turn keeps two runs that start together from getting different locks.
    with cache.exclusive(f"lock-{name}"):
        with suppress(_Damaged):
            if not refresh and (lock := _read(path)):
                return lock
        lock = resolve()
        _write(path, lock)
        return lock


def _name(platform: str, request: Request) -> str:
    return "-".join(filter(None, (platform, request.blas, digest(request.model_dump(exclude_none=True)))))


def _conda_name(specs: Sequence[str], platform: str, as_of: date | None, glibc: str) -> str:
    return f"{platform}-conda-{digest(sorted(specs), as_of, glibc)}"


def _request_path(lock: Lock) -> Path:
    return cache.folder("locks") / f"request-{digest([p.identity for p in lock.packages])}.json"


def _remember(request: Request, lock: Lock) -> None:
    """A lock does not say which of its versions were asked for, and `prefer` has to know."""
    if _recall(lock) != request:
        atomic.write_text(_request_path(lock), request.model_dump_json())


def _recall(lock: Lock) -> Request | None:
    try:
        return Request.model_validate_json(_request_path(lock).read_bytes())
    except (OSError, ValueError):
        return None


def _preferences(request: Request, platform: str, prefer: Lock | None) -> Preferences:
    if prefer and prefer.platform == platform and (baseline := _recall(prefer)):
        return shared(request, baseline, prefer)
    return Preferences()


def _write(path: Path, lock: Lock) -> None:
    """One package a line, so that a diff shows which ones changed."""
    fields = {"format": lock.format} | lock.model_dump(mode="json", exclude_defaults=True)
    lines = []
    for key, value in fields.items():
        if isinstance(value, list):
            items = ",\n".join(json.dumps(item, separators=(",", ":")) for item in value)
            lines.append(f'"{key}": [\n{items}\n]')
        else:
            lines.append(f'"{key}": {json.dumps(value)}')
    atomic.write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


class _Damaged(BadInput):
    """A lock file that no version of envlag wrote."""


def _read(path: Path) -> Lock | None:
    fix = "Delete it, and envlag locks again."
    try:
        if lock := formats.if_valid(Lock, content := formats.content_of(path)):
            return lock
        fields = json.loads(content)
        if isinstance(fields, dict) and isinstance(found := fields.get("format"), int) and found > _FORMAT:
            raise BadInput(
                f"{path}:1: this lock has format {found}, and this envlag reads only format {_FORMAT}.",
                "Upgrade envlag, or delete the file to lock again.",
            )
        return Lock.model_validate(fields)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise _Damaged(f"{path}:1: this is not a lock: {where}: {first['msg']}.", fix) from None
    except (OSError, ValueError, RecursionError) as error:
        raise _Damaged(
            f"{path}:{getattr(error, 'lineno', 1)}: cannot read this lock: {error}.", fix
        ) from None
