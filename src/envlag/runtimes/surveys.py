"""Looks into an image or an interpreter, and checks that a build holds what its lock says.

An existing one is read once for all the cells that name it, and again for a cell with other mounts, or with
other variables of the kinds that decide what Python and numpy load.
"""

import json
import re
from contextlib import suppress

from packaging.version import InvalidVersion, Version

from envlag.locking import cuda_builds, index_settings
from envlag.locking.downloads import download
from envlag.locking.platforms import conda_platform
from envlag.model.environment import Environment
from envlag.model.errors import BadInput, BuildFailed, EnvlagError
from envlag.model.frozen import digest
from envlag.model.lock import CondaPackage, Lock, PypiPackage
from envlag.model.scenario import Scenario
from envlag.model.survey import Distribution, Survey
from envlag.runtimes.runtime import Runtime, guest_call
from envlag.runtimes.trials import Launch, Ready
from envlag.store import atomic, cache

_FORMAT = 3
_DEADLINE = 300
_TELLING = re.compile(
    r"PYTHON|PATH|HOME|PREFIX|^(DY)?LD_|CONDA|VIRTUAL_ENV|SETUPTOOLS|BLAS|MKL|BLIS|NPY|NUMPY"
)
"""The variables that can change which packages Python finds, or which BLAS numpy calls."""


def as_surveyed(environment: Environment) -> Environment:
    """An existing one, less what cannot change its survey. Limits could only make that fail."""
    env = {k: v for k, v in environment.env.items() if _TELLING.search(k) and not k.endswith("_THREADS")}
    names = tuple(filter(_TELLING.search, environment.pass_env))
    kept = {key: getattr(environment, key) for key in ("existing", "apt", "mounts")}
    return Environment(env=env, pass_env=names, **kept)


def survey(ready: Ready) -> Survey:
    """Raises BuildFailed where Python does not run."""
    # What envlag built is checked apart from any variable.
    plain = Environment() if ready.place.ours else as_surveyed(ready.environment)
    key = digest(_FORMAT, ready.place.content, ready.place.python, plain.env)
    file = cache.folder("surveys") / f"{key}.json"
    lasting = ready.place.content and not plain.mounts and not plain.pass_env
    if lasting:
        with suppress(OSError, ValueError):
            return Survey.model_validate_json(file.read_bytes())
    launched = Ready(ready.runtime, ready.place, plain).launch(
        Scenario(name="survey", folder=cache.folder("empty")),
        _DEADLINE,
        arguments=lambda paths: guest_call(paths.guest, "survey"),
    )
    outcome = launched.outcome
    if "survey" not in outcome.facts:
        raise BuildFailed(f"Python does not run in it. {outcome.reason}")
    found = Survey(**json.loads(outcome.facts["survey"]), numpy=next(iter(outcome.processes), None))
    if lasting:
        atomic.write_text(file, found.model_dump_json())
    return found


def open_existing(runtime: Runtime, environment: Environment) -> tuple[Ready, Survey]:
    assert environment.existing
    failures: list[EnvlagError] = []
    for place in runtime.open(environment.existing, environment.apt):
        ready = Ready(runtime, place, environment)
        try:
            return ready, survey(ready)
        except BuildFailed as failure:
            failures.append(failure)
    raise BadInput(
        f"{environment.existing}: {failures[0].what}",
        "envlag needs Python 3.7 or later, on the PATH of an image.",
    )


