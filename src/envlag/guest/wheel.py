"""Builds a wheel from an unpacked source archive through its own build backend, as PEP 517 lays down."""

from __future__ import annotations

import importlib
import json
import os
import sys
from functools import reduce

from .activation import activated


def main(job_file: str) -> None:
    """The hook's answer is written beside the job, and a wheel into the folder `wheel`."""
    with open(job_file) as file:
        job = json.load(file)
    os.environ.update(activated(dict(os.environ)))
    job_file, target = os.path.abspath(job_file), os.path.abspath("wheel")
    os.chdir(job["source"])
    sys.path[:0] = [os.path.abspath(path) for path in job["backend_path"]]
    module, _, attribute = job["backend"].partition(":")
    backend = reduce(getattr, filter(None, attribute.split(".")), importlib.import_module(module))
    if job["hook"] == "build_wheel":
        answer = backend.build_wheel(target, job["settings"])
    else:
        answer = getattr(backend, job["hook"], lambda settings: [])(job["settings"])
    with open(job_file + ".answer", "w") as file:
        json.dump(answer, file)
