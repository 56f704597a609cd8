"""The facts that findings are drawn from: those that a probe observed, or those that a text states."""

import re
from collections.abc import Mapping
from typing import Any

from packaging.utils import canonicalize_name

from envlag.model.captured import CapturedHost
from envlag.model.environment import CONDA_BLAS, Environment
from envlag.model.finding import Facts
from envlag.model.trial import ProcessFacts, SeenLimits

_DISTRIBUTIONS = {"pytorch": "torch", "msgpack-python": "msgpack", "ray-core": "ray", "ray-default": "ray"}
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
        cuda=survey["cuda"] or toolkit or _cuda_of_wheels(packages),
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


def stated(environment: Environment) -> Facts:
    """Only what it names counts: nothing is resolved."""
    pip, conda_pins = (
        {canonicalize_name(pin[1]): (pin[2], pin[3] or "") for spec in specs if (pin := _PIN.match(spec))}
        for specs in (environment.pip, environment.conda)
    )
    conda: dict[str, str] = {name: build for name, (_, build) in conda_pins.items()}
    if environment.blas in CONDA_BLAS:
        conda.setdefault("libblas", environment.blas)
    packages = {_DISTRIBUTIONS.get(name, str(name)): pin[0] for name, pin in (conda_pins | pip).items()}
    host, limits = environment.host or CapturedHost(), environment.limits
    variant = next((word for word in CONDA_BLAS if conda.get("libblas", "").endswith(word)), None)
    blas = (host.blas or "").partition(" ")[0] or environment.blas or variant
    plain_torch = (packages.get("torch") or "").endswith("+cpu") or bool(
        conda.keys() & {"cpuonly", "pytorch-cpu"}
    )
    plain_torch |= "cpu" in conda.get("pytorch", "") or any(
        "cpu build of torch " in text for text in host.left_out
    )
    return Facts(
        packages=packages,
        conda=conda,
        variables=environment.env,
        limits=SeenLimits(
            cpus=limits.cpus,
            cores=limits.cores or host.cores,
            memory=limits.memory,
            shm=limits.shm or host.shm,
        ),
        host=host,
        blas=ProcessFacts(role="driver", blas=blas, blas_kernel=host.blas_kernel) if blas else None,
        cuda=environment.cuda or _cuda_of_wheels(packages),
        cpu_only=_cpu_only(packages, conda, plain_torch),
    )


def _cuda_of_wheels(packages: Mapping[str, str | None]) -> str | None:
    if built := re.search(r"\+cu(\d\d)(\d)$", packages.get("torch") or ""):
        return f"{built[1]}.{built[2]}"
    runtimes = (version or "" for name, version in packages.items() if name.startswith("nvidia-cuda-runtime"))
    return max((".".join(version.split(".")[:2]) for version in runtimes), default=None)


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
