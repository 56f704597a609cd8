"""Which CUDA the frameworks in a lock were built for. The build decides that, and no base image does.

For `cuda`, conda's frameworks get the newest build for that version, or failing that one for an earlier minor
release. pip's torch gets the newest release whose wheel is built for it, and pip's TensorFlow the newest
whose `and-cuda` extra takes its libraries.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from envlag.locking.specs import distribution, spec_name
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from envlag.model.lock import CondaPackage, Lock, PypiPackage

CPU = "cpu"
CONDA_FRAMEWORKS = ("pytorch", "tensorflow", "jaxlib")
_RUNTIMES = ("nvidia-cuda-runtime-cu11", "nvidia-cuda-runtime-cu12", "nvidia-cuda-runtime")


def fits(built: str | None, asked: str) -> bool:
    """`12` takes any 12.x."""
    return f"{built}.".startswith(f"{asked}.")


def major(cuda: str) -> str:
    return cuda.partition(".")[0]


def is_binding(environment: Environment) -> bool:
    """A paste's own version only says what its author had, so it may be given up with a note."""
    return bool(environment.cuda) and not (environment.paste and environment.paste.cuda == environment.cuda)


def of_conda(package: CondaPackage) -> str | None:
    """A version, CPU, or None where the build's name does not say."""
    if named := re.search(r"cuda_?(\d\d?)\.?(\d)(?!\d)", package.build):
        return f"{named[1]}.{named[2]}"
    return CPU if CPU in package.build else None


def of_wheels(versions: Mapping[str, str | None]) -> str | None:
    """PyTorch's own index puts it in the version. On PyPI only the runtime that comes along shows it."""
    if built := re.search(r"\+cu(\d\d)(\d)$", versions.get("torch") or ""):
        return f"{built[1]}.{built[2]}"
    runtimes = (version or "" for name, version in versions.items() if name in _RUNTIMES)
    return max((".".join(version.split(".")[:2]) for version in runtimes), default=None)


def of_lock(lock: Lock) -> dict[str, str]:
    """Distribution -> a version or CPU, for the frameworks of which the lock alone tells."""
    built = {distribution(p.name): of_conda(p) for p in lock.conda if p.name in CONDA_FRAMEWORKS}
    wheels = {package.name: package.version for package in lock.pypi}
    built |= {name: of_wheels(wheels) for name in ("torch", "tensorflow") if name in wheels}
    built |= {"torch": CPU} if wheels.get("torch", "").endswith("+cpu") else {}
    built |= {"tensorflow": CPU} if "tensorflow-cpu" in wheels and "tensorflow" not in wheels else {}
    return {name: cuda for name, cuda in built.items() if cuda}


def is_open(environment: Environment, name: str, conda: Sequence[CondaPackage]) -> bool:
    """Whether `cuda` is to pick its build. Left alone, the solver takes a CPU build if that is newer."""
    by_choice = {spec_name(spec).removesuffix("-cpu") for spec in environment.conda if CPU in spec}
    return name not in by_choice and any(package.name == name and of_conda(package) for package in conda)


def conda_choices(name: str, cuda: str) -> list[str]:
    """Best first. A build also runs on the later minor releases of its CUDA, which `cuda-version` picks."""
    return list(dict.fromkeys(f"{name}=*=*cuda{v}*" for v in (cuda.replace(".", ""), cuda, major(cuda))))


def no_conda_build(environment: Environment, name: str, builds: Sequence[CondaPackage]) -> Unsolvable:
    newest = {cuda: p.version for p in builds if (cuda := of_conda(p)) and cuda != CPU}
    listed = sorted(newest.items(), key=lambda pair: float(pair[0]))[-6:]
    there = ", ".join(f"{cuda} (up to {name} {version})" for cuda, version in listed)
    return Unsolvable(
        f"No conda build of {name} for CUDA {environment.cuda} fits this environment."
        + (f" The channels have builds for {there}." if there else " The channels have only CPU builds."),
        f"Change `cuda`, `python`, `as_of` or the version of {name}, or take it from `pip`.",
    )


def choose_wheels(
    environment: Environment,
    conda: Sequence[CondaPackage],
    requirements: Sequence[str],
    resolve: Callable[[Sequence[str], Sequence[str]], tuple[PypiPackage, ...]],
) -> tuple[PypiPackage, ...]:
    """`resolve` takes requirements and constraints."""
    free, cuda = resolve(requirements, ()), environment.cuda
    settled = {spec_name(text) for text in environment.pip if "+cpu" in text}
    if environment.base or any(package.name in ("cudatoolkit", "cuda-cudart") for package in conda):
        settled.add("tensorflow")  # its wheel holds no CUDA libraries, and takes those that it finds
    names = [p.name for p in free if p.name in {"torch", "tensorflow"} - settled and p.origin == "index"]
    if not cuda or not names or not is_binding(environment):
        return free
    extras = ["tensorflow[and-cuda]"] if "tensorflow" in names else []
    # With every other runtime ruled out, the resolver goes back to the newest release built for this one.
    constraints = [f"{runtime}=={cuda}.*" for runtime in _RUNTIMES]
    with suppress(Unsolvable):
        chosen = resolve([*requirements, *extras], constraints)
        versions = {package.name: package.version for package in chosen}
        if fits(of_wheels(versions), cuda) and not ("torch" in names and "+cpu" in versions.get("torch", "")):
            return chosen
    raise _no_wheel(names, cuda, free)


def _no_wheel(names: Sequence[str], cuda: str, pypi: Sequence[PypiPackage]) -> Unsolvable:
    """`pypi` is what was resolved without regard to CUDA."""
    versions = {package.name: package.version for package in pypi}
    what = f"No wheels of {' and '.join(names)} for CUDA {cuda} fit this environment."
    if "torch" not in names:
        return Unsolvable(
            what,
            "Each release has one CUDA, and brings its libraries from 2.14 on. Change `cuda` or the version,"
            " or supply the libraries with `conda: [cudatoolkit, cudnn]` or a `base`.",
        )
    built = None if versions["torch"].endswith("+cpu") else of_wheels(versions)
    return Unsolvable(
        what + (f" torch {versions['torch']} is built for CUDA {built}." if built else ""),
        "PyPI has one CUDA for each release. Change `cuda` or the version, add PyTorch's own index for"
        " that CUDA under `indexes`, or use `conda: [pytorch]`.",
    )


def notes(lock: Lock) -> list[str]:
    return [
        f"{name} is a CPU build, which makes no use of CUDA {lock.cuda}."
        if built == CPU
        else f"{name} is built for CUDA {built}, and runs on the libraries of {lock.cuda}."
        for name, built in of_lock(lock).items()
        if lock.cuda and not fits(built, lock.cuda) and (built == CPU or major(built) == major(lock.cuda))
    ]
