"""Writes down what an environment holds, and the BLAS that its numpy calls. It changes nothing."""

from __future__ import annotations

import glob
import json
import os
import platform
import re
import sys
from typing import Any

from .text import read


def main() -> None:
    """Runs as the script of a trial, so that numpy is imported as a scenario would import it."""
    from .local_packages import describe  # a capture has no use for it, and so does not hold it

    found = contents()
    for name, (folder, facts) in _installed().items():
        if facts["direct"] and not facts["by_conda"]:
            found["distributions"][name].update(describe(folder))
    if "numpy" in found["distributions"]:
        try:
            numpy = __import__("numpy")
            numpy.ones((8, 8)).dot(numpy.ones((8, 8)))
        except Exception as error:
            found["numpy_error"] = f"{type(error).__name__}: {error}"
    __import__("envlag_trial").fact("survey", json.dumps(found))


def contents() -> dict[str, Any]:
    """What the files say, with nothing imported."""
    return {
        "python": platform.python_version(),
        "system": platform.system(),
        "machine": platform.machine(),
        "distributions": {name: facts for name, (_, facts) in _installed().items()},
        "conda": _conda_packages(),
        "cuda": torch_built_for("cuda"),
        "tensorflow_cuda": _tensorflow_built_for(),
        "numpy_error": None,
    }


def torch_built_for(toolkit: str) -> str | None:
    """Importing torch takes seconds, and it only reads this from the file."""
    for entry in sys.path:
        match = re.search(
            f"^{toolkit}\\b.*= *['\"]([\\d.]+)", read(f"{entry}/torch/version.py"), re.MULTILINE
        )
        if match:
            return match.group(1)
    return None


def _tensorflow_built_for() -> str | None:
    """`tf.sysconfig.get_build_info()` reads this file, whose form has changed over the releases."""
    for entry in sys.path:
        info = read(f"{entry}/tensorflow/python/platform/build_info.py")
        if re.search(r"is_cuda_build\W+False", info):
            return "cpu"
        match = re.search(r"cuda_version(?:_number)?\W+(\d+(?:\.\d+)?)", info)
        if match:
            return match.group(1)
    return None


def _installed() -> dict[str, tuple[str, dict[str, Any]]]:
    """Each with the folder of its metadata."""
    found: dict[str, tuple[str, dict[str, Any]]] = {}
    for entry in filter(os.path.isdir, sys.path):
        for name in sorted(os.listdir(entry)):
            if name.endswith((".dist-info", ".egg-info")):
                folder = os.path.join(entry, name)
                distribution = _distribution(folder)
                if distribution:
                    found.setdefault(distribution.pop("name"), (folder, distribution))
    return found


def _distribution(folder: str) -> dict[str, Any] | None:
    header = (read(f"{folder}/METADATA") or read(f"{folder}/PKG-INFO") or read(folder)).split("\n\n", 1)[0]
    name, version = (re.search(f"^{key}: *(\\S+)", header, re.MULTILINE) for key in ("Name", "Version"))
    if not name or not version:
        return None
    files = (line.split(",", 1)[0].strip('"') for line in read(f"{folder}/RECORD").splitlines())
    tops = {os.path.normpath(file).split("/", 1)[0] for file in files if file}  # some wheels list `./ray/...`
    tops |= set(read(f"{folder}/top_level.txt").split())
    return {
        "name": re.sub(r"[-_.]+", "-", name.group(1)).lower(),
        "version": version.group(1),
        "requires": re.findall(r"^Requires-Dist: *(.+)", header, re.MULTILINE),
        "tops": sorted(top for top in tops if top not in ("..", "__pycache__") and not top.endswith("-info")),
        "direct": _is_checkout(folder)
        or bool(re.search(r'"(dir|vcs|archive)_info"', read(f"{folder}/direct_url.json"))),
        "by_conda": read(f"{folder}/INSTALLER").strip() not in ("pip", "uv", "envlag")
        or "/conda" in read(f"{folder}/direct_url.json"),
    }


def _is_checkout(folder: str) -> bool:
    """`setup.py develop`, which `pip install -e` long used, leaves only this beside the project's code."""
    return os.path.isfile(f"{folder}/PKG-INFO") and not os.path.dirname(folder).endswith("-packages")


def _conda_records() -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(sys.prefix), "conda-meta/*.json")))


def is_all_conda_forge() -> bool:
    return all(re.search(r'"(channel|url)": *"[^"]*conda-forge', read(path)) for path in _conda_records())


def _conda_packages() -> list[dict[str, Any]]:
    packages = []
    for path in _conda_records():
        try:
            record = json.loads(read(path))
            package = {key: record[key] for key in ("name", "version", "build")}
        except (ValueError, KeyError):
            continue
        pattern = r"site-packages/([^/-]+)-[^/]+\.(?:dist|egg)-info(?:/|$)"
        matches = filter(None, (re.search(pattern, file) for file in record.get("files", ())))
        provides = sorted({re.sub(r"[-_.]+", "-", match.group(1)).lower() for match in matches})
        packages.append(dict(package, depends=record.get("depends", []), provides=provides))
    return packages
