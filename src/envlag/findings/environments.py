"""Findings on one environment: its BLAS, its GPUs, its threads and how it was installed."""

import math

from envlag.model import drivers
from envlag.model.finding import Facts, Finding
from envlag.model.quantities import format_size

_OPTIMISED_GFLOPS = 20  # plain loops reach about 10 at best
_CORETYPE = "OPENBLAS_CORETYPE"
_KERNELS = {
    "sse": "katmai coppermine northwood prescott banias atom core2 penryn dunnington nehalem athlon opteron"
    " opteron_sse3 barcelona bobcat nano generic",
    "avx": "sandybridge",
    "avx2": "haswell zen",
    "avx512f": "skylakex cooperlake sapphirerapids",
}
_NEEDS = {kernel: feature for feature, kernels in _KERNELS.items() for kernel in kernels.split()}
_NAMES = {"sse": "SSE", "avx": "AVX", "avx2": "AVX2", "avx512f": "AVX-512"}
_GPU_BUILD = {
    "torch": "pip install --force-reinstall torch",
    "tensorflow": 'pip uninstall tensorflow-cpu && pip install "tensorflow[and-cuda]"',
    "jax": 'pip install "jax[cuda12]"',
}
_CONDA_NAMES = {"torch": "pytorch", "jax": "jaxlib"}
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")
_STORE_SHARE = 0.3  # of memory: Ray's default object store
_LARGEST_STORE = 200 * 10**9
_SMALL_ANYWHERE = 1024**3
_PROTOBUF = "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"
_NAMED = 4


def unoptimised(facts: Facts) -> Finding | None:
    # The name `netlib` goes by a file name, under which a system may keep a better library.
    if not facts.blas or facts.blas.blas not in ("netlib", "none") or (facts.gflops or 0) > _OPTIMISED_GFLOPS:
        return None
    library = f" ({facts.blas.library})" if facts.blas.library else ""
    calls = "has no BLAS" if facts.blas.blas == "none" else f"calls netlib, the reference BLAS{library}"
    numpy = "==".join(filter(None, ("numpy", facts.packages.get("numpy"))))
    return Finding(
        id="no-optimised-blas",
        summary=f"numpy {calls}.{_measured(facts)} An optimised BLAS is usually several times faster.",
        fix='conda install -c conda-forge "libblas=*=*openblas"'
        if "libblas" in facts.conda and facts.blas.blas == "netlib"
        else f'pip install --force-reinstall --no-deps --only-binary numpy "{numpy}"',
    )


def wrong_kernel(facts: Facts) -> Finding | None:
    if not facts.blas or facts.blas.blas not in ("pip", "openblas"):
        return None
    forced, features = facts.variables.get(_CORETYPE), facts.host.features
    kernel = facts.blas.blas_kernel or forced or ""
    needs = _NEEDS.get(kernel.lower())
    if needs and needs != "sse" and features and needs not in features:
        problem = f"which needs {_NAMES[needs]}, and this CPU lacks that"
    # A text may not say what the CPU is, and every x86 server since 2015 has AVX2.
    elif needs in ("sse", "avx") and ("avx2" in features or (forced and not features)):
        problem = (
            f"which stops at {_NAMES[needs]}, while {'this CPU has' if features else 'most CPUs have'} AVX2"
        )
    else:
        return None
    # OpenBLAS answers with the name of an alias, such as Katmai for Prescott.
    chosen = f"{_CORETYPE}={forced} picks the kernel" if forced else "OpenBLAS picked the kernel"
    crash = f" numpy {facts.numpy_crash}." if facts.numpy_crash else ""
    return Finding(
        id="wrong-blas-kernel",
        summary=f"{chosen} {kernel}, {problem}.{crash}{_measured(facts)}",
        fix=f"unset {_CORETYPE}" if forced else f"export {_CORETYPE}=Haswell  # or upgrade numpy",
    )


def _measured(facts: Facts) -> str:
    return f" A matrix product ran at {facts.gflops:.1f} GFLOP/s." if facts.gflops else ""


