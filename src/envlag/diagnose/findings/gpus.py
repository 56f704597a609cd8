"""Findings on whether the frameworks can use the host's GPUs."""

from envlag.model.finding import Facts, Finding

_LEAST_DRIVER = {10: 410, 11: 450, 12: 525, 13: 580}  # by CUDA's major version, on Linux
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
    """A build runs on any driver of its major version, so only those are compared."""
    host, built = facts.host, _major(facts.cuda)
    least, driver, supported = _LEAST_DRIVER.get(built), _major(host.driver), _major(host.driver_cuda)
    if not (0 < supported < built if supported else least and 0 < driver < least):
        return None
    newest = supported or max((cuda for cuda, needs in _LEAST_DRIVER.items() if needs <= driver), default=0)
    needs = f"driver {least} or later" if least else "a later driver"
    return Finding(
        id="old-driver",
        summary=f"The frameworks are built for CUDA {facts.cuda}, which needs {needs}, and the driver is"
        f" {host.driver or f'for CUDA {host.driver_cuda}'}. They may fall back to the CPU.",
        fix=f'conda install -c conda-forge "cuda-version={newest}"  # or its wheel, or {needs}'
        if newest
        else f"# install {needs}",
    )


def _major(version: str | None) -> int:
    first = (version or "").partition(".")[0]
    return int(first) if first.isdecimal() else 0
