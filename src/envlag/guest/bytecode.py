"""Compiles bytecode that stays valid whatever happens to the files' dates."""

from __future__ import annotations

import json
import multiprocessing
import py_compile
import sys
import warnings
from contextlib import suppress


def _compile(job: list[str]) -> None:
    source, target, shown = job
    warnings.simplefilter("ignore")
    # Packages ship templates and code for other Pythons, which nobody imports.
    with suppress(py_compile.PyCompileError, RecursionError, FileNotFoundError):
        py_compile.compile(
            source,
            target.replace("{tag}", str(sys.implementation.cache_tag)),
            shown,
            doraise=True,
            invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
        )


def main(listing: str) -> None:
    """`listing` holds [source, target, the path to show in tracebacks] for each file."""
    with open(listing) as file:
        jobs = json.load(file)
    with multiprocessing.get_context("fork").Pool(min(8, multiprocessing.cpu_count())) as pool:
        pool.map(_compile, jobs, chunksize=16)
