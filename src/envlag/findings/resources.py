"""Findings on how an environment uses its cores and its shared memory."""

import math

from envlag.model.finding import Facts, Finding
from envlag.model.quantities import format_size

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")
_STORE_SHARE = 0.3  # of memory: Ray's default object store
_LARGEST_STORE = 200 * 10**9
_SMALL_ANYWHERE = 1024**3


def too_many_threads(facts: Facts) -> Finding | None:
    cpus, cores = facts.limits.cpus, facts.limits.cores
    usable = min(filter(None, (cpus and math.ceil(cpus), cores)), default=None)
    if not usable:
        return None
    asked = {name: facts.variables.get(name, "") for name in _THREAD_VARIABLES}
    over = [name for name, value in asked.items() if value.isdecimal() and int(value) > usable]
    evidence = [f"{name} is {asked[name]}" for name in over]
    if facts.blas and (threads := facts.blas.blas_threads or 0) > usable:
        evidence.append(f"numpy's BLAS runs {threads} threads")
    if not evidence:
        return None
    room = (
        f"the CPU quota is {cpus:g}"
        if cpus and usable != cores
        else f"it may use {cores} core{'s' * (cores != 1)}"
    )
    settings = " ".join(f"{name}={usable}" for name in dict.fromkeys(["OMP_NUM_THREADS", *over]))
    return Finding(
        id="too-many-threads",
        summary=f"There are more threads than cores: {' and '.join(evidence)}, but {room}.",
        fix=f"export {settings}",
    )


def two_openmp(facts: Facts) -> Finding | None:
    """Several copies of one maker's runtime are not counted: most sets of wheels have them."""
    if len(facts.openmp) < 2:
        return None
    brought = " and ".join(
        f"{maker}'s with {package or 'the environment'}" for maker, package in facts.openmp.items()
    )
    last = list(facts.openmp.values())[-1]
    if "mkl" in facts.conda and "GNU" in facts.openmp and "Intel" in facts.openmp:
        fix = "export MKL_THREADING_LAYER=GNU"
    elif last and facts.conda and (name := {"torch": "pytorch"}.get(last, last)) not in facts.conda:
        fix = f"pip uninstall {last} && conda install -c conda-forge {name}"
    else:
        fix = "export OMP_WAIT_POLICY=PASSIVE  # or take these packages from one source"
    return Finding(
        id="two-openmp-runtimes",
        summary=f"More than one OpenMP runtime is loaded: {brought}. Each has its own threads, which spin"
        " while the other's work.",
        fix=fix,
    )


def small_shm(facts: Facts) -> Finding | None:
    shm, memory = facts.limits.shm, facts.limits.memory or facts.host.memory
    store = min(memory * _STORE_SHARE, _LARGEST_STORE) if memory else None
    if "ray" not in facts.packages or not shm or shm >= (store or _SMALL_ANYWHERE):
        return None
    wanted = f"about {format_size(store)}" if store else "30% of memory"
    return Finding(
        id="small-shm",
        summary=f"/dev/shm holds {format_size(shm)}, and Ray's object store takes {wanted} by default."
        " A store that does not fit goes to the disk.",
        fix=f"docker run --shm-size {math.ceil(store / 1024**3) if store else 8}g ..."
        "  # or pass a smaller object_store_memory to ray.init",
    )