def wheel_of(ready: Ready, package: PypiPackage, found: Distribution) -> PypiPackage | None:
    """Packs the files of a package that came from no index, and stores the wheel in the cache."""
    stem = f"{package.name.replace('-', '_')}-{package.version.replace('-', '_')}"
    with Launch(
        Ready(ready.runtime, ready.place, as_surveyed(ready.environment)),
        Scenario(name="pack", folder=cache.folder("empty")),
        _DEADLINE,
        arguments=lambda at: guest_call(at.guest, "local_packages", found.folder, stem, f"{at.out}/wheel"),
    ) as launch:
        name, file = f"{stem}-{launch.wait().outcome.facts.get('tag')}.whl", launch.out / "wheel"
        # An image may have put anything there.
        if (
            not re.fullmatch(r"[\w.!+]+-[\w.!+]+-\w+-none-any\.whl", name)
            or file.is_symlink()
            or not file.is_file()
        ):
            return None
        stored = download(file.as_uri(), name, "", index_settings.read(()).connection)
    return package.but(origin="local", filename=name, sha256=stored.parent.name, size=stored.stat().st_size)


def lock_of(found: Survey) -> Lock:
    """What is installed, as a lock without files or hashes."""
    versions = {name: distribution.version for name, distribution in found.distributions.items()}
    conda = tuple(
        CondaPackage(
            name=package.name,
            version=package.version,
            build=package.build,
            depends=package.depends,
            provides={
                name: versions[name]
                for name in package.provides
                # pip may have replaced it since, and conda's record would not know.
                if name in versions and found.distributions[name].by_conda
            },
        )
        for package in found.conda
    )
    provided = {name for package in conda for name in package.provides}
    blas = found.numpy.blas if found.numpy else None
    return Lock.model_validate(
        {
            "platform": conda_platform(found.system, found.machine),
            "python": found.python,
            "blas": blas
            if blas in ("pip", "openblas", "mkl", "blis", "netlib", "none", "accelerate")
            else None,
            "cuda": found.cuda,
            "conda": conda,
            "pypi": [
                PypiPackage(
                    name=name, version=version, origin="installed", content=found.distributions[name].content
                )
                for name, version in sorted(versions.items())
                if name not in provided
            ],
        }
    )


def check(found: Survey, lock: Lock) -> None:
    """Raises BuildFailed where the build is not what was asked for."""
    if found.numpy_error:
        raise BuildFailed(f"numpy does not import: {found.numpy_error}")
    calls = found.numpy.blas if found.numpy else "a library that cannot be identified"
    if lock.blas and calls != lock.blas:
        raise BuildFailed(f"Its BLAS should be {lock.blas}, but numpy calls {calls}.")
    if not _same(found.python, lock.python):
        raise BuildFailed(f"Its Python should be {lock.python}, but is {found.python}.")
    _check_cuda(found, lock)
    for package in lock.pypi:
        held = found.distributions.get(package.name)
        if not held or not _same(held.version, package.version):
            instead = held.version if held else "none"
            raise BuildFailed(f"It should hold {package.name} {package.version}, but holds {instead}.")
    expected = lock.distributions.keys() | {name for package in found.conda for name in package.provides}
    if extra := sorted(found.distributions.keys() - expected):
        raise BuildFailed(f"It holds {', '.join(extra)}, which its lock does not.")


def _same(one: str, other: str) -> bool:
    try:
        return Version(one).public == Version(other).public or Version(one) == Version(other)
    except InvalidVersion:
        return one == other


def _check_cuda(found: Survey, lock: Lock) -> None:
    locked = cuda_builds.of_lock(lock)
    torch = (found.cuda or cuda_builds.CPU) if "torch" in found.distributions else None
    for name, built in {"torch": torch, "tensorflow": found.tensorflow_cuda}.items():
        if not lock.cuda or not built or locked.get(name) == cuda_builds.CPU:
            continue
        # A build runs on the later minor releases of its CUDA. conda-forge and TensorFlow rely on that.
        wanted = cuda_builds.major(lock.cuda)
        if name == "torch" and cuda_builds.fits(locked.get(name), lock.cuda):
            wanted = lock.cuda
        if not cuda_builds.fits(built, wanted):
            said = "the CPU alone" if built == cuda_builds.CPU else f"CUDA {built}"
            raise BuildFailed(f"Its CUDA should be {lock.cuda}, but {name} was built for {said}.")