def cpu_only(facts: Facts) -> Finding | None:
    hidden = facts.variables.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not facts.host.gpus or not facts.cpu_only or hidden:
        return None

    def fix(framework: str) -> str:
        name = _CONDA_NAMES.get(framework, framework)
        return (
            f'conda install -c conda-forge "{name}=*=cuda*"' if name in facts.conda else _GPU_BUILD[framework]
        )

    return Finding(
        id="cpu-only-framework",
        summary=f"The host has a GPU ({facts.host.gpus[0]}), and the build of {' and '.join(facts.cpu_only)}"
        " is for the CPU alone.",
        fix="\n".join(map(fix, facts.cpu_only)),
    )


def old_driver(facts: Facts) -> Finding | None:
    host = facts.host
    if not (needs := drivers.lacking(facts.cuda, host.driver, host.driver_cuda)):
        return None
    newest = drivers.newest_cuda(host.driver, host.driver_cuda)
    return Finding(
        id="old-driver",
        summary=f"The frameworks are built for CUDA {facts.cuda}, which needs {needs}, and the driver is"
        f" {host.driver or f'for CUDA {host.driver_cuda}'}. They may fall back to the CPU.",
        fix=f'conda install -c conda-forge "cuda-version={newest}"  # or its wheel, or {needs}'
        if newest
        else f"# install {needs}",
    )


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


def emulated(facts: Facts) -> Finding | None:
    if not facts.host.emulated:
        return None
    return Finding(
        id="emulated-x86",
        summary=f"This is x86 code under an emulator: the CPU reads as {facts.host.cpu or 'another kind'}.",
        fix="docker build --platform linux/arm64 ...  # on Arm; outside Docker, install an arm64 Python",
    )


def slow_python(facts: Facts) -> Finding | None:
    kinds = {
        "debug": ("debug-python", "Python is a debug build, which checks itself at every step."),
        "unoptimised": ("unoptimised-python", "Python was compiled without optimisation (-O0 or -Og)."),
        "no-pgo": (
            "python-without-pgo",
            "Python was built without `--enable-optimizations` (PGO), as pyenv does by default. Plain Python"
            " code is then often 20% slower or more.",
        ),
    }
    if facts.host.python_build not in kinds:
        return None
    name, summary = kinds[facts.host.python_build]
    fix = "conda create -n release -c conda-forge python"
    if facts.host.python_build == "no-pgo":
        fix = 'PYTHON_CONFIGURE_OPTS="--enable-optimizations --with-lto" pyenv install --force'
        fix += """ "$(pyenv version-name)"  # or take uv's, conda's or the system's Python"""
    return Finding(id=name, summary=summary, fix=fix)


def pure_protobuf(facts: Facts) -> Finding | None:
    return _pure(facts, "protobuf", _PROTOBUF if facts.variables.get(_PROTOBUF) == "python" else None)


def pure_msgpack(facts: Facts) -> Finding | None:
    return _pure(
        facts, "msgpack", "MSGPACK_PUREPYTHON" if facts.variables.get("MSGPACK_PUREPYTHON") else None
    )


def pure_pyyaml(facts: Facts) -> Finding | None:
    return _pure(facts, "pyyaml", None)


def _pure(facts: Facts, package: str, switch: str | None) -> Finding | None:
    if package not in facts.pure_python and not (switch and package in facts.packages):
        return None
    why = f"{switch}={facts.variables[switch]} turns it off" if switch else "it is missing or does not load"
    return Finding(
        id=f"pure-python-{package}",
        summary=f"{package} runs as plain Python, without its compiled part: {why}.",
        fix=f"unset {switch}"
        if switch
        else f"pip install --force-reinstall --no-deps --only-binary {package} {package}",
    )


def no_bytecode(facts: Facts) -> Finding | None:
    if not facts.uncompiled:
        return None
    more = len(facts.uncompiled) - _NAMED
    names = ", ".join(facts.uncompiled[:_NAMED]) + (f" and {more} more" if more > 0 else "")
    return Finding(
        id="no-bytecode",
        summary=f"The install is read-only and has no bytecode for {names}, so every process compiles what"
        " it imports.",
        fix='unset PYTHONDONTWRITEBYTECODE; export PYTHONPYCACHEPREFIX="$HOME/.cache/bytecode"'
        "  # or run `python -m compileall` when installing",
    )
