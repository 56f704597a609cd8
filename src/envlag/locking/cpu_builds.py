"""`cpu_builds`: the same releases without NVIDIA's libraries, which only a GPU has a use for.

The wheels of torch, torchvision and torchaudio become conda-forge's CPU builds of the same releases, and
NVIDIA's libraries, triton and JAX's CUDA plugin are left out. A gap that lies in how a wheel was compiled
does not show with these.
"""

import re
from collections.abc import Callable

from envlag.locking import cuda_builds, direct
from envlag.locking.specs import TORCH_FAMILY, distribution, spec_name
from envlag.model.environment import Environment
from envlag.model.errors import Unsolvable
from envlag.model.lock import Lock

_FOR_CUDA = re.compile(
    r"nvidia-(?!ml-py).*|(pytorch-)?triton|cuda-(bindings|pathfinder|toolkit)|jax-cuda\d+-(plugin|pjrt)"
)
_NOTE = "With `--cpu-builds`, "
_WORTH_A_HINT = 500 * 1024**2


def cuda_bytes(lock: Lock) -> int:
    """How much less `cpu_builds` would download at least, where that is worth saying."""
    size = sum(package.size for package in lock.pypi if _FOR_CUDA.fullmatch(package.name))
    return size if size >= _WORTH_A_HINT else 0


def said(lock: Lock) -> list[str]:
    """The note on what was changed, if anything was."""
    return [note for note in lock.notes if note.startswith(_NOTE)]


def resolve(environment: Environment, solve: Callable[[Environment], Lock]) -> Lock:
    """The ordinary lock comes first, since it tells which release a range or another package asks for."""
    # Without `cuda`, conda's solver sees no GPU, and so takes CPU builds.
    conda = tuple(re.sub(r"^(pytorch|tensorflow)-gpu\b", r"\1", spec) for spec in environment.conda)
    environment = environment.but(cuda=None, conda=conda)
    usual = lock = solve(environment)
    wheels = {p.name: p.version for p in usual.pypi if p.name in TORCH_FAMILY and p.origin == "index"}
    libraries = [package.name for package in usual.pypi if _FOR_CUDA.fullmatch(package.name)]
    notes = []
    # The wheels of torch 1 hold their CUDA libraries inside.
    if "torch" in wheels and (libraries or usual.platform == "linux-64") and "+cpu" not in wheels["torch"]:
        lock = _with_condas_torch(environment.but(python=usual.python), wheels, solve)
        taken = (_swapped(name, version, lock) for name, version in wheels.items())
        notes.append(f"conda-forge's CPU builds stand in for the wheels of {', '.join(taken)}")
    elif any(cuda_builds.of_conda(package) == cuda_builds.CPU for package in lock.conda):
        notes.append("conda's frameworks are their CPU builds")
    if libraries:
        notes.append(f"{len(libraries)} CUDA package{'s are' if libraries[1:] else ' is'} left out")
    return lock.but(
        pypi=tuple(package for package in lock.pypi if not _FOR_CUDA.fullmatch(package.name)),
        notes=(*[f"{_NOTE}{', and '.join(notes)}."] * bool(notes), *lock.notes),
    )


def _with_condas_torch(
    environment: Environment, wheels: dict[str, str], solve: Callable[[Environment], Lock]
) -> Lock:
    """torch's wheel cannot be imported without its CUDA libraries, so it needs another build."""
    names = (text if direct.parse(text) else distribution(spec_name(text)) for text in environment.pip)
    pip = tuple(
        text
        for text, name in zip(environment.pip, names, strict=True)
        if name not in wheels and not _FOR_CUDA.fullmatch(name)
    )
    for parts in (3, 2):
        specs = (
            f"{'pytorch' if name == 'torch' else name}={'.'.join(version.split('+')[0].split('.')[:parts])}"
            for name, version in wheels.items()
        )
        try:
            return solve(environment.but(pip=pip, conda=(*environment.conda, *specs)))
        except Unsolvable as error:
            failure = error
    raise Unsolvable(
        f"conda-forge has no CPU build of torch {wheels['torch']} that fits. {failure.what}",
        "Leave out `--cpu-builds`, or pin a `+cpu` build from PyTorch's own index.",
    )


def _swapped(name: str, version: str, lock: Lock) -> str:
    found = lock.distributions.get(name, "").partition("+")[0]
    return f"{name} {version}" + (f" (as {found})" if found != version.partition("+")[0] else "")
