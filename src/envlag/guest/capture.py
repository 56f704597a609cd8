"""Writes the facts about an existing environment as an environment file."""

from __future__ import annotations

import json
import re
import sys
from typing import Any

from . import probe

_HEADING = "# An envlag capture: an environment, and the machine that it was found on.\n"
_SMALL_SHM = 2 * 1024**3
_BLAS_WORDS = ("pip", "openblas", "mkl", "blis", "netlib", "none")
_BLAS_SWITCHES = ("blas", "libblas", "libcblas", "liblapack", "liblapacke")
_SAID_BY_KEYS = ("python", "cpython", "libpython", "python-gil", "python_abi", "cuda-version")
_ALLOCATORS = {
    "libtcmalloc.so.4": "gperftools",
    "libtcmalloc_minimal.so.4": "gperftools",
    "libjemalloc.so.2": "jemalloc",
}
"""The libraries that are most often preloaded -> conda-forge's package. Its Python finds them by name."""
_NOT_ON_LINUX = re.compile(
    r"pywin32.*|pypiwin32|pywinpty|win[-_].*|wincertstore|windows-curses|appnope|pyobjc.*|python\.app"
    r"|tensorflow-(macos|metal|intel)"
)


def main() -> None:
    """Runs as the single file that a reporter is sent."""
    if any(word.startswith("-") for word in sys.argv[1:]) or len(sys.argv) > 2:
        sys.exit(f"Usage: python {sys.argv[0]} [FILE]\nRecords this Python's environment, in FILE or here.")
    text = document(probe.gather())
    if len(sys.argv) < 2:
        sys.stdout.write(text)
        return
    try:
        with open(sys.argv[1], "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        sys.exit(f"Cannot write {sys.argv[1]}: {error.strerror}")


def document(facts: dict[str, Any]) -> str:
    survey = facts["survey"]
    left_out = [f"the variable {name}, whose value may be private" for name in facts["withheld"]]
    conda, pip = _packages(survey, facts["all_conda_forge"], left_out)
    called = _called(facts, left_out)
    blas = _blas(survey, called, left_out)
    cuda = next((p["version"] for p in survey["conda"] if p["name"] == "cuda-version"), None)
    if survey["cuda"] and any(package["name"] == "pytorch" for package in survey["conda"]):
        cuda = cuda or survey["cuda"]
    variables = dict(facts["variables"])
    for file in facts["host"]["preloaded"]:
        if file in _ALLOCATORS:
            conda += (
                [] if any(spec.split("=")[0] == _ALLOCATORS[file] for spec in conda) else [_ALLOCATORS[file]]
            )
            variables["LD_PRELOAD"] = f"{variables.get('LD_PRELOAD', '')} {file}".strip()
        else:
            left_out.append(f"the preloaded library {file}")
    fields = {
        "format": 1,
        "python": re.sub(r"[^\d.].*", "", survey["python"]),
        "blas": blas,
        "cuda": cuda,
        "conda": conda,
        "pip": pip,
        "env": variables,
        "limits": _limits(facts),
        "host": dict(
            facts["host"],
            memory=_size(facts["host"]["memory"]),
            shm=_size(facts["limits"]["shm"]),
            blas=called and " ".join(filter(None, (called["blas"], called.get("blas_version")))),
            blas_kernel=called.get("blas_kernel"),
            left_out=left_out,
        ),
    }
    return _HEADING + "".join(f"{line}\n" for line in _yaml(fields))


def _packages(
    survey: dict[str, Any], all_conda_forge: bool, left_out: list[str]
) -> tuple[list[str], list[str]]:
    installed = survey["distributions"]
    exact = all_conda_forge and survey["system"] == "Linux"
    conda, from_conda = [], set()
    for package in survey["conda"]:
        name, version, build = package["name"], package["version"], package["build"]
        # pip may have replaced it since, and conda's record would not know.
        provided = [each for each in package["provides"] if installed.get(each, {}).get("by_conda")]
        from_conda.update(provided)
        if name in _SAID_BY_KEYS or _NOT_ON_LINUX.fullmatch(name) or (package["provides"] and not provided):
            continue
        if exact:
            conda.append(f"{name}=={version}" if name in _BLAS_SWITCHES else f"{name}={version}={build}")
        elif provided:
            conda.append(f"{name}=={version}")
    if survey["conda"] and not exact:
        left_out.append("conda's builds and libraries: the same versions come from conda-forge, for Linux")
    pip = []
    for name in sorted(installed.keys() - from_conda):
        version, _, local = installed[name]["version"].partition("+")
        if installed[name]["direct"]:
            left_out.append(f"{name} {version}, installed from a local file or an address")
        elif _NOT_ON_LINUX.fullmatch(name) or not re.fullmatch(r"\d[\w.!]*", version):
            left_out.append(f"{name} {version}, which cannot be installed on Linux")
        else:
            pip.append(f"{name}=={version}")
            if local:
                # Any other local version is somebody's own word.
                build = local if re.fullmatch(r"cpu|cu\d+|rocm[\d.]+", local) else "local"
                left_out.append(f"the {build} build of {name} {version}: the index's own takes its place")
    return conda, pip


def _called(facts: dict[str, Any], left_out: list[str]) -> dict[str, Any]:
    called: dict[str, Any] = facts.get("blas") or {}
    if "numpy" in facts["survey"]["distributions"] and not called:
        left_out.append("the BLAS that numpy calls, which could not be observed")
    return called


def _blas(survey: dict[str, Any], called: dict[str, Any], left_out: list[str]) -> str | None:
    if called and called["blas"] not in _BLAS_WORDS:
        left_out.append(f"numpy's BLAS, {called['blas']}: the default takes its place")
    if called:
        return called["blas"] if called["blas"] in _BLAS_WORDS else None
    builds = " ".join(package["build"] for package in survey["conda"] if package["name"] in _BLAS_SWITCHES)
    from_conda = survey["distributions"].get("numpy", {}).get("by_conda")
    return next((word for word in _BLAS_WORDS if word in builds and from_conda), None)


def _limits(facts: dict[str, Any]) -> dict[str, Any]:
    """Only what holds the environment back. The machine's own size is in `host`."""
    limits, host = facts["limits"], facts["host"]

    def below(name: str, whole: int | None) -> Any:
        return limits[name] if limits[name] and whole and limits[name] < whole else None

    return {
        "cpus": below("cpus", host["cores"]) and max(0.01, round(limits["cpus"], 2)),
        "cores": below("cores", host["cores"]),
        "memory": _size(below("memory", host["memory"])),
        "shm": _size(below("shm", _SMALL_SHM)),
        "gpus": len(host.get("gpus", ())),
    }


def _size(size: int | None) -> str | None:
    return f"{max(1, size // 1024**2)}m" if size else None


def _yaml(fields: dict[str, Any], indent: str = "") -> list[str]:
    """Every value is written as JSON, which YAML reads. What is unset or empty is left out."""
    lines = []
    for key, value in fields.items():
        if isinstance(value, dict):
            inner = _yaml(value, f"{indent}  ")
            lines += [f"{indent}{key}:", *inner] if inner else []
        elif value and isinstance(value, list):
            lines += [f"{indent}{key}:", *(f"{indent}  - {json.dumps(item)}" for item in value)]
        elif value or value == "":
            lines.append(f"{indent}{key}: {json.dumps(value)}")
    return lines
