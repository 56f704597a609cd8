"""Findings on whether the frameworks can use the host's GPUs."""

from envlag.model import drivers
from envlag.model.finding import Facts, Finding

_GPU_BUILD = {
    "torch": "pip install --force-reinstall torch",
    "tensorflow": 'pip uninstall tensorflow-cpu && pip install "tensorflow[and-cuda]"',
    "jax": 'pip install "jax[cuda12]"',
}
_CONDA_NAMES = {"torch": "pytorch", "jax": "jaxlib"}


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
