"""The facts that findings are drawn from: those that a probe observed, or those that a text states."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from packaging.utils import canonicalize_name

from envlag.guest.libraries import OPENMP
from envlag.locking import cuda_builds
from envlag.locking.specs import distribution
from envlag.model.captured import CapturedHost
from envlag.model.environment import CONDA_BLAS, Environment
from envlag.model.finding import Facts
from envlag.model.trial import ProcessFacts, SeenLimits
from envlag.pastes.paste import Paste, ThreadPool

_PIN = re.compile(r"(?:\S+::)?([\w.-]+)(?:\[.*?\])?(?: *==?=? *([^\s=,;]+)(?:[= ](\S+)$)?)?")


def observed(probed: Mapping[str, Any]) -> Facts:
    survey, stopped = probed["survey"], probed["stopped"]
    packages = {name: each["version"] for name, each in survey["distributions"].items()}
    conda = {package["name"]: package["build"] for package in survey["conda"]}
    toolkit = next(
        (package["version"] for package in survey["conda"] if package["name"] == "cuda-version"), None
    )
    plain_torch = "torch" in packages and not survey["cuda"] and not probed["rocm"]
    unchecked = [f"The check of {name} {ending}." for name, ending in stopped.items()]
    if error := probed.get("numpy_error"):
        unchecked.append(f"numpy does not import: {error}")
    return Facts(
        packages=packages,
        conda=conda,
        cuda=survey["cuda"] or toolkit or cuda_builds.of_wheels(packages),
        cpu_only=_cpu_only(packages, conda, plain_torch),
        numpy_crash=stopped["numpy"] if stopped.get("numpy", "").startswith("crashed") else None,
        unchecked=tuple(unchecked),
        **{
            key: probed[key]
            for key in (
                "variables",
                "limits",
                "host",
                "blas",
                "gflops",
                "openmp",
                "pure_python",
                "uncompiled",
            )
            if key in probed
        },
    )


def stated(environment: Environment, paste: Paste | None = None) -> Facts:
    """Only what is written counts: nothing is resolved. A paste says more than the environment made of it."""
    pins = list(_pins(environment, paste))
    conda = {name: build for name, _, build in pins if build is not None}
    if environment.blas in CONDA_BLAS:
        conda.setdefault("libblas", environment.blas)
    packages = {distribution(name): version for name, version, _ in pins}
    host, limits = environment.host or CapturedHost(), environment.limits
    pools = paste.thread_pools if paste else ()
    torch = f"{packages.get('torch')} {conda.get('pytorch')}"
    plain_torch = "cpu" in torch or bool(conda.keys() & {"cpuonly", "pytorch-cpu"})
    plain_torch |= any("cpu build of torch " in text for text in host.left_out)
    return Facts(
        packages=packages,
        conda=conda,
        variables=environment.env | (paste.variables if paste else {}),
        limits=SeenLimits(
            cpus=limits.cpus,
            cores=limits.cores or host.cores,
            memory=limits.memory,
            shm=limits.shm or host.shm,
        ),
        host=host,
        blas=_blas(environment, conda, pools),
        openmp={OPENMP[pool.prefix]: _brought_by(pool) for pool in pools if pool.prefix in OPENMP},
        cuda=environment.cuda or cuda_builds.of_wheels(packages),
        cpu_only=_cpu_only(packages, conda, plain_torch),
    )


def _pins(environment: Environment, paste: Paste | None) -> Iterator[tuple[str, str | None, str | None]]:
    """Name, version, and for conda's the build. pip's come last, since they are the ones imported."""
    if paste:
        for each in sorted(paste.packages, key=lambda each: each.installer):
            yield each.name, each.version, each.build if each.installer == "conda" else None
        return
    for specs in (environment.conda, environment.pip):
        for pin in filter(None, map(_PIN.match, specs)):
            yield canonicalize_name(pin[1]), pin[2], (pin[3] or "") if specs is environment.conda else None


def _blas(
    environment: Environment, conda: Mapping[str, str], pools: Sequence[ThreadPool]
) -> ProcessFacts | None:
    host = environment.host or CapturedHost()
    variant = next((word for word in CONDA_BLAS if conda.get("libblas", "").endswith(word)), None)
    if not (blas := environment.blas or (host.blas or "").partition(" ")[0] or variant):
        return None
    own = (pool for pool in pools if pool.internal_api == ("openblas" if blas == "pip" else blas))
    pool = min(own, key=lambda pool: "numpy" not in pool.filepath, default=ThreadPool(blas))
    kernel = pool.architecture or host.blas_kernel
    return ProcessFacts(role="driver", blas=blas, blas_kernel=kernel, blas_threads=pool.num_threads)


def _brought_by(pool: ThreadPool) -> str:
    package = re.search(r"-packages[/\\]+(\w+)", pool.filepath)
    return canonicalize_name(package[1]).replace("sklearn", "scikit-learn") if package else ""


def _cpu_only(
    packages: Mapping[str, str | None], conda: Mapping[str, str], plain_torch: bool
) -> tuple[str, ...]:
    jax_plugin = any(name.startswith(("jax-cuda", "jax-rocm")) for name in packages)
    jax_build = f"{packages.get('jaxlib')} {conda.get('jaxlib')}"
    found = {
        "torch": plain_torch,
        "tensorflow": "tensorflow-cpu" in packages or conda.get("tensorflow", "").startswith("cpu"),
        "jax": "jaxlib" in packages and not jax_plugin and "cuda" not in jax_build,
    }
    return tuple(name for name, is_plain in found.items() if is_plain)
